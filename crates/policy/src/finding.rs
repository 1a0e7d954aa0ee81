//! One line of `orion doctor` or of a preflight.

use serde::Serialize;

use crate::word_enum;

word_enum! {
    Level {
        Ok = "OK",
        Warn = "WARN",
        Fail = "FAIL",
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    /// The name of what was checked.
    pub check: &'static str,
    pub level: Level,
    /// What was found and, unless all is well, the remedy.
    pub message: String,
}
