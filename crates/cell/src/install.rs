//! Fills a cell's volumes on a Docker engine. It runs on the host's network, in order to see the host's addresses.

use std::{io, os::unix::fs::PermissionsExt, path::Path};

use fs_err as fs;
use orion_engine::{ADDRESSES_FILE, BUNDLE, BUNDLE_VOLUME, Files, InstallRequest, SECRETS};

use crate::own_addresses;

pub fn main() -> io::Result<()> {
    let InstallRequest {
        mut secrets,
        config,
        mut addresses,
    } = serde_json::from_reader(io::stdin().lock())?;
    addresses.extend(own_addresses()?);
    secrets.insert(ADDRESSES_FILE.to_owned(), serde_json::to_string(&addresses)?);
    let (kit, private) = (Path::new(BUNDLE_VOLUME), Path::new(SECRETS));
    for entry in fs::read_dir(kit)?.chain(fs::read_dir(private)?) {
        let path = entry?.path();
        if path.is_dir() {
            fs::remove_dir_all(path)
        } else {
            fs::remove_file(path)
        }?;
    }
    copy(Path::new(BUNDLE), kit)?;
    put(&kit.join("config"), &config, 0o444)?;
    put(private, &secrets, 0o400)?;
    // The containers start again by themselves after a power cut, and need these whole.
    [kit, private].into_iter().try_for_each(sync)
}

fn sync(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync(&entry?.path()))?;
    }
    fs::File::open(path)?.sync_all()
}

pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name()))))
}

fn put(dir: &Path, files: &Files, mode: u32) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    files.iter().try_for_each(|(name, text)| {
        fs::write(dir.join(name), text)?;
        fs::set_permissions(dir.join(name), PermissionsExt::from_mode(mode))
    })
}
