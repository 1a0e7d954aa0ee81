//! Versioned JSON files, which are replaced whole.

use std::{io, path::Path};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    error::{Error, Result},
    files::{optional, write_durably},
};

/// Waits for the disk, so that a power cut cannot leave the file empty.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    Ok(write_durably(path, &to_json(value)?)?)
}

pub fn to_json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut json = serde_json::to_vec_pretty(value)?;
    json.push(b'\n');
    Ok(json)
}

/// None if the file does not exist. A `version` above `supported` is refused rather than misread.
pub fn read_json<T: DeserializeOwned>(path: &Path, supported: u64) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }

    let Some(bytes) = optional(fs_err::read(path))? else {
        return Ok(None);
    };
    let damaged = |cause| Error::Damaged {
        path: path.to_owned(),
        cause,
    };
    let version = match serde_json::from_slice::<Versioned>(&bytes) {
        Ok(versioned) => versioned.version,
        // A later release's file must not pass for a damaged one of ours, which would be rebuilt.
        Err(cause) => leading_version(&bytes).ok_or_else(|| damaged(cause))?,
    };
    if version > supported {
        return Err(Error::Newer {
            path: path.to_owned(),
            found: version,
        });
    }
    serde_json::from_slice(&bytes).map(Some).map_err(damaged)
}

/// Like [`read_json`], for a file that can be rebuilt: a damaged one counts as missing.
pub fn read_json_if_intact<T: DeserializeOwned>(path: &Path, supported: u64) -> Result<Option<T>> {
    match read_json(path, supported) {
        Err(Error::Damaged { .. }) => Ok(None),
        other => other,
    }
}

/// The version at the start of a file that has been cut short.
fn leading_version(bytes: &[u8]) -> Option<u64> {
    let text = String::from_utf8_lossy(bytes);
    let fields = text.strip_prefix('{')?.trim_start();
    let value = fields.strip_prefix("\"version\":")?;
    value.split(',').next()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(content: &str) -> Result<Option<serde_json::Value>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), content).unwrap();
        read_json_if_intact(file.path(), 1)
    }

    #[test]
    fn a_file_that_was_cut_short_counts_as_missing() {
        assert!(matches!(read("{\n  \"version\": 1,\n  \"ke"), Ok(None)));
    }

    #[test]
    fn a_later_version_is_refused_even_if_cut_short() {
        let result = read("{\n  \"version\": 2,\n  \"ke");

        assert!(matches!(result, Err(Error::Newer { found: 2, .. })), "{result:?}");
    }
}
