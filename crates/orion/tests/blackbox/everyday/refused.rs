use orion_lab::{Lab, lab_test};
use serde_json::json;

use crate::promises::{p1_no_sandbox_no_run::tamper_with_bubblewrap, p4_gateway_only::NO_PROXY};

#[lab_test]
fn why_gives_the_verdict_the_rule_and_its_origin(lab: &mut Lab) {
    lab.write("orion.json", r#"{"network": {"deny": ["*.ads.test"]}}"#);
    lab.write("~/.ssh/id", "");
    for (subject, expected) in [
        ("GitHub.com.", ["allowed", "allowlist", "default"]),
        ("https://x.ads.test/banner", ["denied", "deny", "orion.json"]),
        ("db.test:5432", ["denied", "not-on-allowlist", "default"]),
        (".env", ["hidden", ".env", "default"]),
        ("orion.json", ["protected", "/orion.json", "default"]),
        ("README.md", ["writable", "worktree", "default"]),
        ("/usr/bin/git", ["read-only", "/usr", "system"]),
        ("~/.ssh/id", ["hidden", "guarded", "default"]),
        ("~/data", ["hidden", "not-shown", "default"]),
    ] {
        let answer = lab.orion(&["why", subject, "--json"]).ok().json();
        assert_eq!(
            json!([answer["verdict"], answer["rule"], answer["origin"]]),
            json!(expected),
            "{subject}"
        );
    }
    lab.orion(&["why", "db.test:5432"])
        .ok()
        .says("orion allow db.test:5432");
    lab.orion(&["allow", "x.ads.test"])
        .exits(125)
        .says("would have no effect");
    assert!(!lab.dns.was_asked("test"));
}

#[lab_test(also_as_root)]
fn a_grant_reaches_a_running_ticket_which_cannot_make_one_itself(lab: &mut Lab) {
    let site = lab.site("docs.test");
    let script = format!("git init -q /tmp/r; (cd /tmp/r; /run/orion/bin/orion allow docs.test); for i in 1 2 3; do ! curl -fs https://docs.test; done
            echo ready; until [ -e go ]; do sleep 0.05; done; curl -sS https://docs.test; {NO_PROXY} curl -sS https://docs.test");
    let running = lab.start("T-1", &script);
    assert_eq!(site.connections(), 0);
    lab.in_worktree("T-1", "orion allow docs.test; touch go").ok();
    running
        .wait()
        .ok()
        .says("(3 times) docs.test:443 is not on the allowlist. To permit it: orion allow docs.test");
    assert_eq!(site.requests().len(), 2);
    lab.orion(&["allow", "--remove", "docs.test"]).ok();
    lab.run("T-1", "curl -fs https://docs.test").fails();
}

#[lab_test]
fn the_shipped_schema_is_the_one_that_the_types_generate(lab: &mut Lab) {
    let shipped: serde_json::Value = serde_json::from_str(include_str!("../../../../../orion.schema.json")).unwrap();
    assert!(
        lab.orion(&["policy", "--schema"]).json() == shipped,
        "renew it with: orion policy --schema >orion.schema.json"
    );
}

#[lab_test(also_as_root)]
fn preflight_passes_and_names_each_guard_that_is_broken(lab: &mut Lab) {
    lab.write("~/.ssh/id", "MADE-UP");
    let passed = lab.orion(&["preflight"]).ok().stdout;
    assert_eq!(
        passed.lines().filter(|line| line.starts_with("OK")).count(),
        8,
        "{passed}"
    );
    lab.sh("ls ~/.orion").prints("config.json\nhost");

    let failing = |lab: &orion_lab::Lab| {
        let findings = lab.orion(&["preflight", "--json"]).exits(1).json();
        findings
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["level"] == "FAIL")
            .map(|it| it["check"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let show = |path: &str| format!("p = {path}; a[-5:-5] = ['--ro-bind', p, p]");
    let project = "[x for x in a if x.endswith('/.orion/cache')][0][:-6]";
    for (edit, promise) in [
        ("a.insert(1, '--share-net')".to_owned(), "1 sandbox"),
        (show(&format!("'{}/.git/HEAD'", lab.checkout.display())), "2 checkout"),
        (show(&format!("'{}/.ssh/id'", lab.home.display())), "3 credentials"),
        (
            format!(
                "if '/run/orion/cache' in a: {}",
                show(&format!("{project} + '/events.jsonl'"))
            ),
            "6 record",
        ),
    ] {
        tamper_with_bubblewrap(lab, &edit);
        assert_eq!(failing(lab), [promise], "{edit}");
    }
    tamper_with_bubblewrap(lab, "pass");
    lab.script(
        "~/fake/git",
        "case \"$*\" in *--assume-unchanged*) exit;; esac; exec /usr/bin/git -c diff.ignoreSubmodules=none \"$@\"",
    );
    assert_eq!(failing(lab), ["5 host"]);
}
