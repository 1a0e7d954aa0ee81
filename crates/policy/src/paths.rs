//! Patterns for paths in a repository, and paths on the host as configuration names them.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
    str::FromStr,
};

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::{Filesystem, Origin, Sourced};

/// Tracked files that are left out of a ticket's checkout.
pub const SECRETS: [&str; 4] = [".env", ".env.*", "/secrets/**", "id_rsa*"];

/// Words that mark a `.env.*` file as documentation rather than a secret.
pub const EXAMPLE_WORDS: [&str; 6] = ["example", "sample", "template", "dist", "tmpl", "tpl"];

/// Paths whose changes need the operator's explicit consent.
pub const PROTECTED: [&str; 2] = ["/orion.json", "/.github/workflows/**"];

/// A pattern in the manner of `.gitignore`: with an inner or leading slash it is anchored at the repository's root,
/// without one it matches at any depth, and a directory's pattern covers what is in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepoPattern(String);

impl RepoPattern {
    pub(crate) fn built_in(text: &str) -> Self {
        Self(text.to_owned())
    }

    /// The pattern as a glob from the repository's root.
    pub fn rooted(&self) -> String {
        let text = self.0.trim_end_matches('/');
        match text.strip_prefix("./").or_else(|| text.strip_prefix('/')) {
            Some(anchored) => anchored.to_owned(),
            None if text.contains('/') => text.to_owned(),
            None => format!("**/{text}"),
        }
    }

    fn globs(&self) -> Result<[Glob; 2], globset::Error> {
        let build = |glob: &str| GlobBuilder::new(glob).literal_separator(true).build();
        let rooted = self.rooted();
        Ok([build(&rooted)?, build(&format!("{rooted}/**"))?])
    }
}

impl FromStr for RepoPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let problem = match text {
            _ if text.trim_matches(['/', '.', ' ']).is_empty() => Some("is empty"),
            _ if text.starts_with('!') => Some("is a negation, which is not supported"),
            _ if text.starts_with('~') || text.split('/').any(|part| part == "..") => Some("leaves the repository"),
            _ if text.contains('\\') => Some("has a backslash"),
            _ => None,
        };
        let pattern = Self(text.to_owned());
        let problem = problem
            .map(str::to_owned)
            .or_else(|| pattern.globs().err().map(|e| format!("is no pattern ({})", e.kind())));
        match problem {
            Some(problem) => Err(format!(
                "`{text}` {problem}. Write a path in the repository, such as config/*.key"
            )),
            None => Ok(pattern),
        }
    }
}

impl fmt::Display for RepoPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An absolute path on the host, or one that starts with `~/`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPath(String);

impl HostPath {
    pub fn expand(&self, home: &Path) -> PathBuf {
        let path = match self.0.strip_prefix('~') {
            Some(rest) => home.join(rest.trim_start_matches('/')),
            None => PathBuf::from(&self.0),
        };
        path.components().collect()
    }
}

impl FromStr for HostPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rooted = text.starts_with('/') || text.starts_with("~/") || text == "~";
        let plain =
            !text.contains(['*', '\0']) && Path::new(text).components().all(|part| part != Component::ParentDir);
        if rooted && plain {
            Ok(Self(text.to_owned()))
        } else {
            Err(format!(
                "`{text}` is not a whole path on the host. Start with / or ~/, and use no `..` or `*`"
            ))
        }
    }
}

impl fmt::Display for HostPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An entry of `filesystem.hide`, which names a path on the host or files of the repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hidden {
    Host(HostPath),
    Repo(RepoPattern),
}

impl FromStr for Hidden {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with(['/', '~']) {
            text.parse().map(Self::Host)
        } else {
            text.parse().map(Self::Repo)
        }
    }
}

impl fmt::Display for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(path) => path.fmt(f),
            Self::Repo(pattern) => pattern.fmt(f),
        }
    }
}

crate::string_form!(RepoPattern);
crate::string_form!(HostPath);
crate::string_form!(Hidden);

/// Compiled patterns that can say which of them matched.
pub struct Matcher {
    patterns: Vec<Sourced<RepoPattern>>,
    set: GlobSet,
}

