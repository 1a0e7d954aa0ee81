//! Flags on changes that would later run on the host or in CI, or that look like a secret.

use std::path::{Component, Path};

use crate::{paths::PathRules, text::fits};

crate::word_enum! {
    Risk {
        Protected = "protected",
        Workflow = "workflow",
        BuildScript = "build-script",
        GitSetting = "git-setting",
        Submodule = "submodule",
        ToolSetting = "tool-setting",
        OutwardLink = "outward-link",
        Executable = "executable",
        Secret = "secret",
    }
}

impl Risk {
    pub fn why(self) -> &'static str {
        match self {
            Self::Protected => "is protected; taking it needs --accept-protected",
            Self::Workflow => "runs in CI",
            Self::BuildScript => "runs when you install, build or test",
            Self::GitSetting => "changes what git runs or fetches",
            Self::Submodule => "points to code that this diff does not show",
            Self::ToolSetting => "is obeyed by editors, shells or agents",
            Self::OutwardLink => "is a link that leaves the tree",
            Self::Executable => "is a new executable",
            Self::Secret => "looks like a secret, in one of the commits",
        }
    }
}

/// Names of a file or of any directory above it, in lower case.
const NAMES: [(Risk, &str); 4] = [
    (
        Risk::Workflow,
        ".github .gitlab-ci.yml .gitlab .circleci .buildkite .travis.yml .drone.yml .woodpecker* jenkinsfile* azure-pipelines* bitbucket-pipelines.yml",
    ),
    (
        Risk::BuildScript,
        "package.json package-lock.json yarn.lock pnpm-lock.yaml .npmrc .yarnrc* .yarn .pnpmfile.cjs binding.gyp *.config.js *.config.ts *.config.mjs *.config.cjs \
         cargo.toml cargo.lock build.rs .cargo rust-toolchain* setup.py setup.cfg pyproject.toml requirements*.txt conftest.py tox.ini noxfile.py *.pth \
         makefile gnumakefile *.mk justfile taskfile.yml cmakelists.txt *.cmake configure meson.build *.bzl build.bazel go.mod pom.xml .mvn mvnw *.gradle \
         *.gradle.kts gradlew gradle gemfile rakefile *.gemspec dockerfile* containerfile *compose*.y*ml install.sh *.nix",
    ),
    (
        Risk::GitSetting,
        ".gitattributes .gitmodules .lfsconfig .husky .githooks .pre-commit-config.yaml lefthook.yml .worktreeinclude",
    ),
    (
        Risk::ToolSetting,
        ".vscode *.code-workspace .idea .devcontainer* .zed .envrc mise.toml .mise.toml .dir-locals.el .nvim.lua .exrc .claude .codex .pi .agents .cursor* .mcp.json claude.md agents.md",
    ),
];

/// The start of a well-known kind of token, and how many characters follow at least.
const TOKENS: [(&str, usize); 12] = [
    ("AKIA", 16),
    ("ASIA", 16),
    ("AIza", 35),
    ("ghp_", 30),
    ("gho_", 30),
    ("ghs_", 30),
    ("github_pat_", 30),
    ("glpat-", 20),
    ("xoxb-", 20),
    ("sk-", 30),
    ("sk_live_", 20),
    ("npm_", 36),
];

/// What a path's name alone gives away.
pub fn of_path(path: &Path, rules: &PathRules) -> Vec<Risk> {
    let lower = path.to_string_lossy().to_lowercase();
    let named = NAMES.iter().filter(|(_, names)| {
        names
            .split_whitespace()
            .any(|name| lower.split('/').any(|part| fits(name, part)))
    });
    let by_rule = [
        (Risk::Protected, rules.protected(path).is_some()),
        (Risk::Secret, rules.secret(path).is_some()),
    ];
    by_rule
        .into_iter()
        .filter_map(|(risk, applies)| applies.then_some(risk))
        .chain(named.map(|(risk, _)| *risk))
        .collect()
}

/// Whether a link at `path` leads out of the tree or into `.git`. A `..` after a name counts: that name may be a link too.
pub fn link_leaves(path: &Path, target: &Path) -> bool {
    let ups = target
        .components()
        .take_while(|part| matches!(part, Component::ParentDir | Component::CurDir));
    let (skipped, ups) = (
        ups.clone().count(),
        ups.filter(|part| *part == Component::ParentDir).count(),
    );
    let plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    ups >= path.iter().count() || !target.components().skip(skipped).all(plain)
}

pub fn looks_secret(line: &str) -> bool {
    let is_token = |word: &str| {
        TOKENS.iter().any(|(start, length)| {
            word.strip_prefix(start)
                .is_some_and(|rest| rest.len() >= *length && rest.contains(|c: char| c.is_ascii_digit()))
        })
    };
    (line.contains("-----BEGIN") && line.contains("PRIVATE KEY"))
        || line
            .split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c))
            .any(is_token)
}

#[cfg(test)]
mod tests {
    use super::{Risk::*, *};

    #[test]
    fn paths_are_flagged_by_what_would_run_them() {
        let rules = PathRules::new(&crate::Policy::default().filesystem).unwrap();
        for (path, expected) in [
            (".github/workflows/ci.yml", &[Protected, Workflow][..]),
            (".GitHub", &[Protected, Workflow]),
            ("web/package.json", &[BuildScript]),
            ("a/.gitattributes", &[GitSetting]),
            (".vscode/tasks.json", &[ToolSetting]),
            (".env", &[Secret]),
            ("src/build/main.rs", &[]),
        ] {
            assert_eq!(of_path(Path::new(path), &rules), expected, "{path}");
        }
    }

    #[test]
    fn links_and_tokens_are_told_from_their_harmless_twins() {
        let leaves = |target: &str| link_leaves(Path::new("a/link"), Path::new(target));
        assert!(
            ["/etc", "../../x", "b/../../..", "../.git/config"]
                .into_iter()
                .all(leaves)
        );
        assert!(!["b", "../b/c", "./b"].into_iter().any(leaves));
        assert!(
            looks_secret(&format!("key = \"ghp_{}\"", "a1".repeat(18)))
                && looks_secret("-----BEGIN RSA PRIVATE KEY-----")
        );
        assert!(!looks_secret(
            "class=\"sk-folding-cube-with-a-very-long-name-indeed\" npm_config_registry"
        ));
    }
}
