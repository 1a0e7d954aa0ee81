//! `orion doctor` and `orion preflight`.

use crate::error::Result;
use orion_doctor::examine_machine;
use orion_policy::{
    config::Config,
    finding::{Finding, Level},
};

use crate::{
    cli::Format,
    output::{print, print_json, table, talk},
};

pub fn command(project: Option<&str>, format: &Format) -> Result<u8> {
    show(&examine_machine(project, talk()), format)
}

pub fn preflight(project: Option<&str>, format: &Format) -> Result<u8> {
    let (context, scope) = super::open(project, None, Config::default())?;
    show(&orion_doctor::prove_promises(context, &scope)?, format)
}

pub fn show(findings: &[Finding], format: &Format) -> Result<u8> {
    if format.json {
        print_json(&findings)?;
    } else {
        let rows: Vec<Vec<String>> = findings
            .iter()
            .map(|it| vec![it.level.to_string(), it.check.to_owned(), it.message.clone()])
            .collect();
        print(&table(&rows, ""))?;
    }
    Ok(u8::from(findings.iter().any(|finding| finding.level == Level::Fail)))
}
