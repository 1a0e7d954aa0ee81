//! Reaches a socket whose path does not fit in a socket address, which holds about 100 bytes.

use std::{
    io,
    os::unix::{fs::symlink, net::SocketAddr},
    path::Path,
};

/// Calls `bind_or_connect` with `path`, or with a short path that leads to the same place.
pub fn with_short_path<T>(path: &Path, bind_or_connect: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let fits = SocketAddr::from_pathname(path).is_ok();
    let (false, Some(dir), Some(name)) = (fits, path.parent(), path.file_name()) else {
        return bind_or_connect(path);
    };

    // Not in TMPDIR, which can be long too. Only this user can write the scratch directory, and so replace the link.
    let scratch = tempfile::Builder::new().prefix("orion-").tempdir_in("/tmp")?;
    let link = scratch.path().join("dir");
    symlink(dir, &link)?;
    bind_or_connect(&link.join(name))
}
