//! Lets the supervisor look at paths as a run sees them. The kernel keeps every link inside the sandbox's root.

use std::{
    ffi::OsString,
    fs::File,
    io::Read,
    os::{fd::OwnedFd, unix::ffi::OsStringExt},
    path::{Path, PathBuf},
};

use rustix::fs::{Mode, OFlags, ResolveFlags};

pub struct Root(pub(crate) OwnedFd);

impl Root {
    fn open(&self, path: &Path, flags: OFlags) -> Option<OwnedFd> {
        rustix::fs::openat2(
            &self.0,
            path,
            flags | OFlags::CLOEXEC,
            Mode::empty(),
            ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS,
        )
        .ok()
    }

    /// The target of `path`, if it is a symbolic link.
    pub fn read_link(&self, path: &Path) -> Option<PathBuf> {
        let target = rustix::fs::readlinkat(self.open(path, OFlags::PATH | OFlags::NOFOLLOW)?, "", Vec::new()).ok()?;
        Some(OsString::from_vec(target.into_bytes()).into())
    }

    /// The start of a regular file.
    pub fn read_start(&self, path: &Path) -> Option<String> {
        let file = File::from(self.open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?);
        let mut text = String::new();
        file.metadata().ok()?.is_file().then(|| file.take(4096).read_to_string(&mut text))?.ok()?;
        Some(text)
    }
}
