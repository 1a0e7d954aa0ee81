//! `orion doctor` and `orion preflight`.

use orion_policy::finding::{Finding, Level};

use super::context::open_project;
use crate::{
    cli::Format,
    error::Result,
    exit,
    output::{print, print_json, shared_say, table},
};

pub fn doctor(project: Option<&str>, format: &Format) -> Result<u8> {
    let findings = orion_doctor::examine_machine(project, shared_say());
    print_findings(&findings, format)
}

pub fn preflight(project: Option<&str>, format: &Format) -> Result<u8> {
    let (context, scope) = open_project(project, None)?;
    let findings = orion_doctor::prove_promises(context, &scope)?;
    print_findings(&findings, format)
}

/// Returns the exit status, which says whether any check has failed.
pub fn print_findings(findings: &[Finding], format: &Format) -> Result<u8> {
    if format.json {
        print_json(&findings)?;
    } else {
        let rows: Vec<Vec<String>> = findings.iter().map(columns).collect();
        print(&table(&rows, ""))?;
    }
    let has_failed = findings.iter().any(|finding| finding.level == Level::Fail);
    Ok(exit::success_if(!has_failed))
}

fn columns(finding: &Finding) -> Vec<String> {
    vec![
        finding.level.to_string(),
        finding.check.to_owned(),
        finding.message.clone(),
    ]
}
