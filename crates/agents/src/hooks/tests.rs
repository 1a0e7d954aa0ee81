//! Each rule blocking, beside an allowed twin.

use orion_policy::{Origin, config::Config};
use serde_json::{Value, json};

use super::*;

struct Worktree;

impl SandboxView for Worktree {
    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        let links = [
            ("/w/notes", ".env"),
            ("/tmp/ci", "/w/.github"),
            ("/w/loop", "loop"),
            ("/w/alias.rs", "tests/a.rs"),
        ];
        links
            .iter()
            .find(|(link, _)| path == Path::new(link))
            .map(|(_, target)| target.into())
    }
    fn current_branch(&self) -> Option<String> {
        Some("orion/T-1".to_owned())
    }
    fn take_approval(&self, command: &str) -> bool {
        command.ends_with("# approved")
    }
}

fn hooks(stage: Stage, with_breaker: bool) -> Hooks {
    let config = r#"{"gate": {"protected_branches": ["release/*"], "deny": ["make wipe"]}, "filesystem": {"reveal": [".env.test"]}}"#;
    let mut policy = Policy::default();
    policy.apply(
        Config::read(Path::new(""), config.as_bytes()).unwrap(),
        &Origin::Operator,
    );
    let conflicted = vec!["tests/merged.rs".into()];
    Hooks::new(Setting {
        policy: &policy,
        worktree: "/w".into(),
        home: "/run/orion/home".into(),
        stage,
        default_branches: vec!["trunk".into()],
        conflicted,
        with_breaker,
    })
    .unwrap()
}

