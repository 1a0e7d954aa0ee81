//! `orion mission destroy`.

use std::io::{self, IsTerminal};

use orion_mission::operator::Missions;
use orion_policy::target::Name;

use crate::{
    ask,
    cli::mission::Destroy,
    error::{MissionCommandError, Result},
    output::{print, say},
    progress,
};

pub fn command(missions: &Missions<'_>, name: &Name, arguments: &Destroy) -> Result<()> {
    if !arguments.yes {
        confirm(name.clone())?;
    }
    let _progress = progress::show("removing it");
    missions.destroy(name)?;
    print(&format!("{name} is destroyed."))
}

fn confirm(name: Name) -> Result<()> {
    say(&format!(
        "destroying {name} removes its workspace, conversations, record and receipts for good. \
         To keep a copy: orion mission export {name}"
    ));
    if !io::stdin().is_terminal() {
        return Err(MissionCommandError::DestroyUnconfirmed { name }.into());
    }

    let typed = ask::line("Type its name to confirm: ")?;
    if !typed.parse().is_ok_and(|typed: Name| typed == name) {
        return Err(MissionCommandError::DestroyMistyped { name }.into());
    }
    Ok(())
}
