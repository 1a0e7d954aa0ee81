//! Changes to protected paths leave the workspace only when the operator accepts them.

use orion_context::Context;
use orion_workspace::Range;

use crate::error::{Error, Result};

/// `key` is the ticket in which the operator can read the changes.
pub fn refuse_protected_changes(context: &Context, range: &Range<'_>, branch: &str, key: &str) -> Result<()> {
    match range.protected(&context.policy.filesystem)? {
        None => Ok(()),
        Some(paths) => Err(Error::ProtectedPaths {
            branch: branch.to_owned(),
            paths,
            key: key.to_owned(),
        }),
    }
}
