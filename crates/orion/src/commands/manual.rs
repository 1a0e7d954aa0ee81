//! `orion completions`, and the man pages that a release ships.

use std::{io::Write, path::Path};

use crate::error::Result;
use clap::CommandFactory;

use crate::cli::Cli;

pub fn completions(shell: clap_complete::Shell) -> Result<u8> {
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "orion", &mut script);
    Ok(std::io::stdout().write_all(&script).map(|()| 0)?)
}

pub fn pages(dir: &Path) -> Result<u8> {
    fs_err::create_dir_all(dir)?;
    Ok(clap_mangen::generate_to(Cli::command(), dir).map(|()| 0)?)
}
