//! Prints one Git LFS object of the store.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use crate::steps::{
    action::{Access, Action},
    error::Result,
    repository::Repository,
};

#[derive(Serialize, Deserialize)]
pub struct ReadLfsObject {
    #[serde(with = "crate::any_path")]
    pub path: PathBuf,
}

impl Action for ReadLfsObject {
    const DOING: &'static str = "read an LFS object";
    const ACCESS: Access = Access::Read;

    fn run(self, _: &Repository) -> Result<()> {
        let mut object = fs_err::File::open(self.path)?.into_file();
        let mut stdout = io::stdout().lock();
        io::copy(&mut object, &mut stdout)?;
        Ok(stdout.flush()?)
    }
}
