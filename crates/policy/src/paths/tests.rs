use std::path::Path;

use super::*;
use crate::testing::policy;

const SECRET_SETTINGS: &str = r#"{"hide": ["*.pem", "deploy/keys/", ".env.sample"], "reveal": ["./.env.test"]}"#;

fn rules(filesystem: &str) -> PathRules {
    let policy = policy(&format!(r#"{{"filesystem": {filesystem}}}"#));
    PathRules::new(&policy.filesystem).unwrap()
}

#[test]
fn a_secret_is_reported_with_the_last_rule_that_matches() {
    let rules = rules(SECRET_SETTINGS);

    for (path, expected) in [
        (".env", ".env"),
        ("web/.env", ".env"),
        (".env/prod", ".env"),
        (".env.local", ".env.*"),
        ("web/.env.test", ".env.*"),
        ("secrets/a/b", "/secrets/**"),
        ("secrets/key.example", "/secrets/**"),
        ("k/id_rsa", "id_rsa*"),
        ("id_rsa.pub", "id_rsa*"),
        (".env/lib/id_rsa", "id_rsa*"),
        ("a/b.pem", "*.pem"),
        ("deploy/keys/x", "deploy/keys/"),
        (".env.sample", ".env.sample"),
    ] {
        let rule = rules.secret(Path::new(path)).map(|rule| rule.value.as_str());
        assert_eq!(rule, Some(expected), "{path}");
    }
}

#[test]
fn examples_virtual_environments_and_revealed_files_are_not_secrets() {
    let rules = rules(SECRET_SETTINGS);

    for path in [
        ".env.example",
        ".env.DIST",
        "a/.env.local.template",
        ".envrc",
        ".env.test",
        "src/secrets/mod.rs",
        "a/deploy/keys/x",
        "env",
        ".env/bin/python",
        "web/.env/pyvenv.cfg",
    ] {
        assert_eq!(rules.secret(Path::new(path)), None, "{path}");
    }
}

#[test]
fn protection_covers_other_cases_and_the_directories_above_an_anchored_rule() {
    let rules = rules(r#"{"protect": ["Makefile", "/Deploy/run.sh"]}"#);

    for (path, expected) in [
        (".github/workflows/ci.yml", Some("/.github/workflows/**")),
        (".GitHub/Workflows/ci.yml", Some("/.github/workflows/**")),
        (".github", Some("/.github/workflows/**")),
        ("deploy", Some("/Deploy/run.sh")),
        ("sub/Makefile", Some("Makefile")),
        ("examples/orion.json", None),
        (".github/CODEOWNERS", None),
        (".git", None),
        ("", None),
    ] {
        let rule = rules.protected(Path::new(path)).map(|rule| rule.value.as_str());
        assert_eq!(rule, expected, "{path}");
    }
}

#[test]
fn a_leading_or_inner_slash_anchors_a_pattern() {
    for (text, rooted) in [
        ("a", "**/a"),
        ("a/", "**/a"),
        ("/a", "a"),
        ("./a", "a"),
        ("a/b/", "a/b"),
    ] {
        assert_eq!(text.parse::<RepoPattern>().unwrap().rooted(), rooted);
    }
}

#[test]
fn a_bad_pattern_is_refused_with_its_problem() {
    let advice = "Write a path in the repository, such as config/*.key";

    for (text, problem) in [
        ("", "is empty"),
        ("./", "is empty"),
        ("!a", "is a negation, which is not supported"),
        ("~/a", "leaves the repository"),
        ("a/../b", "leaves the repository"),
        ("a\\b", "has a backslash"),
        ("a[", "is no pattern (unclosed character class; missing ']')"),
    ] {
        let error = text.parse::<RepoPattern>().unwrap_err();
        assert_eq!(error.to_string(), format!("`{text}` {problem}. {advice}"));
    }
}

#[test]
fn a_host_path_expands_to_a_clean_absolute_path() {
    for (text, expanded) in [
        ("~", "/home/me"),
        ("~//a/", "/home/me/a"),
        ("/data/./a..b/", "/data/a..b"),
    ] {
        let path: HostPath = text.parse().unwrap();

        assert_eq!(path.expand(Path::new("/home/me")).as_os_str(), expanded);
    }
}

#[test]
fn a_host_path_must_be_whole() {
    let advice = "Start with / or ~/, and use no `..` or `*`";

    for text in ["", "data", "~other/a", "/a/../b", "/a/*", "/a\0"] {
        let error = text.parse::<HostPath>().unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("`{text}` is not a whole path on the host. {advice}")
        );
    }
}

#[test]
fn a_hidden_entry_is_on_the_host_if_it_starts_like_a_host_path() {
    for (text, is_on_host) in [("/a", true), ("~/a", true), ("./a", false), ("*.pem", false)] {
        let hidden: Hidden = text.parse().unwrap();

        assert_eq!(matches!(hidden, Hidden::Host(_)), is_on_host, "{text}");
        assert_eq!(hidden.to_string(), text);
    }
}
