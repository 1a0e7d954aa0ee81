//! What the operator's machine remembers of the missions that it started: where they are, and how to start them again.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
};

use fs_err as fs;
use orion_engine::{Error, Result};
use orion_host::Operator;
use orion_policy::target::{ImageName, Name, Target};
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Known {
    pub version: u32,
    pub name: Name,
    pub host: Target,
    pub agent_dir: PathBuf,
    pub image: Option<ImageName>,
    pub base_image: Option<ImageName>,
    pub linux_binary: Option<PathBuf>,
}

fn directory(operator: &Operator) -> PathBuf {
    operator.orion_home.join("missions")
}

fn file(operator: &Operator, name: &Name, host: &Target) -> PathBuf {
    directory(operator).join(format!(
        "{name}.{}.json",
        &crate::store::hash(host.to_string().as_bytes())[..8]
    ))
}

/// An entry that cannot be read is passed over: the mission itself is on its engine.
pub fn all(operator: &Operator) -> Vec<Known> {
    let files = fs::read_dir(directory(operator)).into_iter().flatten().flatten();
    files
        .filter_map(|entry| serde_json::from_slice(&fs::read(entry.path()).ok()?).ok())
        .collect()
}

pub fn find(operator: &Operator, name: &Name, host: &Target) -> Option<Known> {
    all(operator)
        .into_iter()
        .find(|known| known.name == *name && known.host == *host)
}

pub fn remember(operator: &Operator, known: &Known) -> io::Result<()> {
    let mut draft = tempfile::Builder::new()
        .prefix(".draft-")
        .tempfile_in(directory(operator))?;
    draft.write_all(&serde_json::to_vec_pretty(known)?)?;
    Ok(draft.persist(file(operator, &known.name, &known.host)).map(drop)?)
}

pub fn forget(operator: &Operator, name: &Name, host: &Target) -> io::Result<()> {
    fs::remove_file(file(operator, name, host)).or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            Ok(())
        } else {
            Err(error)
        }
    })
}

/// Keeps two commands of this machine from starting or removing one mission at once.
pub fn take_turn(operator: &Operator, name: &Name) -> Result<File> {
    let dir = directory(operator).join("locks");
    fs::create_dir_all(&dir)?;
    let lock = fs::File::create(dir.join(name.to_string()))?.into_file();
    lock.try_lock().map_err(|_| {
        Error::Refused(format!(
            "another command is starting or stopping {name}. Wait for it to end"
        ))
    })?;
    Ok(lock)
}
