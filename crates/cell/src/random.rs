//! Random tokens and names.

use std::io;

use crate::error::Error;

/// Text that nobody can guess: this many random bytes, each as two hexadecimal digits.
pub fn random_hex(byte_count: usize) -> io::Result<String> {
    let mut bytes = vec![0; byte_count];
    getrandom::fill(&mut bytes).map_err(Error::Randomness)?;
    Ok(hex::encode(bytes))
}