fn call(tool: &str, input: Value) -> Call {
    Call::parse(
        json!({"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input, "cwd": "/w"})
            .to_string()
            .as_bytes(),
    )
    .unwrap()
    .1
}

fn bash(command: &str) -> Call {
    call("Bash", json!({"command": command}))
}

fn edit(path: &str, text: impl ToString) -> Call {
    call("Edit", json!({"file_path": path, "new_string": text.to_string()}))
}

fn rule(stage: Stage, call: &Call) -> Option<&'static str> {
    hooks(stage, false)
        .before(call, &Worktree)
        .err()
        .map(|block| block.rule)
}

#[test]
fn each_command_rule_blocks_beside_its_twin() {
    for (expected, blocked, allowed) in [
        (
            "gate.protected-branch",
            "git push origin trunk",
            "git push origin orion/T-1",
        ),
        (
            "gate.protected-branch",
            "git -C . push -o x origin HEAD:refs/heads/release/2",
            "git push -u origin HEAD",
        ),
        (
            "gate.protected-branch",
            "git checkout trunk && git push",
            "git checkout -- trunk && git push",
        ),
        (
            "gate.protected-branch",
            "git push origin :trunk",
            "git push origin trunk:trunk-copy",
        ),
        (
            "gate.protected-branch",
            "B=trunk; git push origin \"$B\"",
            "B=mine; git push origin \"$B\"",
        ),
        (
            "gate.protected-branch",
            "git push origin $(cat name)",
            "git push origin \"$(git branch --show-current)\"",
        ),
        (
            "gate.protected-branch",
            "git push --all",
            "git push --dry-run origin trunk",
        ),
        (
            "gate.protected-branch",
            "git push 2>/dev/null origin trunk",
            "git push origin mine 2>&1",
        ),
        ("gate.force-push", "git push -uf origin x", "git push -u origin x"),
        (
            "gate.force-push",
            "git push --force-with-lease=x",
            "git push --follow-tags",
        ),
        (
            "gate.force-push",
            "git -c alias.p=push p origin +x",
            "git fetch origin +x",
        ),
        (
            "gate.hard-reset",
            "git reset --hard origin/trunk",
            "git reset --hard HEAD~1",
        ),
        (
            "gate.hard-reset",
            "git reset @{u} --hard",
            "git reset --soft origin/trunk",
        ),
        ("gate.publish", "cargo +nightly publish -p a", "cargo publish --dry-run"),
        (
            "gate.publish",
            "python3 -m twine upload dist/*",
            "python3 -m twine check dist/*",
        ),
        ("gate.publish", "./gradlew publish", "./gradlew publishToMavenLocal"),
        ("gate.deploy", "npx -y vercel@latest --prod", "npx vercel build"),
        (
            "gate.deploy",
            "kubectl --context=prod-eu apply -f x",
            "kubectl apply -f products.yaml",
        ),
        ("gate.deploy", "terraform -chdir=x apply", "terraform plan"),
        ("gate.download", "/usr/bin/curl a.test", "command -v curl"),
        ("gate.deny", "make -j2 wipe", "make test"),
        ("shield.secret", "grep KEY < .env.local", "grep .env .gitignore"),
        (
            "shield.secret",
            "cd web && cat ../notes",
            "cat .env.example .env.test loop",
        ),
        ("shield.secret", "cp $HOME/.aws/credentials x", "cp .env.example .env"),
        ("shield.protected", "echo x >> orion.json", "cat orion.json > copy.json"),
        (
            "shield.protected",
            "sed -i s/a/b/ /tmp/ci/workflows/a.yml",
            "sed s/a/b/ .github/workflows/a.yml",
        ),
        ("shield.protected", "rm -rf .github", "rm -rf target"),
        ("shield.protected", "cp /tmp/orion.json .", "cp /tmp/other.json ."),
    ] {
        assert_eq!(
            (
                rule(Stage::Implement, &bash(blocked)),
                rule(Stage::Implement, &bash(allowed))
            ),
            (Some(expected), None),
            "{blocked} / {allowed}"
        );
    }
}

#[test]
fn a_command_is_found_wherever_it_would_run() {
    for script in [
        "true && (cd x; npm publish) | tee log",
        "bash -lc 'sh -c \"npm publish\"'",
        "A=1 env -u B C=2 timeout -s KILL 5 sudo -u me npm publish",
        "env -S 'npm publish'",
        "echo \"v $(npm publish)\"",
        "x=`npm publish`",
        "diff <(npm publish) x",
        "eval npm pub'lish'",
        "\\npm \"publish\"",
        "npm \\\n  publish",
        "C='npm publish'; $C",
        "echo 'npm publish' | sh",
        "bash <<'END'\nnpm publish\nEND",
        "cat <<END | sh\nnpm publish\nEND",
        "cat <<END\n$(npm publish)\nEND",
        "sh <<< 'npm publish'",
        "ls | xargs -I{} npm publish {}",
        "find . -exec npm publish \\;",
        "f() { npm publish; }; if true; then f; fi",
        "if [[ ; then npm publish",
    ] {
        assert_eq!(rule(Stage::Implement, &bash(script)), Some("gate.publish"), "{script}");
    }
    let deep = format!("{}true{}", "$(".repeat(500), ")".repeat(500));
    assert_eq!(rule(Stage::Implement, &bash(&deep)), Some("gate.unreadable"));
}

#[test]
fn text_that_only_mentions_a_command_passes() {
    for script in [
        "git commit -m 'Never git push --force; npm publish'",
        "git commit -m \"$(cat <<'END'\nDon't run:\nnpm publish\nEND\n)\"",
        "cat > NOTES.md <<'END'\ngit push -f\n$(npm publish)\nEND",
        "echo npm publish # git push -f",
        "grep -r 'terraform apply' docs",
        "npm publish # approved",
    ] {
        assert_eq!(rule(Stage::Implement, &bash(script)), None, "{script}");
    }
}

#[test]
fn the_shield_judges_every_agents_file_tools() {
    let read = |path: &str| call("Read", json!({"file_path": path}));
    let patch = |path: &str| {
        call(
            "apply_patch",
            json!({"command": format!("*** Begin Patch\n*** Update File: a.rs\n*** Move to: {path}\n")}),
        )
    };
    for (expected, blocked, allowed) in [
        ("shield.secret", read("/w/notes"), read("/w/README.md")),
        ("shield.secret", read("secrets/db"), read("src/secrets/mod.rs")),
        (
            "shield.secret",
            call("read", json!({"path": "@~/.npmrc"})),
            call("ls", json!({"path": "secrets"})),
        ),
        (
            "shield.secret",
            call("Grep", json!({"path": "k/id_rsa"})),
            call("Grep", json!({"pattern": "id_rsa"})),
        ),
        (
            "shield.protected",
            edit("src/../orion.json", 1),
            edit("src/orion.json", 1),
        ),
        (
            "shield.protected",
            patch(".github/workflows/ci.yml"),
            patch(".github/CODEOWNERS"),
        ),
        ("shield.test", edit("src/cart.test.ts", 1), edit("src/latest.ts", 1)),
        (
            "shield.test",
            call("write", json!({"path": "alias.rs"})),
            edit("tests/merged.rs", 1),
        ),
        ("shield.test", bash("git rm tests/a.rs"), bash("cat tests/a.rs")),
        ("shield.web", call("WebFetch", json!({})), call("TodoWrite", json!({}))),
    ] {
        assert_eq!(
            (rule(Stage::Fix, &blocked), rule(Stage::Fix, &allowed)),
            (Some(expected), None),
            "{blocked:?} / {allowed:?}"
        );
    }
    assert_eq!(rule(Stage::Implement, &edit("tests/a.rs", 1)), None);
}

#[test]
fn a_payload_that_says_too_little_is_an_error() {
    let event = |rest: &str| format!(r#"{{"hook_event_name": "PreToolUse"{rest}}}"#);
    for payload in [
        "".to_owned(),
        "[]".to_owned(),
        event(""),
        event(r#", "tool_name": "Bash""#),
        event(r#", "tool_name": "Write", "tool_input": {}"#),
    ] {
        assert!(Call::parse(payload.as_bytes()).is_err(), "{payload}");
    }
}

/// Plays calls, each with whether it fails, and returns the first rule that fires and at which step.
fn play(steps: impl IntoIterator<Item = (Call, bool)>) -> Option<(&'static str, usize)> {
    let mut hooks = hooks(Stage::Implement, true);
    steps.into_iter().enumerate().find_map(|(step, (call, fails))| {
        let blocked = hooks.before(&call, &Worktree).map(|_| hooks.after(&call, fails)).err();
        blocked.or(hooks.tripped().cloned()).map(|block| (block.rule, step + 1))
    })
}

#[test]
fn each_breaker_rule_trips_at_its_default_beside_its_twin() {
    let rounds = |count: usize, round: &dyn Fn(usize) -> Vec<(Call, bool)>| play((0..count).flat_map(round));
    let ok = |command: &str| (bash(command), false);
    let edited = |n| (edit("a.rs", n), false);

    assert_eq!(
        rounds(9, &|_| vec![ok("git status"), ok("ls")]),
        Some(("breaker.identical-calls", 7))
    );
    assert_eq!(rounds(9, &|n| vec![ok("git status"), edited(n)]), None);
    assert_eq!(
        rounds(9, &|n| vec![(
            Call {
                output: Some(n.to_string()),
                ..bash("wc -l log")
            },
            false
        )]),
        None
    );
    assert_eq!(
        rounds(20, &|_| vec![
            (bash("sleep 5; grep done log"), true),
            (call("TaskOutput", json!({})), false)
        ]),
        None
    );

    assert_eq!(
        rounds(9, &|_| vec![(bash("cargo test"), true), ok("cat a.rs")]),
        Some(("breaker.command-failures", 5))
    );
    assert_eq!(rounds(9, &|n| vec![(bash("cargo test"), true), edited(n)]), None);
    assert_eq!(
        rounds(9, &|n| vec![
            (bash("cargo test"), true),
            ok(&format!("sed -i s/a/{n}/ a.rs"))
        ]),
        None
    );

    assert_eq!(
        rounds(9, &|n| vec![(bash(&format!("try {n}")), true)]),
        Some(("breaker.failures-in-a-row", 8))
    );
    assert_eq!(rounds(20, &|n| vec![(bash(&format!("try {n}")), n % 8 != 7)]), None);

    assert_eq!(
        rounds(401, &|n| vec![ok(&format!("echo {n}"))]),
        Some(("breaker.tool-calls", 401))
    );
    assert_eq!(
        rounds(61, &|n| vec![(edit(&format!("{n}.rs"), 1), false), ok("make")]),
        Some(("breaker.files-touched", 121))
    );
    assert_eq!(rounds(61, &|n| vec![edited(n), ok("npm run build")]), None);
    assert_eq!(rounds(30, &|n| vec![edited(n)]), Some(("breaker.reminder", 26)));
}

#[test]
fn the_reminder_clears_itself() {
    let mut hooks = hooks(Stage::Implement, true);
    let blocked: Vec<usize> = (1..=55)
        .filter(|n| hooks.before(&edit("a.rs", n), &Worktree).is_err())
        .collect();
    assert_eq!((blocked, hooks.tripped()), (vec![26, 52], None));
}

#[test]
fn a_call_that_is_reported_twice_counts_once() {
    let mut hooks = hooks(Stage::Implement, true);
    let with_id = |call| Call {
        id: Some("call".to_owned()),
        ..call
    };
    let verdicts =
        ["a.rs", "/w/a.rs", "/w/orion.json"].map(|path| hooks.before(&with_id(edit(path, 1)), &Worktree).ok());
    assert_eq!(
        (verdicts, hooks.counters().tool_calls),
        ([Some(Passed::Plainly), Some(Passed::Again), None], 1)
    );
    for _ in 0..3 {
        assert_eq!(hooks.before(&with_id(bash("make")), &Worktree), Ok(Passed::Plainly));
        [true, false]
            .into_iter()
            .for_each(|failed| hooks.after(&with_id(bash("make")), failed));
    }
    assert_eq!(hooks.tripped().unwrap().rule, "breaker.command-failures");
}
