//! For the commands whose exit status is a verdict, which a closed stdout must not turn into success.

use std::io::ErrorKind;

use orion_policy::finding::{Finding, Level};

use crate::{
    cli::Format,
    commands::doctor,
    error::{Error, Result},
};

/// Prints the findings of checks, and exits 1 if any has failed.
pub fn with_findings(findings: &[Finding], format: &Format) -> Result<u8> {
    let has_failed = findings.iter().any(|finding| finding.level == Level::Fail);
    after_printing(doctor::show(findings, format), u8::from(has_failed))
}

pub fn after_printing<T>(printed: Result<T>, exit_status: u8) -> Result<u8> {
    match printed {
        Ok(_) => Ok(exit_status),
        Err(Error::Io(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(exit_status),
        Err(error) => Err(error),
    }
}
