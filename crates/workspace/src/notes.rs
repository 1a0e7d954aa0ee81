//! What the operator should hear after a ticket has been made or prepared.

use std::path::PathBuf;

#[derive(Default)]
pub struct Notes {
    /// The secrets that have just been left out of the worktree.
    pub left_out: Vec<PathBuf>,
    warnings: Vec<String>,
}

impl Notes {
    pub fn warn(&mut self, message: String) {
        self.warnings.push(message);
    }

    pub fn into_warnings(mut self) -> Vec<String> {
        if let Some(paths) = first_and_count(&self.left_out) {
            self.warn(format!(
                "left out of the worktree as secret: {paths}. \
                 Git history still has the content; filesystem.reveal brings a file back"
            ));
        }
        self.warnings
    }
}

/// Such as ".env and 2 more". None for no paths.
pub fn first_and_count(paths: &[PathBuf]) -> Option<String> {
    match paths {
        [] => None,
        [only] => Some(only.display().to_string()),
        [first, rest @ ..] => Some(format!("{} and {} more", first.display(), rest.len())),
    }
}
