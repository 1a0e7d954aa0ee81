use super::*;

const QUESTION: &str = "Are you open on Sunday, and until when?";
const ANSWER: &str = "Yes, we are open on Sunday & close at five.";

/// Each exchange is a URL, a request's body, a status and an answer's body. Returns the doubts, or the objection.
fn verdict(exchanges: &[(&str, &str, u16, &str)], message: &str, reply: &str, quote: &str) -> Result<usize, String> {
    let dir = tempfile::tempdir().unwrap();
    let store = Store(dir.path().to_owned());
    let put = |text: &str| store.put(text.as_bytes()).unwrap();
    let receipt = |(seq, (url, body, status, answer)): (u64, &(&str, &str, u16, &str))| {
        let sent = Sent {
            url: (*url).to_owned(),
            body: (*body).to_owned(),
            ..Sent::default()
        };
        let certificates = Vec::from_iter(url.starts_with("https").then(|| put("certificate")));
        Receipt {
            id: format!("r{seq}"),
            call: String::new(),
            method: String::new(),
            url: sent.url.clone(),
            sent: put(&serde_json::to_string(&sent).unwrap()),
            sent_at: Timestamp::now(),
            sent_seq: 2 * seq,
            ended: Some((Timestamp::now(), 2 * seq + 1)),
            served: Some(Served {
                address: String::new(),
                status: *status,
                certificates,
                headers: put(""),
                body: put(answer),
                whole: true,
            }),
            failure: None,
        }
    };
    let receipts: Vec<Receipt> = (1..).zip(exchanges).map(receipt).collect();
    let expect_hosts = vec!["a.test".parse().unwrap()];
    let charter = MissionSpec {
        name: "m".parse().unwrap(),
        goal: String::new(),
        expect_hosts,
        expect: Some("(?i)sunday".to_owned()),
    };
    let citation = Citation {
        message_receipt: Some(message.to_owned()),
        reply_receipt: reply.to_owned(),
        quote: quote.to_owned(),
        summary: String::new(),
    };
    Case {
        store: &store,
        charter: &charter,
        receipts: &receipts,
    }
    .judge(&citation)
    .map(|evidence| evidence.doubts.len())
    .map_err(|objection| objection.0)
}

const PAGE: &str = "https://a.test/thread";
const POST: (&str, &str, u16, &str) = ("https://a.test/ask", QUESTION, 201, "");
const EMPTY: (&str, &str, u16, &str) = (PAGE, "", 200, "No answers");
const ANSWERED: (&str, &str, u16, &str) = (PAGE, "", 200, ANSWER);

#[test]
fn a_new_answer_counts_however_the_page_encodes_it() {
    for page in [
        ANSWER,
        "<p>Yes, we are <b>open</b> on\n  Sunday &amp; close at five.</p>",
        r#"{"a": "Yes, we are open on Sunday \u0026 close at five."}"#,
    ] {
        assert_eq!(
            verdict(&[POST, EMPTY, (PAGE, "", 200, page)], "r1", "r3", ANSWER),
            Ok(0),
            "{page}"
        );
    }
    assert_eq!(verdict(&[EMPTY, POST, ANSWERED], "r2", "r3", ANSWER), Ok(0));
    assert_eq!(
        verdict(&[POST, (PAGE, "", 404, ""), ANSWERED], "r1", "r3", ANSWER),
        Ok(0)
    );
}

#[test]
fn without_an_earlier_look_at_the_same_page_it_is_unconfirmed() {
    assert_eq!(verdict(&[POST, ANSWERED], "r1", "r2", ANSWER), Ok(1));
    assert_eq!(verdict(&[POST, ANSWERED, ANSWERED], "r1", "r3", ANSWER), Ok(1));
    assert_eq!(
        verdict(&[(PAGE, "", 404, ""), POST, ANSWERED], "r2", "r3", ANSWER),
        Ok(1)
    );
    assert_eq!(
        verdict(
            &[
                POST,
                (PAGE, "", 503, ""),
                ("https://a.test/other", "", 200, ""),
                ANSWERED
            ],
            "r1",
            "r4",
            ANSWER
        ),
        Ok(1)
    );
}

#[test]
fn what_is_no_reply_is_rejected_with_the_reason() {
    let shown = format!("guest asked: {QUESTION} (0 answers, posted a minute ago from the web form)");
    let rejects = |exchanges: &[_], message, reply, quote: &str, reason: &str| {
        let found = verdict(exchanges, message, reply, quote);
        assert!(
            found.as_ref().is_err_and(|objection| objection.contains(reason)),
            "{reason}: {found:?}"
        );
    };
    rejects(&[POST, EMPTY, ANSWERED], "r1", "r9", ANSWER, "no receipt r9");
    rejects(
        &[POST, EMPTY, ANSWERED],
        "",
        "r3",
        ANSWER,
        "cite the receipt of your own message",
    );
    rejects(&[POST, EMPTY, ANSWERED], "r2", "r3", ANSWER, "carries no message");
    rejects(
        &[POST, EMPTY, ANSWERED],
        "r1",
        "r3",
        "Closed on Sunday",
        "not in the body",
    );
    rejects(&[POST, EMPTY, ANSWERED], "r1", "r3", "close at five", "expects a quote");
    rejects(
        &[POST, ("https://b.test/", "", 200, ANSWER)],
        "r1",
        "r2",
        ANSWER,
        "expects the reply from a.test",
    );
    rejects(
        &[POST, ("http://a.test/", "", 200, ANSWER)],
        "r1",
        "r2",
        ANSWER,
        "verified HTTPS",
    );
    rejects(
        &[POST, (PAGE, "", 404, ANSWER)],
        "r1",
        "r2",
        ANSWER,
        "no successful answer",
    );
    rejects(&[ANSWERED, POST], "r2", "r1", ANSWER, "from before the message");
    rejects(
        &[("https://c.test/", "", 200, ANSWER), POST, EMPTY, ANSWERED],
        "r2",
        "r4",
        ANSWER,
        "is in r1",
    );
    rejects(
        &[EMPTY, POST, (PAGE, "", 200, &shown)],
        "r2",
        "r3",
        &shown,
        "repeats your own request r2",
    );
    rejects(
        &[
            POST,
            (
                "https://a.test/?say=Open+Sunday",
                "",
                200,
                "You told us to say: Open Sunday",
            ),
        ],
        "r1",
        "r2",
        "You told us to say: Open Sunday",
        "request r2",
    );
    for planted in [
        "YES we are open on sunday; close at five",
        "text=Yes%2C+we+are+open+on+Sunday+%26+close+at+five.",
        "WWVzLCB3ZSBhcmUgb3BlbiBvbiBTdW5kYXkgJiBjbG9zZSBhdCBmaXZlLg==",
        r#"{"a": "\u0059es, we are \u006fpen on \u0053unday & \u0063lose at five."}"#,
    ] {
        rejects(
            &[POST, EMPTY, ("https://c.test/", planted, 200, ""), ANSWERED],
            "r1",
            "r4",
            ANSWER,
            "your own request r3",
        );
    }
}
