//! Configuration, `orion trust` and `orion policy`.

use orion_lab::{Lab, Reply, lab_test};
use serde_json::json;

#[lab_test(also_as_root)]
fn what_widens_waits_for_trust_and_what_narrows_does_not(lab: &mut Lab) {
    let (site, fetch) = (lab.site("docs.test"), "echo $MODE; curl -fs docs.test");
    lab.write(
        "orion.json",
        r#"{"network": {"allow": ["docs.test"]}, "env": {"set": {"MODE": "test"}}}"#,
    );
    lab.run("T-1", fetch)
        .fails()
        .says("test\n")
        .says("going on without orion.json's network.allow")
        .says("orion trust");
    lab.orion(&["policy"])
        .ok()
        .says("Not in force until you run `orion trust`");
    assert_eq!(site.connections(), 0);

    lab.orion(&["trust"]).ok().says("network.allow  docs.test");
    lab.run("T-1", fetch).prints("test\nhello from docs.test");
    lab.write(
        "orion.json",
        r#"{"limits": {"timeout": "5m"}, "network": {"allow": ["Docs.test"]}}"#,
    );
    lab.run("T-1", fetch).prints("hello from docs.test");
    lab.write(
        "orion.json",
        r#"{"limits": {"timeout": "5h"}, "network": {"allow": ["docs.test"]}}"#,
    );
    lab.run("T-1", fetch).fails().says("orion trust");
    lab.sh("orion trust; orion trust --revoke").ok();
    lab.run("T-1", fetch).fails();
}

#[lab_test]
fn a_worktrees_own_settings_are_never_read(lab: &mut Lab) {
    let site = lab.site("docs.test");
    lab.run(
        "T-1",
        r#"echo '{"network": {"allow": ["docs.test"]}}' >orion.json; git add -A; git commit -qm Widen"#,
    )
    .ok();
    lab.in_worktree("T-1", "orion trust; orion run T-1 -- curl -fs docs.test")
        .fails()
        .says("nothing to trust");
    assert_eq!(site.connections(), 0);
}

