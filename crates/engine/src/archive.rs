//! A tar archive in memory. The same content always gives the same bytes, so that its hash can name an image.

use std::io;

use tar::{Builder, EntryType, Header};

const ROOT: u64 = 0;
/// Two empty blocks mark the end of an archive.
const END_MARKER_LENGTH: usize = 1024;

pub struct Archive(Builder<Vec<u8>>);

impl Default for Archive {
    fn default() -> Self {
        Self(Builder::new(Vec::new()))
    }
}

impl Archive {
    /// Continues an archive that [`Self::finish`] returned.
    pub(crate) fn reopen(finished: &[u8]) -> Self {
        let entries = &finished[..finished.len() - END_MARKER_LENGTH];
        Self(Builder::new(entries.to_vec()))
    }

    /// Adds an executable file of root's.
    pub fn file(&mut self, path: &str, content: impl AsRef<[u8]>) -> io::Result<()> {
        let content = content.as_ref();
        let mut header = empty_header(EntryType::Regular, 0o755, ROOT);
        header.set_size(content.len() as u64);
        self.0.append_data(&mut header, relative(path), content)
    }

    pub fn directory(&mut self, path: &str, mode: u32, owner: u64) -> io::Result<()> {
        let mut header = empty_header(EntryType::Directory, mode, owner);
        self.0.append_data(&mut header, relative(path), io::empty())
    }

    pub fn link(&mut self, path: &str, target: &str) -> io::Result<()> {
        let mut header = empty_header(EntryType::Symlink, 0o777, ROOT);
        self.0.append_link(&mut header, relative(path), target)
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        self.0.into_inner()
    }
}

fn empty_header(kind: EntryType, mode: u32, owner: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(owner);
    header.set_gid(owner);
    header.set_mtime(0);
    header.set_size(0);
    header
}

fn relative(path: &str) -> &str {
    path.trim_start_matches('/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reopened_archive_equals_one_written_at_once() {
        let mut at_once = Archive::default();
        at_once.file("first", "1").unwrap();
        at_once.file("second", "2").unwrap();
        let mut first_part = Archive::default();
        first_part.file("first", "1").unwrap();

        let mut reopened = Archive::reopen(&first_part.finish().unwrap());
        reopened.file("second", "2").unwrap();

        assert_eq!(reopened.finish().unwrap(), at_once.finish().unwrap());
    }
}
