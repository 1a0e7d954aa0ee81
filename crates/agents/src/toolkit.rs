//! The skills and agents that Orion ships, by their path in `$ORION_HOME/agent-config`.

macro_rules! shipped {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../toolkit/", $name)))),+] };
}

/// Their names start with `orion-`, so that they never replace one that the operator added.
pub const FILES: [(&str, &str); 6] = shipped!(
    "skills/orion-implement-ticket/SKILL.md",
    "skills/orion-fix-failing-check/SKILL.md",
    "skills/orion-review-diff/SKILL.md",
    "agents/orion-implementer.md",
    "agents/orion-fixer.md",
    "agents/orion-reviewer.md"
);
