//! Reads the patches of Codex's `apply_patch`, which is both a tool and a shell command.

use std::path::PathBuf;

const FILE_HEADERS: [&str; 4] = [
    "*** Add File: ",
    "*** Update File: ",
    "*** Delete File: ",
    "*** Move to: ",
];

/// The files that `patch` changes.
pub fn patched_files(patch: &str) -> impl Iterator<Item = PathBuf> {
    patch.lines().filter_map(file_in_header)
}

fn file_in_header(line: &str) -> Option<PathBuf> {
    let line = line.trim();
    let path = FILE_HEADERS.iter().find_map(|header| line.strip_prefix(header))?;
    Some(path.trim().into())
}
