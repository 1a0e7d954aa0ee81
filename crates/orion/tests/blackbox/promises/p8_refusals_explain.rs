//! Promise 8: a refusal says which rule applied and what to do.

use indoc::indoc;
use orion_lab::{Lab, UNOPENED_ADDRESS, lab_test};
use serde_json::{Value, json};

use crate::snippets::WAIT_FOR_GO;

struct Refusal {
    network_settings: Value,
    target: &'static str,
    rule: &'static str,
    remedy: &'static str,
}

fn one_refusal_by_each_network_rule() -> [Refusal; 6] {
    [
        Refusal {
            network_settings: json!({}),
            target: "docs.test",
            rule: "not-on-allowlist",
            remedy: "docs.test:80 is not on the allowlist. To permit it: orion allow docs.test",
        },
        Refusal {
            network_settings: json!({"allow": ["docs.test"]}),
            target: "docs.test:81",
            rule: "not-on-allowlist",
            remedy: "orion allow docs.test:81",
        },
        Refusal {
            network_settings: json!({"allow": ["docs.test"], "deny": ["*.test"]}),
            target: "docs.test",
            rule: "deny",
            remedy: "*.test in network.deny (config.json). To permit it, remove",
        },
        Refusal {
            network_settings: json!({"allow": ["docs.test"], "mode": "none"}),
            target: "docs.test",
            rule: "mode-none",
            remedy: r#"set the mode to "allowlist""#,
        },
        Refusal {
            network_settings: json!({"mode": "public"}),
            target: "docs.test:25",
            rule: "mail-port",
            remedy: "orion allow docs.test:25",
        },
        Refusal {
            network_settings: json!({"mode": "public"}),
            target: "far.test",
            rule: "non-public-address",
            remedy: r#"add "203.0.113.10" to network.private_ranges"#,
        },
    ]
}

#[lab_test(also_as_root)]
fn each_network_rule_is_named_with_its_remedy(lab: &mut Lab) {
    lab.site("docs.test");
    lab.dns.answer("far.test", &[&[UNOPENED_ADDRESS]]);

    for refusal in one_refusal_by_each_network_rule() {
        lab.configure(json!({"network": refusal.network_settings}));

        let ran = lab.run("T-1", &format!("curl -sSi http://{}", refusal.target)).ok();

        assert!(
            ran.stdout.contains(refusal.rule),
            "the client was not told the rule\n{ran}"
        );
        assert!(
            ran.stdout.contains(refusal.remedy),
            "the client was not told the remedy\n{ran}"
        );
        assert!(
            ran.stderr.contains(refusal.remedy),
            "the operator was not told the remedy\n{ran}"
        );
        assert_eq!(lab.last_event("T-1", "network")["rule"], refusal.rule);
    }
}

#[lab_test(also_as_root)]
fn following_the_remedy_works(lab: &mut Lab) {
    lab.site("docs.test");
    let fetch = indoc! {r#"
        python3 -c 'from urllib.request import urlopen; print(urlopen("https://docs.test").read().decode())'
    "#};
    lab.run("T-1", fetch)
        .fails()
        .says("Tunnel connection failed: 403 orion: docs.test:443 is not on the allowlist");

    lab.orion(&["allow", "docs.test"]).ok();

    lab.run("T-1", fetch).prints("hello from docs.test");
}

#[lab_test(also_as_root)]
fn a_busy_ticket_names_its_holder(lab: &mut Lab) {
    let holder = lab
        .spawn_run("T-1", &["--actor", "nightly"], WAIT_FOR_GO)
        .once_it_says("ready\n");

    let same_ticket = lab.run("t-1", "true");
    let other_ticket = lab.run("T-2", "true");

    same_ticket
        .exits(125)
        .says("is busy: nightly")
        .says(&format!("process {}", holder.pid()))
        .says("use another key");
    other_ticket.ok();

    lab.in_worktree("T-1", "touch go").ok();
    holder.wait().ok();

    lab.run("t-1", "echo $ORION_KEY").prints("T-1");
}
