//! Reads a goal or a message from a file or from stdin.

use std::io::Read;

use crate::error::{MissionCommandError, Result};

/// More than any text may have, so that one which is too long is refused rather than cut.
const MAX_READ: u64 = 1 << 20;
const BYTE_ORDER_MARK: char = '\u{feff}';

pub fn read_text(from: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    from.take(MAX_READ).read_to_end(&mut bytes)?;
    let text = String::from_utf8(bytes).map_err(|_| MissionCommandError::NotUtf8)?;
    Ok(text.trim_start_matches(BYTE_ORDER_MARK).to_owned())
}
