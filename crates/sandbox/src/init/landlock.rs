//! Repeats the mounts' permissions in Landlock, so that a path which is reached some other way is still closed.

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope, path_beneath_rules,
};

use crate::protocol::Setup;

/// Version 1 is not used, because it forbids moving files between directories.
const OLDEST_USABLE: ABI = ABI::V2;
/// Older kernels enforce what they know of it. Version 9 adds connecting to Unix sockets outside the writable paths.
const WANTED: ABI = ABI::V9;

/// Returns whether Landlock is in force, which is false if the kernel has no usable version.
pub fn restrict(setup: &Setup) -> Result<bool, RulesetError> {
    let required = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST_USABLE));
    let Ok(ruleset) = required else {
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
