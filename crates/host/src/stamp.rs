//! Names a cached answer after everything that it depends on, so that a change simply misses the cache.

use std::{
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use sha2::{Digest, Sha256};

pub struct Stamp(Sha256);

impl Stamp {
    /// Another release may answer differently.
    pub fn new() -> Self {
        Self(Sha256::new_with_prefix(env!("CARGO_PKG_VERSION")))
    }

    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.update(bytes.as_ref().len().to_le_bytes());
        self.0.update(bytes);
    }

    /// Takes in a file's identity and time of change without reading it.
    pub fn file(&mut self, path: &Path) {
        if let Ok(found) = path.metadata() {
            self.bytes(path.as_os_str().as_bytes());
            [
                found.ino(),
                found.size(),
                found.ctime() as u64,
                found.ctime_nsec() as u64,
            ]
            .iter()
            .for_each(|n| self.0.update(n.to_le_bytes()));
        }
    }

    pub fn finish(self) -> String {
        hex::encode(&self.0.finalize()[..8])
    }
}
