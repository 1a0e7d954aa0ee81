use std::{collections::BTreeSet, time::Duration};

use orion_lab::{Lab, Reply, Step, eventually, lab_test, rounds};
use serde_json::json;

use super::*;

/// For each message it makes one request and waits for one time, which the message names.
fn script(_: usize, conversation: &str) -> Step {
    for message in conversation.split("PING ").skip(1) {
        let time = &message[..20];
        if !conversation.contains(&format!("log.test/{time} ")) {
            return Step::Tool(
                "fetch",
                json!({"url": format!("https://log.test/{time}"), "body": "noted"}),
            );
        }
        if !conversation.contains(&format!("for {time}")) && !conversation.contains(&format!("{time} has passed")) {
            return Step::Tool("wait", json!({"until": time}));
        }
    }
    if conversation.contains("Now ask.") {
        ask_and_wait(conversation)
    } else {
        wait_for_the_operator()
    }
}

#[lab_test]
fn nothing_is_lost_to_kills_at_random_moments(lab: &mut Lab) {
    let (engine, forum, mut random) = (lab.docker(), Forum::open(lab), fastrand::Rng::with_seed(7));
    let log = lab.site_with("log.test", |_| {
        std::thread::sleep(Duration::from_millis(300));
        Reply::ok("logged")
    });
    let model = lab.mission_model(script);
    mission(lab, &["start", "hall", GOAL]).ok();
    let mut sent = Vec::new();
    for round in 0..rounds(5, 30) {
        let time = format!("{:.0}", jiff::Timestamp::now() + Duration::from_secs(8));
        eventually("the message is stored", || {
            mission(lab, &["send", "hall", &format!("PING {time}")]).status == 0
        });
        sent.push(time);
        // Pi needs a moment to start, so the kill is timed from there.
        let asked = model.site.requests().len();
        if random.u8(..4) > 0 {
            eventually("the model is asked", || model.site.requests().len() > asked);
        }
        std::thread::sleep(Duration::from_millis(random.u64(..600)));
        let kill = |role: &str| {
            drop(engine.sh(&format!(
                "pid=$(docker inspect -f '{{{{.State.Pid}}}}' orion-mission-hall-{role}); [ $pid = 0 ] || kill -9 $pid"
            )))
        };
        match round % 5 {
                0 => drop(engine.sh("docker top orion-mission-hall-agent -o pid,comm | awk '$2 ~ /^(pi|node)/ {print $1}' | xargs -r kill -9")),
                1 => kill("gateway"),
                2 => kill("agent"),
                kind => {
                    engine.kill(kind == 4);
                    engine.start();
                }
            }
        lab.mission_once("hall", |status| status["running"] == true);
        std::thread::sleep(Duration::from_secs(1));
    }
    lab.mission_once("hall", |status| {
        status["unread_messages"] == 0 && status["working"] == json!([]) && status["waiting_for"][1].is_null()
    });
    mission(lab, &["send", "hall", "Now ask."]).ok();
    once_it_waits_for(lab, "hall", "to change");
    forum.post(ANSWER);
    once_it_is(lab, "hall", "completed");

    let (conversation, requests, wakes, fired) = (
        model.last_request(),
        records(lab, "hall", "request"),
        records(lab, "hall", "wake"),
        records(lab, "hall", "woke"),
    );
    assert_eq!(
        (
            conversation.matches(GOAL).count(),
            records(lab, "hall", "recovered").len()
        ),
        (1, 0)
    );
    let field = |records: &[Value], pointer| {
        records
            .iter()
            .filter_map(|record| Some(record.pointer(pointer)?.as_str()?.to_owned()))
            .collect::<Vec<_>>()
    };
    for time in &sent {
        assert_eq!(
            conversation.matches(&format!("PING {time}")).count(),
            1,
            "the message for {time}"
        );
        let (recorded, arrived) = (field(&requests, "/url"), log.requests());
        let recorded = recorded.iter().filter(|url| url.ends_with(time)).count();
        assert!(
            recorded
                >= arrived
                    .iter()
                    .filter(|request| request.path.ends_with(time))
                    .count()
                    .max(1),
            "the receipt for {time}"
        );
        let is_recorded = field(&wakes, "/until/time").contains(time);
        assert_eq!(
            conversation.matches(&format!("The wait was for {time}")).count(),
            usize::from(is_recorded),
            "the wake for {time}"
        );
        assert!(
            is_recorded || !conversation.contains(&format!("waiting for {time}")),
            "the wake for {time} was acknowledged"
        );
    }
    for unique in [field(&wakes, "/id"), field(&wakes, "/until/time"), field(&fired, "/id")] {
        assert_eq!(unique.len(), unique.iter().collect::<BTreeSet<_>>().len(), "{unique:?}");
    }
    assert!(!field(&wakes, "/until/time").is_empty());
    assert_eq!(
        requests.len(),
        records(lab, "hall", "response").len() + records(lab, "hall", "no_response").len()
    );
    mission(lab, &["evidence", "hall", "--verify"]).ok();
}
