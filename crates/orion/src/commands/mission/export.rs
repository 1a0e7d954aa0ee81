//! `orion mission export`.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use orion_engine::interrupt;
use orion_mission::operator::{
    Missions,
    archive::{self, Contents},
};
use orion_policy::target::Name;

use crate::{
    error::{MissionCommandError, Result},
    output::print,
    progress,
};

pub fn command(missions: &Missions<'_>, name: &Name, output: Option<PathBuf>) -> Result<()> {
    let _progress = progress::show("writing the archive");
    let path = output.unwrap_or_else(|| PathBuf::from(format!("{name}.tar.gz")));
    if path.as_os_str() == "-" {
        to_stdout(missions, name)
    } else {
        to_file(missions, name, &path)
    }
}

/// An archive that is cut short is useless. So this bypasses `output`, and a closed stdout is a failure.
fn to_stdout(missions: &Missions<'_>, name: &Name) -> Result<()> {
    if io::stdout().is_terminal() {
        return Err(MissionCommandError::ArchiveToTerminal.into());
    }
    Ok(archive::export(
        missions,
        name,
        Contents::WithWorkspace,
        io::stdout().lock(),
    )?)
}

/// The file appears only once it is whole. Signals are caught so that the draft is removed after one.
fn to_file(missions: &Missions<'_>, name: &Name, path: &Path) -> Result<()> {
    interrupt::catch()?;
    let path = std::path::absolute(path)?;
    let dir = path.parent().unwrap_or(&path);
    let mut draft = tempfile::Builder::new().prefix(".draft-").tempfile_in(dir)?;

    archive::export(missions, name, Contents::WithWorkspace, &mut draft)?;
    draft.as_file().sync_all()?;
    draft.persist(&path).map_err(io::Error::from)?;
    print(&path.to_string_lossy())
}
