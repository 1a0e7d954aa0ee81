//! A mission as one archive, and the check of such an archive with no engine and no network.

mod tarball;
mod verify;

pub use tarball::{Contents, Unpacked, export};
pub use verify::verify;
