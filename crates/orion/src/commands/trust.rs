//! `orion trust`.

use std::io::{self, IsTerminal};

use orion_context::Consent;
use orion_policy::config::Widening;

use super::context::open_project;
use crate::{
    ask,
    cli::Trust,
    error::Result,
    exit,
    output::{print, table},
};

pub fn command(project: Option<&str>, arguments: &Trust) -> Result<u8> {
    let (context, scope) = open_project(project, None)?;
    context.ensure_workspace(&scope)?;
    let path = scope.config_file();
    let file = path.display();

    if arguments.revoke {
        Consent::update(&scope.project, |consent| consent.trusted = None)?;
        print(&format!("{file} is no longer trusted."))?;
        return Ok(exit::SUCCESS);
    }
    if context.widening.is_empty() {
        let state = if path.exists() {
            "widens nothing"
        } else {
            "does not exist"
        };
        print(&format!("{file} {state}, so there is nothing to trust."))?;
        return Ok(exit::SUCCESS);
    }

    let settings = widening_table(&context.widening);
    print(&format!(
        "{file} gives runs more than your own settings do:\n{settings}"
    ))?;
    let must_ask = !context.trusted && !arguments.yes && io::stdin().is_terminal();
    if must_ask && !ask::confirm("Trust these? [y/N] ")? {
        print("Not trusted. Runs go on without them.")?;
        return Ok(exit::NEGATIVE);
    }

    let hash = context.widening.hash();
    Consent::update(&scope.project, |consent| consent.trusted = Some(hash))?;
    print("Trusted, until one of these values changes.")?;
    Ok(exit::SUCCESS)
}

pub fn widening_table(widening: &Widening) -> String {
    let mut rows = Vec::new();
    for setting in widening.settings() {
        rows.push(vec![setting.key.to_owned(), setting.value.clone()]);
    }
    table(&rows, "  ")
}
