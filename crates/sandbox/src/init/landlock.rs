//! Repeats the mounts' permissions in Landlock, so that a path reached some other way is still closed.

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope, path_beneath_rules,
};

use crate::protocol::Setup;

/// Older kernels enforce what they know of this. Version 9 adds connecting to Unix sockets outside the writable paths.
const WANTED: ABI = ABI::V9;

/// False if the kernel has no usable Landlock. Its first version is not used: it forbids moving files between directories.
pub fn restrict(setup: &Setup) -> Result<bool, RulesetError> {
    let Ok(ruleset) = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V2))
    else {
        return Ok(false);
    };
    let status = ruleset
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(WANTED))?
        .scope(Scope::from_all(WANTED))?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(&setup.readable, AccessFs::from_read(WANTED)))?
        .add_rules(path_beneath_rules(&setup.writable, AccessFs::from_all(WANTED)))?
        .restrict_self()?;
    Ok(status.ruleset != RulesetStatus::NotEnforced)
}
