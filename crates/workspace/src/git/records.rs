//! Lists whose items each end with a NUL, as git reads and prints them with `-z`.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// The mode of a submodule or a nested repository in a tree or an index.
pub const GITLINK_MODE: &str = "160000";
pub const EXECUTABLE_MODE: &str = "100755";
pub const FILE_MODE: &str = "100644";
pub const SYMLINK_MODE: &str = "120000";

pub fn records(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn split_paths(bytes: &[u8]) -> Vec<PathBuf> {
    records(bytes).map(|record| path_of(record).to_owned()).collect()
}

pub fn join_paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    let mut list = Vec::new();
    for path in paths {
        list.extend(path.as_ref().as_os_str().as_bytes());
        list.push(0);
    }
    list
}

/// `bytes` up to and including the last `terminator`, which leaves out an item that was cut short.
pub fn whole_items(bytes: &[u8], terminator: u8) -> &[u8] {
    match bytes.iter().rposition(|byte| *byte == terminator) {
        Some(last) => &bytes[..=last],
        None => &[],
    }
}

/// A record of `git ls-tree` or `git ls-files --stage`.
pub struct Entry<'a> {
    /// The words before the path. The first is the mode.
    pub description: &'a str,
    pub path: &'a Path,
}

impl<'a> Entry<'a> {
    pub fn parse(record: &'a [u8]) -> Option<Self> {
        let tab = record.iter().position(|byte| *byte == b'\t')?;
        Some(Self {
            description: str::from_utf8(&record[..tab]).ok()?,
            path: path_of(&record[tab + 1..]),
        })
    }

    pub fn is_gitlink(&self) -> bool {
        self.description.starts_with(GITLINK_MODE)
    }
}
