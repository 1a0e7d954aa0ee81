//! The line in which detached runs wait, first come first served, with no daemon.
//!
//! Each run holds a lock on a file numbered in the order of joining. It may work once few enough earlier files are locked.

use std::{
    fs::{File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use fs_err as fs;

pub struct Place {
    path: PathBuf,
    _held: File,
}

impl Place {
    pub fn join(orion_home: &Path, run: &str) -> io::Result<Self> {
        let dir = orion_home.join("queue");
        fs::create_dir_all(&dir)?;
        // One joins at a time, so that names are in order and none is seen before it is locked.
        let turn = File::open(&dir)?;
        turn.lock()?;
        let last = fs::read_dir(&dir)?
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.split('-').next()?.parse::<u64>().ok())
            .max();
        let path = dir.join(format!("{:020}-{run}", last.unwrap_or(0) + 1));
        let held = fs::File::create(&path)?.into_file();
        held.lock()?;
        Ok(Self { path, _held: held })
    }

    /// How many runs are before this one, working or waiting.
    pub fn ahead(&self) -> io::Result<u64> {
        let earlier = fs::read_dir(self.path.parent().unwrap_or(&self.path))?
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| *path < self.path);
        let is_live = |path: &PathBuf| match File::open(path).map(|file| file.try_lock_shared()) {
            Ok(Err(TryLockError::WouldBlock)) => true,
            _ => std::fs::remove_file(path).is_err() && path.exists(),
        };
        Ok(earlier.filter(is_live).count() as u64)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
