//! Turns a file's bytes into text, whichever editor saved it.

const BYTE_ORDER_MARK: char = '\u{feff}';

pub struct NotText {
    pub line: usize,
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and turns every kind of line end into `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => decode_utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => decode_utf16(rest, u16::from_be_bytes)?,
        _ => decode_utf8(bytes)?,
    };
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn decode_utf8(bytes: &[u8]) -> Result<String, NotText> {
    match str::from_utf8(bytes) {
        Ok(text) => Ok(text.to_owned()),
        Err(error) => Err(NotText {
            line: line_at(bytes, error.valid_up_to()),
        }),
    }
}

/// Broken UTF-16 is reported at the first line.
fn decode_utf16(bytes: &[u8], read_unit: fn([u8; 2]) -> u16) -> Result<String, NotText> {
    let (pairs, odd_byte) = bytes.as_chunks();
    if !odd_byte.is_empty() {
        return Err(NotText { line: 1 });
    }
    let units: Vec<u16> = pairs.iter().copied().map(read_unit).collect();
    String::from_utf16(&units).map_err(|_| NotText { line: 1 })
}

/// The number of the line that has the byte at `offset`, counted from 1.
pub fn line_at(bytes: &[u8], offset: usize) -> usize {
    let line_breaks_before = bytes.iter().take(offset).filter(|byte| **byte == b'\n').count();
    line_breaks_before + 1
}