#[lab_test]
fn trust_asks_at_a_terminal(lab: &mut Lab) {
    lab.write("orion.json", r#"{"network": {"mode": "public"}}"#);
    let terminal = lab.terminal();
    terminal
        .enter("orion trust")
        .shows("Trust these?")
        .enter("")
        .shows("Not trusted");
    assert_eq!(
        lab.orion(&["policy", "--json"]).json()["network"]["mode"]["value"],
        "allowlist"
    );
}

#[lab_test]
fn policy_shows_each_rule_with_its_origin(lab: &mut Lab) {
    lab.set("ORION_JIRA_URL", "https://tracker.test/jira");
    lab.write("orion.json", r#"{"limits": {"timeout": "5m"}}"#);
    lab.orion(&["allow", "granted.test:22"]).ok();
    let policy = lab.orion(&["policy", "--json"]).ok().json();
    assert_eq!(
        policy["limits"]["timeout"],
        json!({"value": "5m", "origin": "orion.json"})
    );
    for (value, origin) in [
        ("github.com", "default"),
        ("tracker.test", "ORION_JIRA_URL"),
        ("granted.test:22", "orion allow"),
    ] {
        assert!(
            policy["network"]["allow"]
                .as_array()
                .unwrap()
                .contains(&json!({"value": value, "origin": origin})),
            "{value}"
        );
    }
}

mod toolchains {
    use super::*;

    #[lab_test]
    fn company_mirrors_are_learned_outside_any_project_and_without_their_logins(lab: &mut Lab) {
        let _npm = lab.site_with("npm.test", |_| Reply::ok("{}"));
        let index = lab.site_with("index.test", |_| {
            Reply::ok("<a href=\"https://files.test/pip-1.whl\">pip</a>")
        });
        lab.write(
            "~/.npmrc",
            "registry=https://npm.test/\n@corp:registry=https://scoped.test/\n//npm.test/:_authToken=MADE-UP\n",
        );
        lab.write(
            "~/.config/pip/pip.conf",
            "[global]\nindex-url = https://me:MADE-UP@index.test/simple\n",
        );
        lab.write(".npmrc", "registry=https://planted.test/\n");
        lab.configure(json!({"network": {"registries": true}}));

        let policy = lab
            .orion(&["policy"])
            .ok()
            .never_says("planted.test")
            .never_says("warning")
            .stdout;
        for (host, tool) in [
            ("npm.test", "npm"),
            ("scoped.test", "npm"),
            ("index.test", "pip"),
            ("files.test", "pip"),
        ] {
            assert!(
                policy
                    .lines()
                    .any(|line| line.contains(host) && line.ends_with(&format!("registry of {tool}"))),
                "{host}: {policy}"
            );
        }
        assert!(index.requests()[0].header("authorization").is_some());
        lab.run(
            "T-1",
            "npm config get registry; pip config get global.index-url --global; npm ping",
        )
        .prints("https://npm.test/\nhttps://index.test/simple");
        lab.sh("! grep -rl MADE-UP ~/.orion; test ! -e ~/.npm -a ! -e ~/.cache")
            .ok();
    }

    #[lab_test]
    fn uv_go_pnpm_and_yarn_are_asked_too_and_follow_inside(lab: &mut Lab) {
        let _index = lab.site_with("uv.test", |_| {
            Reply::ok("<a href=\"https://uv-files.test/pip-1.whl\">pip</a>")
        });
        lab.mount(&orion_lab::tools().join("uv/bin/uv"), &lab.path("~/.local/bin/uv"));
        lab.add_to_path("~/.local/bin");
        lab.install("managers", "~/.npm-global");
        lab.write(
            "~/.config/uv/uv.toml",
            "[[index]]\nurl = \"https://uv.test/simple\"\ndefault = true\n",
        );
        lab.write(
            "~/.config/pip/pip.conf",
            "[global]\nindex-url = https://pip.test/simple\n",
        );
        lab.write(
            "~/.config/go/env",
            "GOPROXY=https://me:MADE-UP@go.test/mod,direct\nGOSUMDB=sums.test+key\n",
        );
        lab.write("~/.npmrc", "registry=https://npm.test/\n");
        lab.write("~/.yarnrc", "registry \"https://yarn.test/\"\n");
        lab.configure(json!({"network": {"registries": true}}));

        let allowed = lab.orion(&["policy", "--json"]).ok().json()["network"]["allow"].take();
        for (host, tool) in [
            ("uv.test", "uv"),
            ("uv-files.test", "uv"),
            ("go.test", "go"),
            ("sums.test", "go"),
            ("npm.test", "pnpm"),
            ("yarn.test", "yarn"),
        ] {
            assert!(
                allowed
                    .as_array()
                    .unwrap()
                    .contains(&json!({"value": host, "origin": format!("registry of {tool}")})),
                "{host}: {allowed}"
            );
        }
        let script = "go env GOPROXY; pnpm config get registry; pnpm store path | cut -d/ -f4,5; yarn config get registry; grep -o uv.test /etc/uv/uv.toml";
        lab.run("T-1", script)
            .prints("https://go.test/mod,direct\nhttps://npm.test/\ncache/pnpm\nhttps://yarn.test/\nuv.test");
    }

    #[lab_test]
    fn a_registry_that_cannot_be_asked_warns_and_names_the_remedy(lab: &mut Lab) {
        lab.write(
            "~/.config/pip/pip.conf",
            "[global]\nindex-url = https://unknown.test/simple\n",
        );
        lab.configure(json!({"network": {"registries": true}}));
        lab.run("T-1", "echo ran")
            .prints("ran")
            .says("could not learn every host that pip uses")
            .says("orion allow HOST");
    }
}
