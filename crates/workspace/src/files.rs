//! Versioned JSON files that are replaced whole, and locks on directories.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

use fs_err as fs;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

/// A reader sees the old content or the new, never a part.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, content, false)
}

fn replace(path: &Path, content: &[u8], durable: bool) -> io::Result<()> {
    let mut draft = tempfile::Builder::new()
        .prefix(".draft-")
        .tempfile_in(path.parent().unwrap_or(path))?;
    draft.write_all(content)?;
    if durable {
        draft.as_file().sync_data()?;
    }
    fs::rename(draft.into_temp_path().keep()?, path)
}

/// Waits for the disk, so that a power cut cannot leave the file empty.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    Ok(replace(path, &json(value)?, true)?)
}

pub fn json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok([serde_json::to_vec_pretty(value)?, b"\n".into()].concat())
}

/// None if the file does not exist. A `version` above `supported` is refused rather than misread.
pub fn read_json<T: DeserializeOwned>(path: &Path, supported: u64) -> Result<Option<T>> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u64,
    }
    let Some(bytes) = optional(fs::read(path))? else {
        return Ok(None);
    };
    let damaged = |error: serde_json::Error| Error::Damaged {
        path: path.to_owned(),
        cause: error.to_string(),
    };
    match serde_json::from_slice::<Versioned>(&bytes).map_err(damaged)?.version {
        found if found > supported => Err(Error::Newer {
            path: path.to_owned(),
            found,
        }),
        _ => serde_json::from_slice(&bytes).map(Some).map_err(damaged),
    }
}

/// Turns "not found" into None.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn write_new(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, content)
}

/// Waits for an exclusive lock on a directory, held until the result is dropped.
pub fn take_turn(dir: &Path) -> io::Result<File> {
    let file = fs::File::open(dir)?.into_file();
    file.lock()?;
    Ok(file)
}
