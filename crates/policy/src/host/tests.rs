use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn host(text: &str) -> Host {
    text.parse().unwrap()
}

fn pattern(text: &str) -> HostPattern {
    text.parse().unwrap()
}

fn refusal(text: &str) -> String {
    text.parse::<HostPattern>().unwrap_err().to_string()
}

#[test]
fn every_spelling_has_one_normal_form() {
    for (text, normal) in [
        ("Docs.Example.COM.", "docs.example.com"),
        (" https://docs.example.com/ ", "docs.example.com"),
        ("HTTP://docs.example.com:8080", "docs.example.com:8080"),
        ("*.Example.org:5432", "*.example.org:5432"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("_a-b.test:65535", "_a-b.test:65535"),
        ("0x7f.1", "127.0.0.1"),
        ("2130706433:22", "127.0.0.1:22"),
        ("0177.0.0.1", "127.0.0.1"),
        ("[::ffff:7f00:1]:80", "127.0.0.1:80"),
        ("2001:DB8::1", "[2001:db8::1]"),
        ("[2001:db8::1]", "[2001:db8::1]"),
    ] {
        assert_eq!(pattern(text).to_string(), normal);
    }
}

#[test]
fn what_could_be_read_two_ways_is_refused_with_advice() {
    let has_path = "has a path, but a rule covers a whole host. If that is meant, write example.com";
    let misplaced = "has a misplaced wildcard. Only a leading one works: *.example.com";
    let bad_port = "has no valid port. Write one from 1 to 65535, such as db.example.com:5432";

    for (text, problem) in [
        ("https://example.com/org/repo", has_path),
        ("example.com?x", has_path),
        ("example.com#x", has_path),
        ("*", "would match every host. For that, set network.mode to \"public\""),
        ("a*.example.com", misplaced),
        ("*.*.example.com", misplaced),
        (
            "*.10.0.0.1",
            "puts a wildcard before an address. Write the whole address",
        ),
        (
            ".example.com",
            "is ambiguous. Write example.com for the host or *.example.com for the names below it",
        ),
        (
            "10.0.0.0/8",
            "is an address range. Name single hosts here; ranges belong in network.private_ranges",
        ),
        ("example.com:0", bad_port),
        ("example.com:+80", bad_port),
        ("example.com:65536", bad_port),
        (
            "ssh://example.com",
            "is not an http or https URL. Write the host and its port, such as db.example.com:5432",
        ),
    ] {
        assert_eq!(refusal(text), format!("`{text}` {problem}"));
    }
}

#[test]
fn a_malformed_name_is_not_a_host() {
    let advice = "is not a host name or address. Write one such as docs.example.com";

    for text in [
        "a.example, b.example",
        "exa%6dple.com",
        "a..example",
        "good.example\0.evil.example",
        "-a.test",
        "a!b.test",
        "",
    ] {
        let message = refusal(text);
        assert!(message.ends_with(advice), "{text}: {message}");
    }
}

#[test]
fn a_password_in_a_url_of_another_scheme_is_not_repeated() {
    assert_eq!(
        refusal("ssh://u:secret@vps"),
        "`ssh://…@vps` is not an http or https URL. Write the host and its port, such as db.example.com:5432"
    );
}

#[test]
fn a_pasted_password_is_not_repeated() {
    assert_eq!(
        refusal("https://me:hunter2@example.com/"),
        "`…@example.com` holds a user name or password. Write the host alone: example.com"
    );
}

#[test]
fn labels_names_and_input_have_their_limits() {
    let label = |length| "a".repeat(length);
    let name = |length: usize| format!("{0}.{0}.{0}.{1}", label(63), label(length - 192));
    // A soft hyphen takes two bytes, and normalising removes it.
    let padded = |length: usize| "\u{ad}".repeat(500) + &label(length - 1000);

    for (longest, too_long) in [
        (label(63), label(64)),
        (name(253), name(254)),
        (padded(1024), padded(1025)),
    ] {
        assert!(longest.parse::<Host>().is_ok(), "{} bytes", longest.len());
        assert!(too_long.parse::<Host>().is_err(), "{} bytes", too_long.len());
    }
}

#[test]
fn loopback_is_known_by_name_and_by_address() {
    for text in ["localhost", "app.localhost", "127.0.0.2", "0.0.0.0", "::1", "::"] {
        assert!(host(text).is_loopback(), "{text}");
    }
    for text in ["notlocalhost", "localhost.test", "198.51.100.1"] {
        assert!(!host(text).is_loopback(), "{text}");
    }
}

#[test]
fn a_bare_host_has_no_brackets() {
    assert_eq!(host("[2001:db8::1]").without_brackets(), "2001:db8::1");
    assert_eq!(host("A.test").without_brackets(), "a.test");
}

#[test]
fn an_endpoint_without_a_port_gets_the_default() {
    for (text, expected) in [("a.test", "a.test:443"), ("a.test:1", "a.test:1"), ("::1", "[::1]:443")] {
        assert_eq!(Endpoint::parse(text, 443).unwrap().to_string(), expected);
    }
}

#[test]
fn a_urls_endpoint_needs_a_host_and_a_known_port() {
    for (url, expected) in [
        ("https://a.test/x", Some("a.test:443")),
        ("http://a.test:8080", Some("a.test:8080")),
        ("other://a.test", None),
        ("file:///x", None),
    ] {
        let endpoint = Endpoint::of_url(&url.parse().unwrap());

        assert_eq!(
            endpoint.map(|endpoint| endpoint.to_string()).as_deref(),
            expected,
            "{url}"
        );
    }
}

#[test]
fn a_wildcard_matches_whole_labels_below_its_domain() {
    for (text, matches) in [
        ("a.example.org", true),
        ("a.b.example.org", true),
        ("example.org", false),
        ("badexample.org", false),
        ("a.example.org.test", false),
        ("198.51.100.1", false),
    ] {
        assert_eq!(pattern("*.example.org").matches_host(&host(text)), matches, "{text}");
    }
}

#[test]
fn an_entry_without_a_port_allows_the_web_ports_and_denies_all() {
    for (entry, name, port, allows, denies) in [
        ("a.test", "a.test", 80, true, true),
        ("a.test", "a.test", 443, true, true),
        ("a.test", "a.test", 22, false, true),
        ("a.test", "b.test", 443, false, false),
        ("a.test:22", "a.test", 22, true, true),
        ("a.test:22", "a.test", 443, false, false),
    ] {
        assert_eq!(
            pattern(entry).allows(&host(name), port),
            allows,
            "{entry} allows {name}:{port}"
        );
        assert_eq!(
            pattern(entry).denies(&host(name), port),
            denies,
            "{entry} denies {name}:{port}"
        );
    }
}

#[test]
fn the_entry_for_an_endpoint_names_only_an_unusual_port() {
    for (endpoint, entry) in [
        ("a.test:80", "a.test"),
        ("a.test:443", "a.test"),
        ("a.test:22", "a.test:22"),
    ] {
        let endpoint = Endpoint::parse(endpoint, 1).unwrap();

        assert_eq!(HostPattern::covering(&endpoint), pattern(entry));
    }
}

#[test]
fn a_wildcard_has_a_sample_host_but_no_exact_one() {
    assert_eq!(pattern("*.a.test").exact_host(), None);
    assert_eq!(pattern("*.a.test").sample_host(), host("any.a.test"));
    assert_eq!(pattern("a.test:22").exact_host(), Some(&host("a.test")));
    assert_eq!(pattern("a.test:22").sample_host(), host("a.test"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn normalising_twice_changes_nothing(text in "[a-cA-C0-9x.:*\\[\\]/ü。-]{1,14}") {
        if let Ok(pattern) = text.parse::<HostPattern>() {
            prop_assert_eq!(pattern.to_string().parse(), Ok(pattern));
        }
    }
}