impl Matcher {
    pub fn new(patterns: &[Sourced<RepoPattern>]) -> Result<Self, globset::Error> {
        let mut builder = GlobSetBuilder::new();
        for pattern in patterns {
            for glob in pattern.value.globs()? {
                builder.add(glob);
            }
        }
        Ok(Self {
            patterns: patterns.to_vec(),
            set: builder.build()?,
        })
    }

    /// The last pattern that matches `path`, which is relative to the repository's root.
    pub fn find(&self, path: &Path) -> Option<&Sourced<RepoPattern>> {
        self.set
            .matches(path)
            .into_iter()
            .max()
            .map(|glob| &self.patterns[glob / 2])
    }
}

/// The verdicts on paths in a repository.
pub struct PathRules {
    secrets: Matcher,
    revealed: Matcher,
    protected: Matcher,
}

impl PathRules {
    pub fn new(filesystem: &Filesystem) -> Result<Self, globset::Error> {
        Ok(Self {
            secrets: Matcher::new(&filesystem.secrets)?,
            revealed: Matcher::new(&filesystem.reveal)?,
            protected: Matcher::new(&filesystem.protect)?,
        })
    }

    /// The rule that makes `path` a secret, unless it was revealed.
    pub fn secret(&self, path: &Path) -> Option<&Sourced<RepoPattern>> {
        let rule = self.secrets.find(path)?;
        let harmless = rule.origin == Origin::Default && (is_example(path) || is_in_virtualenv(path, &rule.value));
        (!harmless && self.revealed.find(path).is_none()).then_some(rule)
    }

    pub fn is_revealed(&self, path: &Path) -> bool {
        self.revealed.find(path).is_some()
    }

    /// A directory above an anchored rule counts too, since replacing it replaces what is in it. So does another case
    /// of the name, which is the same file on a Mac.
    pub fn protected(&self, path: &Path) -> Option<&Sourced<RepoPattern>> {
        let lower = PathBuf::from(path.to_string_lossy().to_lowercase());
        let is_above = |rule: &&Sourced<RepoPattern>| {
            lower != Path::new("") && Path::new(&rule.value.rooted().to_lowercase()).starts_with(&lower)
        };
        self.protected
            .find(path)
            .or_else(|| self.protected.find(&lower))
            .or_else(|| self.protected.patterns.iter().find(is_above))
    }
}

pub fn is_example(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase();
    name.starts_with(".env.") && name.split('.').any(|word| EXAMPLE_WORDS.contains(&word))
}

/// Python users often call their virtual environment `.env`.
fn is_in_virtualenv(path: &Path, rule: &RepoPattern) -> bool {
    let below = path.iter().skip_while(|part| *part != ".env").nth(1);
    rule.0 == ".env"
        && below.is_some_and(|part| {
            ["bin", "lib", "lib64", "include", "pyvenv.cfg"]
                .iter()
                .any(|name| part == *name)
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::tests::policy;

    #[test]
    fn secrets_are_told_from_examples_and_revealed_files() {
        let config = r#"{"filesystem": {"hide": ["*.pem", "deploy/keys/", ".env.sample"], "reveal": ["./.env.test"]}}"#;
        let rules = PathRules::new(&policy(config).filesystem).unwrap();
        let secret = ".env web/.env .env.local web/.env.test secrets/a/b k/id_rsa id_rsa.pub a/b.pem deploy/keys/x .env.sample .env/prod";
        for path in secret.split(' ') {
            assert!(rules.secret(Path::new(path)).is_some(), "{path}");
        }
        let plain = ".env.example a/.env.local.template .envrc .env.test src/secrets/mod.rs a/deploy/keys/x env .env/bin/python";
        for path in plain.split(' ') {
            assert!(rules.secret(Path::new(path)).is_none(), "{path}");
        }
    }

    #[test]
    fn protected_paths_are_anchored_at_the_root() {
        let rules = PathRules::new(&policy(r#"{"filesystem": {"protect": ["Makefile"]}}"#).filesystem).unwrap();
        let rule = |path: &str| rules.protected(Path::new(path)).map(|rule| rule.value.to_string());
        assert_eq!(
            rule(".github/workflows/ci.yml").as_deref(),
            Some("/.github/workflows/**")
        );
        assert_eq!(rule("sub/Makefile").as_deref(), Some("Makefile"));
        assert_eq!(rule("examples/orion.json"), None);
    }
}
