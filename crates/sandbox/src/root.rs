//! Lets the supervisor look at paths as a run sees them, and at nothing that the run cannot see.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use rustix::fs::{Mode, OFlags};

pub enum Root {
    /// The kernel keeps every link inside the sandbox's own root.
    #[cfg(target_os = "linux")]
    Own(std::os::fd::OwnedFd),
    /// The host's, of which only the run's writable directories are looked at.
    Shared(Vec<PathBuf>),
}

/// `path` with the links above its last name resolved.
pub(crate) fn real(path: &Path) -> PathBuf {
    let resolved = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    resolved().unwrap_or_else(|| path.to_owned())
}

fn within(dirs: &[PathBuf], path: &Path) -> Option<PathBuf> {
    Some(real(path)).filter(|path| dirs.iter().any(|dir| path.starts_with(dir)))
}

impl Root {
    fn open(&self, path: &Path, flags: OFlags) -> Option<File> {
        let flags = flags | OFlags::CLOEXEC;
        let opened = match self {
            #[cfg(target_os = "linux")]
            Self::Own(root) => {
                use rustix::fs::{ResolveFlags, openat2};
                openat2(
                    root,
                    path,
                    flags,
                    Mode::empty(),
                    ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS,
                )
            }
            Self::Shared(dirs) => rustix::fs::open(within(dirs, path)?, flags | OFlags::NOFOLLOW, Mode::empty()),
        };
        opened.ok().map(File::from)
    }

    /// The target of `path`, if it is a symbolic link.
    pub fn read_link(&self, path: &Path) -> Option<PathBuf> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Own(_) => {
                let link = self.open(path, OFlags::PATH | OFlags::NOFOLLOW)?;
                let target = rustix::fs::readlinkat(link, "", Vec::new()).ok()?.into_bytes();
                Some(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(target).into())
            }
            Self::Shared(dirs) => within(dirs, path)?.read_link().ok(),
        }
    }

    /// The start of a regular file.
    pub fn read_start(&self, path: &Path) -> Option<String> {
        let file = self.open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?;
        let mut text = String::new();
        file.metadata()
            .ok()?
            .is_file()
            .then(|| file.take(4096).read_to_string(&mut text))?
            .ok()?;
        Some(text)
    }
}
