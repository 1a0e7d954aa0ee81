//! The least that git accepts as a repository, with the clone's objects behind it.

use std::{
    io,
    path::{Path, PathBuf},
};

use fs_err as fs;

use crate::{
    files::{optional, read_or_empty, write_new},
    git::{config, oid::Oid},
    ticket::Ticket,
};

const EMPTY_DIRECTORIES: [&str; 5] = ["refs/heads", "refs/tags", "objects/pack", "hooks", "info"];

pub struct Skeleton {
    config: String,
    head: String,
    alternates: String,
    /// The clone's list of the commits whose parents it lacks, which exists only if it is shallow.
    shallow_file: PathBuf,
}

impl Skeleton {
    /// `head` is `ref: NAME` or a commit. `commit` is any of the repository's, and tells which hash it uses.
    pub fn new(ticket: &Ticket, head: &str, commit: &Oid, settings: &str) -> Self {
        let format = if commit.is_sha256() {
            config::section("core", &[("repositoryFormatVersion", "1")]) + &config::sha256_section()
        } else {
            config::section("core", &[("repositoryFormatVersion", "0")])
        };
        Self {
            config: format + settings,
            head: format!("{head}\n"),
            alternates: format!("{}\n", ticket.borrowed_objects()),
            shallow_file: ticket.project.git_dir().join("shallow"),
        }
    }

    pub fn write(&self, dir: &Path) -> io::Result<()> {
        for (name, content) in self.files() {
            write_new(&dir.join(name), content)?;
        }
        for name in EMPTY_DIRECTORIES {
            fs::create_dir_all(dir.join(name))?;
        }
        optional(fs::copy(&self.shallow_file, dir.join("shallow")))?;
        Ok(())
    }

    /// Whether `dir` has these files. Never ask this of a directory that a run could write.
    pub fn is_at(&self, dir: &Path) -> io::Result<bool> {
        for (name, content) in self.files() {
            if read_or_empty(&dir.join(name))? != content.as_bytes() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn files(&self) -> [(&'static str, &str); 3] {
        [
            ("config", &self.config),
            ("HEAD", &self.head),
            ("objects/info/alternates", &self.alternates),
        ]
    }
}
