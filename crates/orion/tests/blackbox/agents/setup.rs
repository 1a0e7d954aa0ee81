//! Credentials, installation and the curated configuration.

use orion_lab::{Lab, Step, lab_test};
use serde_json::{Value, json};

use super::{ask, edit_and_commit};

#[lab_test(also_as_root)]
fn claude_works_with_a_stored_subscription_token_and_a_native_install(lab: &mut Lab) {
    let model = lab.model(edit_and_commit);
    lab.unset("ANTHROPIC_API_KEY");
    let native = orion_lab::tools().join("agents/lib/node_modules/@anthropic-ai/claude-code/bin/claude.exe");
    lab.mount(&native, &lab.path("~/.local/share/claude/versions/2.1"));
    lab.sh("mkdir ~/.local/bin; ln -s ~/.local/share/claude/versions/2.1 ~/.local/bin/claude")
        .ok();
    let path = format!("{0}/bin:{0}/home/.local/bin:/usr/bin:/bin", lab.dir.display());
    lab.set("PATH", path);

    ask(lab, "claude", "Go").exits(125).says("orion login");
    ask(lab, "codex", "Go")
        .exits(125)
        .says("npm install --global @openai/codex");
    lab.sh("echo sk-ant-ort01-MADE-UP | orion login")
        .exits(125)
        .says("refresh token")
        .never_says("MADE-UP");
    lab.sh("echo sk-ant-oat01-MADE-UP | orion login >&2; stat -c %a ~/.orion/credentials.json")
        .prints("600");
    ask(lab, "claude", "Go")
        .ok()
        .says("the Claude subscription token from orion login")
        .says("1 new commit");
    let request = &model.site.requests()[0];
    assert_eq!(
        (request.header("authorization"), request.header("x-api-key")),
        (Some("Bearer sk-ant-oat01-MADE-UP"), None)
    );
    assert!(request.header("anthropic-beta").unwrap().contains("oauth"));
    lab.sh("grep -rl MADE-UP ~/.orion | xargs -n1 basename")
        .prints("credentials.json");
}

#[lab_test]
fn login_does_not_echo_the_key(lab: &mut Lab) {
    let terminal = lab.terminal();
    terminal
        .enter("orion login")
        .shows("Paste an API key")
        .enter("sk-proj-MADE-UP")
        .shows("Stored the OpenAI API key");
    assert!(!terminal.screen().contains("MADE-UP"));
}

#[lab_test]
fn the_curated_configuration_is_read_only_and_the_operators_own_is_an_opt_in(lab: &mut Lab) {
    let skill = |name: &str| format!("---\nname: {name}\ndescription: A skill.\n---\nText");
    lab.write(
        "~/.orion/agent-config/skills/added-skill/SKILL.md",
        skill("added-skill"),
    );
    lab.write("~/.claude/skills/own-skill/SKILL.md", skill("own-skill"));
    lab.write("~/.claude/.credentials.json", "MADE-UP-login-SECRET");
    lab.write(
        "~/.claude/settings.json",
        r#"{"env": {"TOKEN": "MADE-UP-setting-SECRET"}}"#,
    );
    let probe = "cd $CLAUDE_CONFIG_DIR; for f in skills/x agents/x settings.json; do (: >>$f) 2>/dev/null && echo writable-$((1+1)); done; grep -rh 'MADE-UP-[a-z]*-SECRE[T]' .; echo $TOKEN";
    let model = lab.model(move |step, _| {
        if step == 0 {
            Step::bash(probe)
        } else {
            Step::say("Done.")
        }
    });
    lab.configure(json!({"delegation": {"inherit_operator_config": ["review"]}}));

    for (stage, expected, absent) in [
        ("implement", "added-skill", "own-skill"),
        ("review", "own-skill", "added-skill"),
    ] {
        lab.orion(&["run", "T-1", "--stage", stage, "--agent", "claude", "Go"])
            .ok();
        let request = model.last_request();
        assert!(
            request.contains(expected) && request.contains("orion-reviewer"),
            "{request}"
        );
        assert!(
            [absent, "writable-2", "-SECRET", "\"name\":\"WebFetch\""]
                .iter()
                .all(|text| !request.contains(text)),
            "{request}"
        );
        let opted_in = lab
            .events("T-1", "opt_in")
            .iter()
            .any(|event| event["what"] == "delegation.inherit_operator_config review (config.json)");
        assert_eq!(opted_in, stage == "review");
    }
    let settings: Value = serde_json::from_str(&lab.read(lab.project().join(".orion/settings.json"))).unwrap();
    assert_eq!(
        settings["sandbox"],
        json!({"enabled": false, "failIfUnavailable": true, "allowUnsandboxedCommands": false})
    );
}

#[lab_test]
fn claudes_own_deny_rules_hold(lab: &mut Lab) {
    let model = lab.model(|step, _| match step {
        0 => Step::bash("echo hidden-$((1+1)) >.env.local"),
        1 => Step::Read(".env.local".into()),
        2 => Step::write(".github/workflows/ci.yml", "on: push"),
        _ => Step::say("Done."),
    });
    ask(lab, "claude", "Go").ok();
    assert!(!model.last_request().contains("hidden-2") && !lab.worktree("T-1").join(".github").exists());
}

#[lab_test]
fn the_prompt_can_come_from_a_file_and_events_can_be_json(lab: &mut Lab) {
    let model = lab.model(edit_and_commit);
    lab.write("~/prompt.md", format!("--{}end of the prompt", "long ".repeat(40_000)));
    let printed = lab
        .sh("orion run T-1 --agent pi --json --prompt-file ~/prompt.md")
        .text();
    let kinds: Vec<Value> = printed
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["kind"].take())
        .collect();
    assert!(
        ["start", "agent", "tool", "usage", "said", "handback", "end"]
            .iter()
            .all(|kind| kinds.contains(&json!(kind))),
        "{kinds:?}"
    );
    assert!(model.last_request().contains("end of the prompt"));
    lab.orion(&["run", "T-1", "--agent", "pi"])
        .exits(2)
        .says("needs a prompt");
    lab.orion(&["run", "T-1", "--agent", "codex", "--resume"])
        .exits(125)
        .says("no conversation with codex");
}
