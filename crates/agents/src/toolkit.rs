//! The skills and agents that Orion ships.

/// Pairs a path below the `toolkit` directory with the text of that file.
macro_rules! shipped {
    ($path:literal) => {
        ($path, include_str!(concat!("../toolkit/", $path)))
    };
}

/// Each file's path in `$ORION_HOME/agent-config`, with its text.
///
/// The names start with `orion-`, so that they never replace a skill or an agent that the operator added.
pub const FILES: [(&str, &str); 6] = [
    shipped!("skills/orion-implement-ticket/SKILL.md"),
    shipped!("skills/orion-fix-failing-check/SKILL.md"),
    shipped!("skills/orion-review-diff/SKILL.md"),
    shipped!("agents/orion-implementer.md"),
    shipped!("agents/orion-fixer.md"),
    shipped!("agents/orion-reviewer.md"),
];
