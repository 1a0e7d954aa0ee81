//! Patterns for paths in a repository.

use std::{fmt, path::Path, str::FromStr};

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::{origin::Sourced, string_form::string_form};

/// One glob matches the path itself, and one matches what is below it.
const GLOBS_PER_PATTERN: usize = 2;

/// A pattern in the manner of `.gitignore`: with an inner or leading slash it is anchored at the repository's root,
/// without one it matches at any depth, and a directory's pattern covers what is in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepoPattern(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` {problem}. Write a path in the repository, such as config/*.key")]
pub struct BadRepoPattern {
    text: String,
    problem: Problem,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum Problem {
    #[error("is empty")]
    Empty,
    #[error("is a negation, which is not supported")]
    Negation,
    #[error("leaves the repository")]
    LeavesRepository,
    #[error("has a backslash")]
    Backslash,
    #[error("is no pattern ({0})")]
    BadGlob(globset::ErrorKind),
}

impl RepoPattern {
    /// A pattern of Orion's own, which is not checked at run time.
    pub(crate) fn built_in(text: &str) -> Self {
        Self(text.to_owned())
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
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

    fn globs(&self) -> Result<[Glob; GLOBS_PER_PATTERN], globset::Error> {
        let build = |glob: &str| GlobBuilder::new(glob).literal_separator(true).build();
        let rooted = self.rooted();
        let itself = build(&rooted)?;
        let below = build(&format!("{rooted}/**"))?;
        Ok([itself, below])
    }

    fn check(&self) -> Result<(), Problem> {
        let text = self.as_str();
        if text.trim_matches(['/', '.', ' ']).is_empty() {
            return Err(Problem::Empty);
        }
        if text.starts_with('!') {
            return Err(Problem::Negation);
        }
        if text.starts_with('~') || text.split('/').any(|part| part == "..") {
            return Err(Problem::LeavesRepository);
        }
        if text.contains('\\') {
            return Err(Problem::Backslash);
        }
        if let Err(error) = self.globs() {
            return Err(Problem::BadGlob(error.kind().clone()));
        }
        Ok(())
    }
}

impl FromStr for RepoPattern {
    type Err = BadRepoPattern;

    fn from_str(text: &str) -> Result<Self, BadRepoPattern> {
        let pattern = Self(text.to_owned());
        match pattern.check() {
            Ok(()) => Ok(pattern),
            Err(problem) => Err(BadRepoPattern {
                text: text.to_owned(),
                problem,
            }),
        }
    }
}

impl fmt::Display for RepoPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

string_form!(RepoPattern);

/// Compiled patterns that can say which of them matched.
pub struct Matcher {
    patterns: Vec<Sourced<RepoPattern>>,
    globs: GlobSet,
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
            globs: builder.build()?,
        })
    }

    /// The last pattern that matches `path`, which is relative to the repository's root.
    pub fn find(&self, path: &Path) -> Option<&Sourced<RepoPattern>> {
        let last_glob = self.globs.matches(path).into_iter().max()?;
        Some(&self.patterns[last_glob / GLOBS_PER_PATTERN])
    }

    /// The first pattern that is anchored at or below `directory`, which must be in lower case.
    pub(super) fn find_below(&self, directory: &Path) -> Option<&Sourced<RepoPattern>> {
        if directory.as_os_str().is_empty() {
            return None;
        }
        self.patterns.iter().find(|pattern| {
            let rooted = pattern.value.rooted().to_lowercase();
            Path::new(&rooted).starts_with(directory)
        })
    }
}
