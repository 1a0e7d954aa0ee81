//! A cell that lasts for one command, and the sweep of those that a `kill -9` left.

use std::{
    io::{Read, Write},
    path::Path,
};

use fs_err as fs;
use jiff::{SignedDuration, Timestamp};
use orion_engine::{CellId, Engine, Kind, Result, interrupt};

/// No preflight takes this long, so one that another machine began by then is dead.
const ABANDONED: SignedDuration = SignedDuration::from_hours(6);

/// Gives `work` the id of a new cell, and destroys the cell whatever happens.
///
/// `dir` has a file for each such cell, which names its engine and is locked while its command lives.
pub fn with<T>(
    engine: &dyn Engine,
    dir: &Path,
    talk: &dyn Fn(&str),
    work: impl FnOnce(&CellId) -> Result<T>,
) -> Result<T> {
    fs::create_dir_all(dir)?;
    let id = CellId {
        kind: Kind::Preflight,
        name: crate::random(6)?.parse().map_err(std::io::Error::other)?,
    };
    let mut mark = tempfile::Builder::new().prefix(".draft-").tempfile_in(dir)?;
    mark.as_file().lock()?;
    mark.write_all(engine.target().to_string().as_bytes())?;
    let path = dir.join(id.name.to_string());
    let _held = mark.persist(&path).map_err(|error| error.error)?;

    let outcome = sweep(engine, dir, talk).and_then(|()| work(&id));
    let removed = interrupt::shielded(|| engine.destroy(&id)).and_then(|()| Ok(fs::remove_file(path)?));
    if let (Err(_), Err(error)) = (&outcome, &removed) {
        talk(&format!(
            "warning: the next preflight will remove what this one could not: {error}"
        ));
    }
    outcome.and_then(|outcome| removed.map(|()| outcome))
}

fn sweep(engine: &dyn Engine, dir: &Path, talk: &dyn Fn(&str)) -> Result<()> {
    for entry in fs::read_dir(dir)? {
        let (entry, mut target) = (entry?, String::new());
        let (Some(Ok(name)), Ok(mut mark)) = (
            entry.file_name().to_str().map(str::parse),
            std::fs::File::open(entry.path()),
        ) else {
            continue;
        };
        // Another sweep may have finished with it since it was opened.
        let is_dead = mark.try_lock().is_ok() && entry.path().exists();
        if is_dead && mark.read_to_string(&mut target).is_ok() && target == engine.target().to_string() {
            talk("removing what an interrupted preflight left");
            engine.destroy(&CellId {
                kind: Kind::Preflight,
                name,
            })?;
            fs::remove_file(entry.path())?;
        }
    }
    let old = engine
        .cells(Kind::Preflight)?
        .into_iter()
        .filter(|found| Timestamp::now().duration_since(found.made) > ABANDONED);
    old.into_iter().try_for_each(|found| engine.destroy(&found.id))
}
