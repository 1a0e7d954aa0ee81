//! A mission's files on the gateway's volume: the record, whose lines are chained by hashes, and blobs.

use std::{
    io::{self, BufRead, Write},
    path::{Path, PathBuf},
};

use fs_err as fs;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::record::{Blob, Entry, Record, VERSION};

pub fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[derive(Debug, Clone)]
pub struct Store(pub PathBuf);

/// Where a reading of the record ended.
#[derive(Debug, Default)]
pub struct Tip {
    pub records: u64,
    pub hash: Option<String>,
    length: u64,
}

/// The record's one writer. It holds a lock on the file.
pub struct Writer {
    file: fs::File,
    pub tip: Tip,
    failed: bool,
}

impl Store {
    pub fn record(&self) -> PathBuf {
        self.0.join("record.jsonl")
    }

    /// The gateway's journal of connections, with a run for each life of its process.
    pub fn journal(&self) -> orion_journal::Files {
        orion_journal::Files::new(&self.0.join("journal"))
    }

    fn blob(&self, sha256: &str) -> io::Result<PathBuf> {
        let is_hash = sha256.len() == 64 && sha256.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash
            .then(|| self.0.join("blobs").join(sha256))
            .ok_or(io::Error::other(
                "the record names a file by something other than a hash",
            ))
    }

    /// Returns once the disk has it.
    pub fn put(&self, content: &[u8]) -> io::Result<Blob> {
        let blob = Blob {
            sha256: hash(content),
            size: content.len() as u64,
        };
        let (path, dir) = (self.blob(&blob.sha256)?, self.0.join("blobs"));
        if !path.exists() {
            fs::create_dir_all(&dir)?;
            let mut draft = tempfile::Builder::new().prefix(".draft-").tempfile_in(&dir)?;
            draft.write_all(content).and_then(|()| draft.as_file().sync_data())?;
            draft.persist(&path)?;
            sync(&dir)?;
        }
        Ok(blob)
    }

    pub fn get(&self, blob: &Blob) -> io::Result<Vec<u8>> {
        let content = fs::read(self.blob(&blob.sha256)?)?;
        (hash(&content) == blob.sha256)
            .then_some(content)
            .ok_or_else(|| io::Error::other(format!("the file {} does not match its hash", blob.sha256)))
    }

    /// Shows each whole line to `each`, after checking that it follows from the one before.
    pub fn replay(&self, mut each: impl FnMut(&Record) -> io::Result<()>) -> io::Result<Tip> {
        let (mut reader, mut tip, mut line) = (
            io::BufReader::new(fs::File::open(self.record())?),
            Tip::default(),
            Vec::new(),
        );
        while reader.read_until(b'\n', &mut line)? > 0 && line.pop() == Some(b'\n') {
            let damaged =
                |why: &str| io::Error::other(format!("line {} of the mission's record {why}", tip.records + 1));
            let record: Record = serde_json::from_slice(&line).map_err(|_| damaged("is damaged"))?;
            if record.v > VERSION {
                return Err(damaged("is from a later release of Orion. Use that release"));
            }
            if record.seq != tip.records || record.prev != tip.hash {
                return Err(damaged("does not follow from the line before it"));
            }
            each(&record)?;
            tip = Tip {
                records: tip.records + 1,
                hash: Some(hash(&line)),
                length: tip.length + line.len() as u64 + 1,
            };
            line.clear();
        }
        Ok(tip)
    }

    /// None while another process writes. A line that a crash tore was never acknowledged, and is dropped.
    pub fn open(&self, each: impl FnMut(&Record) -> io::Result<()>) -> io::Result<Option<Writer>> {
        let file = fs::OpenOptions::new().append(true).create(true).open(self.record())?;
        match file.file().try_lock() {
            Err(std::fs::TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        let tip = self.replay(each)?;
        file.set_len(tip.length).and_then(|()| sync(&self.0))?;
        Ok(Some(Writer {
            file,
            tip,
            failed: false,
        }))
    }
}

fn sync(dir: &Path) -> io::Result<()> {
    fs::File::open(dir)?.sync_all()
}

impl Writer {
    /// Returns once the disk has it, unless it is only a claim. After one failure, every later call fails.
    pub fn append(&mut self, entry: Entry) -> io::Result<Record> {
        self.check()?;
        let now = Timestamp::now();
        let at = Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now);
        let record = Record {
            v: VERSION,
            seq: self.tip.records,
            at,
            prev: self.tip.hash.clone(),
            entry,
        };
        let line = serde_json::to_vec(&record)?;
        self.failed = true;
        self.file.write_all(&[&line[..], b"\n"].concat())?;
        if !matches!(record.entry, Entry::Claim { .. }) {
            self.file.sync_data()?;
        }
        self.failed = false;
        self.tip = Tip {
            records: record.seq + 1,
            hash: Some(hash(&line)),
            length: self.tip.length + line.len() as u64 + 1,
        };
        Ok(record)
    }

    pub fn check(&self) -> io::Result<()> {
        if self.failed {
            Err(io::Error::other(
                "the mission's record cannot be written. Free some space on the engine",
            ))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_line_is_dropped_and_an_edited_one_is_found() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store(dir.path().to_owned());
        let say = |text: &str| {
            store
                .open(|_| Ok(()))
                .unwrap()
                .unwrap()
                .append(Entry::Message { text: text.to_owned() })
                .unwrap()
                .seq
        };
        assert_eq!(say("one"), 0);
        fs::OpenOptions::new()
            .append(true)
            .open(store.record())
            .unwrap()
            .write_all(b"{\"v\":1,")
            .unwrap();
        assert_eq!(say("two"), 1);
        let held = store.open(|_| Ok(())).unwrap();
        assert!(held.is_some() && store.open(|_| Ok(())).unwrap().is_none());
        fs::write(
            store.record(),
            fs::read_to_string(store.record()).unwrap().replace("one", "uno"),
        )
        .unwrap();
        assert!(store.replay(|_| Ok(())).unwrap_err().to_string().contains("line 2"));
    }
}
