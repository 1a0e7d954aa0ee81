//! One line of `orion doctor` or of a preflight.

use serde::Serialize;

crate::word_enum! {
    Level { Ok = "OK", Warn = "WARN", Fail = "FAIL" }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    /// What was found and, unless all is well, the remedy.
    pub message: String,
}
