//! Writes a directory as tar entries while it may be changing. Links are stored, never followed.

use std::{
    io::{self, Read, Write},
    path::Path,
};

use rustix::fs::{Mode, OFlags};

pub fn main(dir: &Path, name: &Path) -> io::Result<()> {
    let mut archive = tar::Builder::new(io::BufWriter::new(io::stdout().lock()));
    let mut pending = vec![(dir.to_owned(), name.to_owned())];
    while let Some((path, name)) = pending.pop() {
        match add(&mut archive, &path, &name) {
            Ok(children) => pending.extend(
                children
                    .into_iter()
                    .rev()
                    .map(|child| (path.join(&child), name.join(&child))),
            ),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(io::Error::new(error.kind(), format!("{}: {error}", path.display()))),
        }
    }
    archive.into_inner()?.flush()
}

/// Returns the names in a directory. Sockets and pipes are left out.
fn add(archive: &mut tar::Builder<impl Write>, path: &Path, name: &Path) -> io::Result<Vec<std::ffi::OsString>> {
    let (found, mut header) = (path.symlink_metadata()?, tar::Header::new_gnu());
    header.set_metadata(&found);
    header.set_mode(header.mode()? & 0o777);
    if found.is_dir() {
        let mut children = std::fs::read_dir(path)?
            .map(|entry| Ok(entry?.file_name()))
            .collect::<io::Result<Vec<_>>>()?;
        children.sort();
        return archive.append_data(&mut header, name, io::empty()).map(|()| children);
    }
    if found.is_symlink() {
        archive.append_link(&mut header, name, path.read_link()?)?;
    } else if found.is_file() {
        let file = std::fs::File::from(rustix::fs::open(
            path,
            OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK,
            Mode::empty(),
        )?);
        // The header has promised a length.
        archive.append_data(&mut header, name, file.chain(io::repeat(0)).take(found.len()))?;
    }
    Ok(Vec::new())
}
