//! What links a log's lines to each other.

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

/// One line of a log.
pub trait Record: Serialize + DeserializeOwned {
    /// The version that this release writes, and the latest that it can replay.
    const VERSION: u32;
    /// No writer makes a longer line, so a reader skips the rest of one instead of holding it in memory.
    const MAX_LINE: usize;

    fn link(&self) -> Link<'_>;

    /// A reader treats a record for which this is false as a damaged line.
    fn is_well_formed(&self) -> bool {
        true
    }
}

/// What a record says of its own place in the log.
pub struct Link<'a> {
    pub version: u32,
    pub seq: u64,
    pub prev: Option<&'a str>,
}

/// The place at which a new record will be written.
pub struct Position {
    pub at: Timestamp,
    pub seq: u64,
    pub prev: Option<String>,
}

/// The end of a log, as far as it has been read or written.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tip {
    pub records: u64,
    /// The hash of the last line.
    pub hash: Option<String>,
    /// In bytes, up to and including the last line's newline.
    pub length: u64,
}

/// Why a line does not continue a log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Break {
    #[error("is damaged")]
    Unreadable,
    #[error("is from a later release of Orion. Use that release")]
    LaterRelease,
    #[error("does not follow from the line before it")]
    Unlinked,
}

impl Tip {
    /// Checks that `record` can be the next line.
    pub fn check_next<R: Record>(&self, record: &R) -> Result<(), Break> {
        let link = record.link();
        if link.version > R::VERSION {
            return Err(Break::LaterRelease);
        }
        if link.seq != self.records || link.prev != self.hash.as_deref() {
            return Err(Break::Unlinked);
        }
        Ok(())
    }

    /// Moves past a line, which is given without its newline.
    pub fn advance(&mut self, line: &[u8]) {
        self.records += 1;
        self.hash = Some(hash(line));
        self.length += line.len() as u64 + 1;
    }
}

/// SHA-256, in hexadecimal.
pub fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
