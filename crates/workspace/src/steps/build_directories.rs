//! The directories that a build can make again. When they are ignored, they hold no work.

use std::path::Path;

const NAMES: [&str; 14] = [
    "target",
    "node_modules",
    ".venv",
    "venv",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".gradle",
    ".next",
    ".turbo",
    "build",
    "dist",
];

/// Options for `git ls-files` and `git clean`.
pub fn exclude_options() -> impl Iterator<Item = String> {
    NAMES.iter().map(|name| format!("--exclude={name}/"))
}

pub fn has_such_a_name(path: &Path) -> bool {
    NAMES.iter().any(|name| path.ends_with(name))
}
