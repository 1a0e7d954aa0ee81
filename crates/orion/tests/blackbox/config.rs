//! Configuration, `orion trust` and `orion policy`.

use orion_lab::{Lab, Ran, lab_test};
use serde_json::{Value, json};

fn write_orion_json(lab: &Lab, settings: Value) {
    lab.write("orion.json", settings.to_string());
}

fn fetch_docs(lab: &Lab) -> Ran {
    lab.run("T-1", "curl -fs docs.test")
}

#[track_caller]
fn assert_waits_for_trust(ran: Ran) {
    ran.fails()
        .says("orion trust")
        .says("docs.test:80 is not on the allowlist");
}

/// Starts docs.test, allows it in `orion.json`, and trusts that.
fn trust_docs(lab: &Lab) {
    lab.site("docs.test");
    write_orion_json(
        lab,
        json!({"network": {"allow": ["docs.test"]}, "env": {"set": {"MODE": "test"}}}),
    );
    lab.orion(&["trust"]).ok();
    fetch_docs(lab).prints("hello from docs.test");
}

fn policy(lab: &Lab) -> Value {
    lab.orion(&["policy", "--json"]).ok().json()
}

#[track_caller]
fn assert_allows(policy: &Value, host: &str, origin: &str) {
    let allowlist = &policy["network"]["allow"];
    let entry = json!({"value": host, "origin": origin});
    assert!(
        allowlist.as_array().unwrap().contains(&entry),
        "{entry} is not in {allowlist}"
    );
}

#[lab_test(also_as_root)]
fn what_widens_waits_for_trust_and_the_rest_applies_at_once(lab: &mut Lab) {
    let site = lab.site("docs.test");
    write_orion_json(
        lab,
        json!({"network": {"allow": ["docs.test"]}, "env": {"set": {"MODE": "test"}}}),
    );
    let script = "echo $MODE; curl -fs docs.test";

    let untrusted = lab.run("T-1", script);

    assert_eq!(untrusted.stdout, "test\n");
    assert_waits_for_trust(untrusted.says("going on without orion.json's network.allow"));
    lab.orion(&["policy"])
        .ok()
        .says("Not in force until you run `orion trust`");
    assert_eq!(site.connections(), 0);

    lab.orion(&["trust"]).ok().says("network.allow  docs.test");

    lab.run("T-1", script).prints_lines(&["test", "hello from docs.test"]);
}

#[lab_test(also_as_root)]
fn an_edit_that_narrows_keeps_trust_and_one_that_widens_loses_it(lab: &mut Lab) {
    trust_docs(lab);

    write_orion_json(
        lab,
        json!({"limits": {"timeout": "5m"}, "network": {"allow": ["Docs.test"]}}),
    );
    fetch_docs(lab).prints("hello from docs.test");

    write_orion_json(
        lab,
        json!({"limits": {"timeout": "5h"}, "network": {"allow": ["docs.test"]}}),
    );
    assert_waits_for_trust(fetch_docs(lab));
}

#[lab_test(also_as_root)]
fn trust_can_be_revoked(lab: &mut Lab) {
    trust_docs(lab);

    lab.orion(&["trust", "--revoke"]).ok();

    assert_waits_for_trust(fetch_docs(lab));
}

#[lab_test]
fn a_worktrees_own_settings_are_never_read(lab: &mut Lab) {
    let site = lab.site("docs.test");
    let settings = json!({"network": {"allow": ["docs.test"]}});
    lab.run(
        "T-1",
        &format!("echo '{settings}' >orion.json; git add -A; git commit -qm Widen"),
    )
    .ok();

    lab.in_worktree("T-1", "orion trust").ok().says("nothing to trust");
    let ran = lab.in_worktree("T-1", "orion run T-1 -- curl -fs docs.test");

    ran.fails().says("docs.test:80 is not on the allowlist");
    assert_eq!(site.connections(), 0);
}

#[lab_test]
fn trust_asks_at_a_terminal_and_the_default_answer_is_no(lab: &mut Lab) {
    write_orion_json(lab, json!({"network": {"mode": "public"}}));
    let terminal = lab.terminal();

    terminal.enter("orion trust").shows("Trust these?");
    terminal.enter("").shows("Not trusted");

    assert_eq!(policy(lab)["network"]["mode"]["value"], "allowlist");
}

#[lab_test]
fn policy_shows_each_rule_with_its_origin(lab: &mut Lab) {
    lab.set("ORION_JIRA_URL", "https://tracker.test/jira");
    write_orion_json(lab, json!({"limits": {"timeout": "5m"}}));
    lab.orion(&["allow", "granted.test:22"]).ok();

    let policy = policy(lab);

    assert_eq!(
        policy["limits"]["timeout"],
        json!({"value": "5m", "origin": "orion.json"})
    );
    assert_allows(&policy, "github.com", "default");
    assert_allows(&policy, "tracker.test", "ORION_JIRA_URL");
    assert_allows(&policy, "granted.test:22", "orion allow");
}

/// Orion asks the operator's real package managers which registries they use.
mod toolchains {
    use indoc::indoc;
    use orion_lab::{Lab, Reply, Site, lab_test, tools};
    use serde_json::json;

    use super::{assert_allows, policy};

    fn enable_registry_discovery(lab: &Lab) {
        lab.configure(json!({"network": {"registries": true}}));
    }

