//! Prints a tar.gz of the worktree and the private store, without ignored build directories.

use std::{
    collections::HashSet,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use flate2::{Compression, write::GzEncoder};
use serde::{Deserialize, Serialize};

use crate::{
    git::records::split_paths,
    steps::{
        action::{Access, Action},
        build_directories,
        error::Result,
        repository::{EXIT_FATAL, Repository},
        tar_tree::{self, append_tree},
    },
};

#[derive(Serialize, Deserialize)]
pub struct Archive {
    /// The worktree's name in the archive.
    pub worktree_name: String,
    /// It is named by the host, because git may be unable to read it.
    #[serde(with = "crate::any_path")]
    pub store: PathBuf,
    /// The store's name in the archive.
    #[serde(with = "crate::any_path")]
    pub store_name: PathBuf,
    /// A file of Orion's in the store that the sandbox may not read.
    pub hidden_file: Option<String>,
}

impl Action for Archive {
    const DOING: &'static str = "archive the files";
    const ACCESS: Access = Access::Read;

    fn run(self, repository: &Repository) -> Result<()> {
        let built = ignored_build_directories(repository)?;
        let is_built = |path: &Path| built.contains(path);
        let is_hidden = |path: &Path| self.hidden_file.as_deref().map(Path::new) == Some(path);

        let stdout = BufWriter::new(io::stdout().lock());
        let mut archive = tar_tree::builder(GzEncoder::new(stdout, Compression::default()));
        append_tree(
            &mut archive,
            &repository.worktree,
            self.worktree_name.as_ref(),
            is_built,
        )?;
        append_tree(&mut archive, &self.store, &self.store_name, is_hidden)?;
        Ok(archive.into_inner()?.finish()?.flush()?)
    }
}

fn ignored_build_directories(repository: &Repository) -> Result<HashSet<PathBuf>> {
    // A forced prune is the way out of a store that git cannot read. Nothing is left out of the archive then.
    const STORE_IS_UNREADABLE: i32 = EXIT_FATAL;

    let listed = repository
        .git("ls-files", &["-z", "--others", "--ignored", "--exclude-standard"])
        .arg("--directory")
        .expecting(&[STORE_IS_UNREADABLE])?;
    let mut ignored = split_paths(&listed.stdout);
    ignored.retain(|path| path.as_os_str().as_encoded_bytes().ends_with(b"/"));
    ignored.retain(|path| build_directories::has_such_a_name(path));
    Ok(ignored.into_iter().collect())
}
