//! Flags on changes that would later run on the host or in CI, or that look like a secret.

mod names;
#[cfg(test)]
mod tests;

use std::path::{Component, Path};

use crate::{agent_files, paths::PathRules, text::matches_wildcard, word_enum};

word_enum! {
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
    /// The reason for the flag, as the end of a sentence whose subject is the file.
    pub fn reason(self) -> &'static str {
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

/// The risks that the name of a file, or of any directory above it, can raise.
const RISKY_NAMES: [(Risk, &[&str]); 5] = [
    (Risk::Workflow, names::WORKFLOWS),
    (Risk::BuildScript, names::BUILD_SCRIPTS),
    (Risk::GitSetting, names::GIT_SETTINGS),
    (Risk::ToolSetting, names::TOOL_SETTINGS),
    (Risk::ToolSetting, agent_files::PROJECT_SETTINGS),
];

/// A well-known kind of token.
struct TokenFormat {
    prefix: &'static str,
    /// How many characters follow the prefix, at least.
    min_length: usize,
}

const TOKEN_FORMATS: &[TokenFormat] = &[
    TokenFormat::new("AKIA", 16),
    TokenFormat::new("ASIA", 16),
    TokenFormat::new("AIza", 35),
    TokenFormat::new("ghp_", 30),
    TokenFormat::new("gho_", 30),
    TokenFormat::new("ghs_", 30),
    TokenFormat::new("github_pat_", 30),
    TokenFormat::new("glpat-", 20),
    TokenFormat::new("xoxb-", 20),
    TokenFormat::new("sk-", 30),
    TokenFormat::new("sk_live_", 20),
    TokenFormat::new("npm_", 36),
];

impl TokenFormat {
    const fn new(prefix: &'static str, min_length: usize) -> Self {
        Self { prefix, min_length }
    }

    fn matches(&self, word: &str) -> bool {
        let Some(rest) = word.strip_prefix(self.prefix) else {
            return false;
        };
        // A long name without a digit is more likely an identifier than a token.
        rest.len() >= self.min_length && rest.contains(|c: char| c.is_ascii_digit())
    }
}

/// The risks that follow from a path alone, whatever the file holds.
pub fn of_path(path: &Path, rules: &PathRules) -> Vec<Risk> {
    let mut risks = Vec::new();
    if rules.protected(path).is_some() {
        risks.push(Risk::Protected);
    }
    if rules.secret(path).is_some() {
        risks.push(Risk::Secret);
    }

    let lower_case = path.to_string_lossy().to_lowercase();
    for (risk, patterns) in RISKY_NAMES {
        let is_risky = |name: &str| patterns.iter().any(|pattern| matches_wildcard(pattern, name));
        if lower_case.split('/').any(is_risky) && !risks.contains(&risk) {
            risks.push(risk);
        }
    }
    risks
}

/// Whether a link at `path` that points to `target` leads out of the tree or into `.git`.
pub fn link_leaves(path: &Path, target: &Path) -> bool {
    let mut steps_up = 0;
    let mut has_passed_a_name = false;
    for step in target.components() {
        match step {
            Component::CurDir => {}
            // The name before this `..` may be a link too, so there is no telling where it leads.
            Component::ParentDir if has_passed_a_name => return true,
            Component::ParentDir => steps_up += 1,
            Component::Normal(name) if name.eq_ignore_ascii_case(".git") => return true,
            Component::Normal(_) => has_passed_a_name = true,
            Component::RootDir | Component::Prefix(_) => return true,
        }
    }
    // The last component of `path` is the link itself, so this many steps go above the root.
    steps_up >= path.components().count()
}

/// Whether `line` holds the start of a private key or a well-known kind of token.
pub fn looks_secret(line: &str) -> bool {
    if line.contains("-----BEGIN") && line.contains("PRIVATE KEY") {
        return true;
    }
    let is_in_token = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let mut words = line.split(|c| !is_in_token(c));
    words.any(|word| TOKEN_FORMATS.iter().any(|format| format.matches(word)))
}
