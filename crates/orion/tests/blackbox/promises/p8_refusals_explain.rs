use orion_lab::{Lab, UNOPENED_ADDRESS, lab_test};
use serde_json::json;

#[lab_test(also_as_root)]
fn each_network_rule_is_named_with_its_remedy(lab: &mut Lab) {
    let _site = lab.site("docs.test");
    lab.dns.answer("far.test", &[&[UNOPENED_ADDRESS]]);
    for (network, url, rule, remedy) in [
        (
            json!({}),
            "docs.test",
            "not-on-allowlist",
            "docs.test:80 is not on the allowlist. To permit it: orion allow docs.test",
        ),
        (
            json!({"allow": ["docs.test"]}),
            "docs.test:81",
            "not-on-allowlist",
            "orion allow docs.test:81",
        ),
        (
            json!({"allow": ["docs.test"], "deny": ["*.test"]}),
            "docs.test",
            "deny",
            "*.test in network.deny (config.json). To permit it, remove",
        ),
        (
            json!({"allow": ["docs.test"], "mode": "none"}),
            "docs.test",
            "mode-none",
            "set the mode to \"allowlist\"",
        ),
        (
            json!({"mode": "public"}),
            "docs.test:25",
            "mail-port",
            "orion allow docs.test:25",
        ),
        (
            json!({"mode": "public"}),
            "far.test",
            "non-public-address",
            "add \"203.0.113.10\" to network.private_ranges",
        ),
    ] {
        lab.configure(json!({"network": network}));
        let ran = lab.run("T-1", &format!("curl -sSi http://{url}")).ok();
        assert!(
            ran.stdout.contains(remedy) && ran.stdout.contains(rule),
            "the tool was not told: {ran:?}"
        );
        assert!(ran.stderr.contains(remedy), "the operator was not told: {ran:?}");
        assert_eq!(lab.events("T-1", "network").last().unwrap()["rule"], rule);
    }
}

#[lab_test(also_as_root)]
fn following_the_remedy_works(lab: &mut Lab) {
    let _site = lab.site("docs.test");
    let fetch =
        "python3 -c 'from urllib.request import urlopen; print(urlopen(\"https://docs.test\").read().decode())'";
    lab.run("T-1", fetch)
        .fails()
        .says("Tunnel connection failed: 403 orion: docs.test:443 is not on the allowlist");
    lab.orion(&["allow", "docs.test"]).ok();
    lab.run("T-1", fetch).prints("hello from docs.test");
}

#[lab_test(also_as_root)]
fn a_busy_ticket_names_its_holder(lab: &mut Lab) {
    let running = lab
        .spawn(&[
            "run",
            "T-1",
            "--actor",
            "nightly",
            "--",
            "sh",
            "-c",
            "echo ready; until [ -e go ]; do sleep 0.05; done",
        ])
        .once_it_says("ready\n");
    lab.run("t-1", "true")
        .exits(125)
        .says("is busy: nightly")
        .says(&format!("process {}", running.pid()))
        .says("use another key");
    lab.run("T-2", "true").ok();
    lab.in_worktree("T-1", "touch go").ok();
    running.wait().ok();
    lab.run("t-1", "echo $ORION_KEY").prints("T-1");
}
