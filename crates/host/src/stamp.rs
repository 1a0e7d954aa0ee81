//! Names a cache entry after everything that it depends on, so that a change simply misses the cache.

use std::{
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use sha2::{Digest, Sha256};

/// How many bytes of the hash go into a name.
const NAME_BYTES: usize = 8;

pub struct Stamp(Sha256);

impl Stamp {
    /// Starts with Orion's version, because another release may make a different entry from the same sources.
    pub fn new() -> Self {
        Self(Sha256::new_with_prefix(env!("CARGO_PKG_VERSION")))
    }

    pub fn add_bytes(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        // The length keeps "ab" then "c" apart from "a" then "bc".
        self.0.update(bytes.len().to_le_bytes());
        self.0.update(bytes);
    }

    /// Adds a file's identity and time of change without reading it. A missing file adds nothing.
    pub fn add_file(&mut self, path: &Path) {
        let Ok(metadata) = path.metadata() else {
            return;
        };
        self.add_bytes(path.as_os_str().as_bytes());
        self.0.update(metadata.ino().to_le_bytes());
        self.0.update(metadata.size().to_le_bytes());
        self.0.update(metadata.ctime().to_le_bytes());
        self.0.update(metadata.ctime_nsec().to_le_bytes());
    }

    pub fn finish(self) -> String {
        hex::encode(&self.0.finalize()[..NAME_BYTES])
    }
}
