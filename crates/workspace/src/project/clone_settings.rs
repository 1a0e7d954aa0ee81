//! The clone's own git settings, which outrank the operator's whenever they run git in a worktree.

use crate::git::config::section;

/// The clone of a checkout has no files of its own, so its HEAD names no branch that could ever exist.
pub const UNUSED_HEAD: &str = "ref: refs/heads/unused\n";

pub fn guard_settings() -> String {
    [
        section(
            "core",
            &[
                ("repositoryFormatVersion", "1"),
                ("hooksPath", "/dev/null"),
                ("fsmonitor", "false"),
                ("splitIndex", "false"),
                ("untrackedCache", "false"),
                ("logAllRefUpdates", "true"),
            ],
        ),
        // Private stores borrow these objects, so none may ever be pruned.
        section("extensions", &[("preciousObjects", "true"), ("worktreeConfig", "true")]),
        section("gc", &[("auto", "0")]),
        section("maintenance", &[("auto", "false")]),
        // A repository that a run nests in its worktree has a config of its own, which git must never enter.
        section("diff", &[("ignoreSubmodules", "dirty"), ("submodule", "short")]),
        section("status", &[("submoduleSummary", "false")]),
        section("submodule", &[("recurse", "false")]),
        section("fetch", &[("recurseSubmodules", "no")]),
        section("push", &[("recurseSubmodules", "no")]),
    ]
    .concat()
}

/// Whether the text of a config file goes on to the last line of [`guard_settings`].
pub fn has_guard_settings(config: &[u8]) -> bool {
    let config = String::from_utf8_lossy(config);
    let Some((_, last_section)) = config.rsplit_once("[push]\n") else {
        return false;
    };
    let mut lines = last_section.split_inclusive('\n');
    lines.any(|line| line.contains("recurseSubmodules") && line.ends_with('\n'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guard_settings_count_only_when_whole() {
        let settings = guard_settings().into_bytes();

        assert!(has_guard_settings(&settings));
        for length in 0..settings.len() {
            assert!(!has_guard_settings(&settings[..length]), "cut to {length} bytes");
        }
    }
}
