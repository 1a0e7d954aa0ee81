//! `orion doctor`.

use orion_run::{
    Result,
    doctor::{Level, examine},
};

use crate::{
    cli::Format,
    output::{print, print_json, table, talk},
};

pub fn command(project: Option<&str>, format: &Format) -> Result<u8> {
    let findings = examine(project, talk());
    if format.json {
        print_json(&findings)?;
    } else {
        let rows: Vec<Vec<String>> =
            findings.iter().map(|it| vec![it.level.to_string(), it.check.to_owned(), it.message.clone()]).collect();
        print(&table(&rows, ""))?;
    }
    Ok(u8::from(findings.iter().any(|finding| finding.level == Level::Fail)))
}
