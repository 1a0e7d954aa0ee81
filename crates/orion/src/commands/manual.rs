//! `orion completions`, and the man pages that a release ships.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{cli::Cli, error::Result, exit, output::print_bytes};

pub fn completions(shell: Shell) -> Result<u8> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "orion", &mut script);
    print_bytes(&script)?;
    Ok(exit::SUCCESS)
}

pub fn pages(dir: &Path) -> Result<u8> {
    fs_err::create_dir_all(dir)?;
    clap_mangen::generate_to(Cli::command(), dir)?;
    Ok(exit::SUCCESS)
}
