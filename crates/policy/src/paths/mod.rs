//! Patterns for paths in a repository, paths on the host as configuration names them, and the verdicts on both.

mod host_path;
mod repo_pattern;
mod rules;
#[cfg(test)]
mod tests;

pub use host_path::{BadHidden, BadHostPath, Hidden, HostPath};
pub use repo_pattern::{BadRepoPattern, Matcher, RepoPattern};
pub use rules::{EXAMPLE_WORDS, Filesystem, PROTECTED, PathRules, SECRETS, is_example};
