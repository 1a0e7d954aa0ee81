use super::{Risk::*, *};
use crate::policy::Policy;

#[test]
fn paths_are_flagged_by_what_would_run_them() {
    let rules = PathRules::new(&Policy::default().filesystem).unwrap();

    for (path, expected) in [
        (".github/workflows/ci.yml", vec![Protected, Workflow]),
        (".GitHub", vec![Protected, Workflow]),
        ("web/package.json", vec![BuildScript]),
        ("Docker-Compose.dev.yaml", vec![BuildScript]),
        ("a/.gitattributes", vec![GitSetting]),
        (".vscode/tasks.json", vec![ToolSetting]),
        (".claude/settings.json", vec![ToolSetting]),
        (".vscode/AGENTS.md", vec![ToolSetting]),
        (".env", vec![Secret]),
        (".github/workflows/.env", vec![Protected, Secret, Workflow]),
        ("src/build/main.rs", vec![]),
    ] {
        assert_eq!(of_path(Path::new(path), &rules), expected, "{path}");
    }
}

#[test]
fn every_risk_has_its_reason() {
    let reasons: Vec<String> = Risk::ALL
        .iter()
        .map(|risk| format!("{risk}: {}", risk.reason()))
        .collect();

    assert_eq!(
        reasons,
        [
            "protected: is protected; taking it needs --accept-protected",
            "workflow: runs in CI",
            "build-script: runs when you install, build or test",
            "git-setting: changes what git runs or fetches",
            "submodule: points to code that this diff does not show",
            "tool-setting: is obeyed by editors, shells or agents",
            "outward-link: is a link that leaves the tree",
            "executable: is a new executable",
            "secret: looks like a secret, in one of the commits",
        ]
    );
}

#[test]
fn a_link_leaves_if_it_can_lead_above_the_root_or_into_git() {
    for (target, expected) in [
        ("/etc", true),
        ("../../x", true),
        ("b/../../..", true),
        ("b/../c", true),
        ("../.git/config", true),
        ("b/.GIT", true),
        ("b", false),
        ("../b/c", false),
        ("./b", false),
        ("./../b", false),
    ] {
        assert_eq!(
            link_leaves(Path::new("a/link"), Path::new(target)),
            expected,
            "{target}"
        );
    }
}

#[test]
fn a_token_needs_its_full_length_and_a_digit() {
    for TokenFormat { prefix, min_length } in TOKEN_FORMATS {
        let line = |character: &str, length| format!("key = \"{prefix}{}\"", character.repeat(length));

        assert!(looks_secret(&line("1", *min_length)), "{prefix}");
        assert!(!looks_secret(&line("1", min_length - 1)), "{prefix}, too short");
        assert!(!looks_secret(&line("a", *min_length)), "{prefix}, without a digit");
    }
}

#[test]
fn secrets_are_told_from_their_harmless_twins() {
    assert!(looks_secret(&format!("key = \"ghp_{}\"", "a1".repeat(18))));
    assert!(looks_secret("-----BEGIN RSA PRIVATE KEY-----"));

    for line in [
        "class=\"sk-folding-cube-with-a-very-long-name-indeed\" npm_config_registry",
        "-----BEGIN CERTIFICATE-----",
        "Keep your PRIVATE KEY safe",
    ] {
        assert!(!looks_secret(line), "{line}");
    }
}