    fn set_pip_index(lab: &Lab, url: &str) {
        lab.write("~/.config/pip/pip.conf", format!("[global]\nindex-url = {url}\n"));
    }

    /// A Python package index that keeps its files on another host.
    fn start_python_index(lab: &Lab, name: &str, files_host: &str) -> Site {
        let page = format!(r#"<a href="https://{files_host}/pip-1.whl">pip</a>"#);
        lab.site_with(name, move |_| Reply::ok(page.clone()))
    }

    #[lab_test]
    fn company_mirrors_are_learned_outside_any_project_and_without_their_logins(lab: &mut Lab) {
        lab.site_with("npm.test", |_| Reply::ok("{}"));
        let npmrc = indoc! {"
            registry=https://npm.test/
            @corp:registry=https://scoped.test/
            //npm.test/:_authToken=MADE-UP
        "};
        lab.write("~/.npmrc", npmrc);
        lab.write(".npmrc", "registry=https://planted.test/\n");
        let index = start_python_index(lab, "index.test", "files.test");
        set_pip_index(lab, "https://me:MADE-UP@index.test/simple");
        enable_registry_discovery(lab);

        the_policy_lists_the_operators_mirrors_only(lab);
        assert!(
            index.requests()[0].header("authorization").is_some(),
            "the index is asked with its login"
        );
        npm_and_pip_use_the_mirrors_inside(lab);
        no_login_or_cache_is_left_behind(lab);
    }

    fn the_policy_lists_the_operators_mirrors_only(lab: &Lab) {
        let policy = lab
            .orion(&["policy"])
            .ok()
            .never_says("planted.test")
            .never_says("warning");

        let mirrors = [
            ("npm.test", "npm"),
            ("scoped.test", "npm"),
            ("index.test", "pip"),
            ("files.test", "pip"),
        ];
        for (host, tool) in mirrors {
            let origin = format!("registry of {tool}");
            let is_listed = policy
                .stdout
                .lines()
                .any(|line| line.contains(host) && line.ends_with(&origin));
            assert!(is_listed, "{host} is not listed as a {origin}\n{policy}");
        }
    }

    fn npm_and_pip_use_the_mirrors_inside(lab: &Lab) {
        let script = indoc! {"
            npm config get registry
            pip config get global.index-url --global
            npm ping
        "};
        lab.run("T-1", script)
            .prints_lines(&["https://npm.test/", "https://index.test/simple"]);
    }

    fn no_login_or_cache_is_left_behind(lab: &Lab) {
        // Status 1 means that grep read everything and found nothing.
        lab.sh("grep -rl MADE-UP ~/.orion").exits(1);
        assert!(!lab.path("~/.npm").exists());
        assert!(!lab.path("~/.cache").exists());
    }

    #[lab_test]
    fn uv_go_pnpm_and_yarn_are_asked_too_and_use_their_mirrors_inside(lab: &mut Lab) {
        install_uv_pnpm_and_yarn(lab);
        give_each_tool_a_mirror(lab);
        enable_registry_discovery(lab);

        let policy = policy(lab);

        assert_allows(&policy, "uv.test", "registry of uv");
        assert_allows(&policy, "uv-files.test", "registry of uv");
        assert_allows(&policy, "go.test", "registry of go");
        assert_allows(&policy, "sums.test", "registry of go");
        assert_allows(&policy, "npm.test", "registry of pnpm");
        assert_allows(&policy, "yarn.test", "registry of yarn");
        lab.run("T-1", "go env GOPROXY").prints("https://go.test/mod,direct");
        lab.run("T-1", "pnpm config get registry").prints("https://npm.test/");
        lab.run("T-1", "yarn config get registry").prints("https://yarn.test/");
        lab.run("T-1", "grep -o uv.test /etc/uv/uv.toml").prints("uv.test");
        let pnpm_store = lab.run("T-1", "pnpm store path").text();
        assert!(pnpm_store.starts_with("/run/orion/cache/pnpm/"), "{pnpm_store}");
    }

    fn install_uv_pnpm_and_yarn(lab: &mut Lab) {
        lab.mount(&tools().join("uv/bin/uv"), &lab.path("~/.local/bin/uv"));
        lab.add_to_path("~/.local/bin");
        lab.install("managers", "~/.npm-global");
    }

    fn give_each_tool_a_mirror(lab: &Lab) {
        start_python_index(lab, "uv.test", "uv-files.test");
        let uv_config = indoc! {r#"
            [[index]]
            url = "https://uv.test/simple"
            default = true
        "#};
        let go_config = indoc! {"
            GOPROXY=https://me:MADE-UP@go.test/mod,direct
            GOSUMDB=sums.test+key
        "};
        lab.write("~/.config/uv/uv.toml", uv_config);
        lab.write("~/.config/go/env", go_config);
        lab.write("~/.npmrc", "registry=https://npm.test/\n");
        lab.write("~/.yarnrc", "registry \"https://yarn.test/\"\n");
        set_pip_index(lab, "https://pip.test/simple");
    }

    #[lab_test]
    fn a_registry_that_cannot_be_asked_warns_and_names_the_remedy(lab: &mut Lab) {
        set_pip_index(lab, "https://unknown.test/simple");
        enable_registry_discovery(lab);

        let ran = lab.run("T-1", "echo ran");

        ran.prints("ran")
            .says("could not learn every host that pip uses")
            .says("orion allow HOST");
    }
}
