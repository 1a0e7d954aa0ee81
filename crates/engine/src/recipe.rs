//! What an image is made from. Its tag is a hash of that, so it is rebuilt only when something changes.

use std::{collections::BTreeMap, io};

use sha2::{Digest, Sha256};

/// Text files by name.
pub type Files = BTreeMap<String, String>;

pub struct Recipe {
    /// The image's name, without a tag.
    pub name: &'static str,
    pub steps: Steps,
    /// A tar archive: the build's context, or the whole image.
    pub archive: Vec<u8>,
}

pub enum Steps {
    /// The archive is the image, with these Dockerfile instructions applied. Nothing is pulled or run.
    Import(Vec<String>),
    /// A Dockerfile, less its `FROM` line.
    Build { base: String, instructions: String },
}

impl Recipe {
    pub fn build(name: &'static str, base: &str, instructions: String, context: Archive) -> io::Result<Self> {
        Ok(Self {
            name,
            steps: Steps::Build {
                base: base.to_owned(),
                instructions,
            },
            archive: context.finish()?,
        })
    }

    /// `base` identifies the content of the image that it is built on.
    pub(crate) fn tag(&self, base: &str) -> String {
        let steps = match &self.steps {
            Steps::Import(changes) => changes.join("\n"),
            Steps::Build { instructions, .. } => instructions.clone(),
        };
        let hash = Sha256::new()
            .chain_update(base)
            .chain_update(steps)
            .chain_update(&self.archive)
            .finalize();
        format!("{}:{}", self.name, hex::encode(&hash[..8]))
    }
}

/// A tar archive in memory, the same for the same content.
pub struct Archive(tar::Builder<Vec<u8>>);

impl Default for Archive {
    fn default() -> Self {
        Self(tar::Builder::new(Vec::new()))
    }
}

fn header(kind: tar::EntryType, mode: u32, owner: u64, size: usize) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(owner);
    header.set_gid(owner);
    header.set_mtime(0);
    header.set_size(size as u64);
    header
}

impl Archive {
    fn add(&mut self, path: &str, kind: tar::EntryType, mode: u32, owner: u64, content: &[u8]) -> io::Result<()> {
        self.0.append_data(
            &mut header(kind, mode, owner, content.len()),
            path.trim_start_matches('/'),
            content,
        )
    }

    pub fn file(&mut self, path: &str, content: impl AsRef<[u8]>) -> io::Result<()> {
        self.add(path, tar::EntryType::Regular, 0o755, 0, content.as_ref())
    }

    pub fn directory(&mut self, path: &str, mode: u32, owner: u64) -> io::Result<()> {
        self.add(path, tar::EntryType::Directory, mode, owner, &[])
    }

    pub fn link(&mut self, path: &str, target: &str) -> io::Result<()> {
        let mut header = header(tar::EntryType::Symlink, 0o777, 0, 0);
        self.0.append_link(&mut header, path.trim_start_matches('/'), target)
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        self.0.into_inner()
    }
}
