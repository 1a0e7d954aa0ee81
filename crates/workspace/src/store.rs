//! A private git store: a whole git directory that borrows the clone's objects.
//!
//! The host writes one once, before any run. After that it only ever calls `lstat` there.

use std::{
    io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use fs_err as fs;
use sha2::{Digest, Sha256};

use crate::{
    Oid, Result, Ticket,
    files::{optional, write_new},
    git::config_section,
    index, lfs,
    source::Settings,
};

/// Beyond this many loose refs a store always counts as changed.
const MAX_STAMPED: usize = 10_000;

/// Writes the least that git accepts as a repository, with the clone's objects behind it.
pub fn skeleton(dir: &Path, ticket: &Ticket, head: &str, commit: &Oid, config: &str) -> Result<()> {
    let format = if commit.as_str().len() == 64 {
        config_section("extensions", &[("objectFormat", "sha256")])
    } else {
        String::new()
    };
    let version = config_section(
        "core",
        &[("repositoryFormatVersion", if format.is_empty() { "0" } else { "1" })],
    );
    write_new(&dir.join("config"), [&version, &format, config].concat())?;
    write_new(&dir.join("HEAD"), format!("{head}\n"))?;
    write_new(
        &dir.join("objects/info/alternates"),
        format!("{}/objects\n", ticket.places().objects()),
    )?;
    for empty in ["refs/heads", "refs/tags", "objects/pack", "hooks", "info"] {
        fs::create_dir_all(dir.join(empty))?;
    }
    optional(fs::copy(ticket.project.git_dir().join("shallow"), dir.join("shallow")))?;
    Ok(())
}

/// A store for a working tree, which leaves `secrets` out of it.
pub fn create(
    dir: &Path,
    ticket: &Ticket,
    head: &str,
    commit: &Oid,
    settings: &Settings,
    secrets: &[PathBuf],
    more: &str,
) -> Result<()> {
    let core: Vec<(&str, &str)> = settings
        .core
        .iter()
        .map(|(key, value)| (key.as_str(), value.as_str()))
        .collect();
    let config = [
        config_section("core", &[("bare", "false"), ("logAllRefUpdates", "true")]),
        config_section("core", &core),
        settings.identity(),
        // Submodules fetch from a repository inside the sandbox.
        config_section("protocol.file", &[("allow", "always")]),
        config_section("push", &[("default", "current")]),
        // A detached `gc` would be killed with the sandbox, halfway.
        config_section("gc", &[("autoDetach", "false")]),
        config_section("maintenance", &[("autoDetach", "false")]),
        index::sparse_settings(secrets),
        settings.promisor_section(),
        if settings.has_lfs {
            config_section("filter.lfs", &lfs::FILTER)
        } else {
            String::new()
        },
        more.to_owned(),
    ];
    skeleton(dir, ticket, head, commit, &config.concat())?;
    Ok(write_new(
        &dir.join("info/sparse-checkout"),
        index::sparse_patterns(secrets),
    )?)
}

/// What `lstat` shows of a store's refs.
pub struct Look {
    /// The same for as long as no ref has changed. A run cannot forge it, because it cannot set a file's ctime.
    pub stamp: String,
    /// A killed git has left lock files.
    pub has_locks: bool,
}

pub fn look(store: &Path, modules: &[String]) -> io::Result<Look> {
    let mut waiting: Vec<PathBuf> = ["HEAD", "packed-refs", "reftable", "refs", "logs"]
        .iter()
        .map(|name| store.join(name))
        .collect();
    waiting.extend(
        modules
            .iter()
            .flat_map(|module| ["HEAD", "logs/HEAD"].map(|name| store.join(module).join(name))),
    );
    let mut has_locks = ["index.lock", "HEAD.lock", "config.lock", "packed-refs.lock"]
        .iter()
        .any(|name| store.join(name).symlink_metadata().is_ok());
    let (mut hasher, mut seen) = (Sha256::new(), 0);
    while let Some(path) = waiting.pop() {
        let found = optional(path.symlink_metadata());
        let entries = found
            .as_ref()
            .ok()
            .and_then(Option::as_ref)
            .filter(|found| found.is_dir())
            .map(|_| path.read_dir());
        seen += 1;
        match (found, entries) {
            (Ok(None), _) => {}
            (Ok(Some(found)), None) => {
                has_locks |= path.extension().is_some_and(|extension| extension == "lock");
                hasher.update(path.strip_prefix(store).unwrap_or(&path).as_os_str().as_bytes());
                hasher.update(format!(
                    " {} {} {} {}\n",
                    found.ino(),
                    found.size(),
                    found.ctime(),
                    found.ctime_nsec()
                ));
            }
            (_, Some(Ok(entries))) if seen < MAX_STAMPED => {
                let mut entries: Vec<PathBuf> = entries.take(MAX_STAMPED).flatten().map(|entry| entry.path()).collect();
                entries.sort();
                waiting.extend(entries);
            }
            _ => {
                return Ok(Look {
                    stamp: format!("unknown {}", jiff::Timestamp::now()),
                    has_locks,
                });
            }
        }
    }
    Ok(Look {
        stamp: hex::encode(&hasher.finalize()[..12]),
        has_locks,
    })
}
