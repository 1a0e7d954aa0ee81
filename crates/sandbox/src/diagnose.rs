//! Says why a sandbox did not start, and what to do about it.

use std::{fs, io};

use orion_policy::text::one_line;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "bubblewrap (bwrap) is not on your PATH, and Orion runs nothing without a sandbox. \
         Install it: sudo apt install bubblewrap (Fedora: sudo dnf install bubblewrap)"
    )]
    Missing,
    #[error("the sandbox cannot start: {cause}. {remedy}")]
    Blocked { cause: String, remedy: &'static str },
    #[error("the sandbox failed its boundary check ({0}), so nothing was run. Check the machine with: orion doctor")]
    Boundary(String),
    #[error("cannot start the sandbox: {0}. Check the machine with: orion doctor")]
    Io(#[from] io::Error),
}

const APPARMOR_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
const APPARMOR: &str = ". AppArmor restricts user namespaces here, as on Ubuntu 24.04. Install Orion's profile, \
    share/orion/apparmor/orion in the release: see \"AppArmor\" in docs/installing.md";

/// A sentence to add to a failure that AppArmor may be the cause of, or nothing.
pub fn apparmor_advice() -> &'static str {
    if fs::read_to_string(APPARMOR_SWITCH).is_ok_and(|value| value.trim() == "1") {
        APPARMOR
    } else {
        ""
    }
}

/// What a failure may be explained by.
#[derive(Default)]
struct Clues {
    seatbelt: bool,
    wsl1: bool,
    apparmor_restricts: bool,
    switched_off: bool,
    in_container: bool,
}

impl StartError {
    /// `said` is what bubblewrap or the init wrote before it died.
    pub(crate) fn explain(said: &str) -> Self {
        let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
        let is = |path: &str, value: &str| read(path).trim() == value;
        let clues = Clues {
            seatbelt: orion_policy::places::seatbelt().is_some(),
            wsl1: read("/proc/sys/kernel/osrelease").contains("Microsoft"),
            apparmor_restricts: is(APPARMOR_SWITCH, "1"),
            switched_off: is("/proc/sys/kernel/unprivileged_userns_clone", "0")
                || is("/proc/sys/user/max_user_namespaces", "0"),
            in_container: ["/.dockerenv", "/run/.containerenv", "/var/run/secrets/kubernetes.io"]
                .iter()
                .any(|path| fs::exists(path).unwrap_or(false)),
        };
        let cause = if said.trim().is_empty() {
            "it ended without a word".to_owned()
        } else {
            one_line(said, 400)
        };
        Self::Blocked {
            cause: cause.trim_end_matches('.').to_owned(),
            remedy: remedy(said, &clues),
        }
    }
}

fn remedy(said: &str, clues: &Clues) -> &'static str {
    let about_privilege = [
        "namespace",
        "uid map",
        "RTM_NEW",
        "not permitted",
        "mount proc",
        "slave",
    ]
    .iter()
    .any(|word| said.contains(word));
    match clues {
        Clues { seatbelt: true, .. } if said.contains("sandbox_apply") => {
            "Seatbelt cannot be nested. Start Orion from a terminal that is in no sandbox itself"
        }
        Clues { seatbelt: true, .. } => {
            "See what Seatbelt refused with: log show --last 1m --predicate 'sender == \"Sandbox\"'"
        }
        Clues { wsl1: true, .. } => "WSL1 has no namespaces. Convert the distribution: wsl --set-version NAME 2",
        _ if !about_privilege => "Check the machine with: orion doctor",
        Clues { switched_off: true, .. } => {
            "User namespaces are switched off. Switch them on: sudo sysctl user.max_user_namespaces=15000 kernel.unprivileged_userns_clone=1"
        }
        Clues { in_container: true, .. } => {
            "This container forbids user namespaces. Start it with the --security-opt options in docs/installing.md"
        }
        Clues {
            apparmor_restricts: true,
            ..
        } => &APPARMOR[". ".len()..],
        _ => "This machine does not let you make user namespaces. Ask its administrator to allow them",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_known_obstacle_has_its_own_remedy() {
        let denied = "bwrap: setting up uid map: Permission denied";
        assert!(
            remedy(
                denied,
                &Clues {
                    apparmor_restricts: true,
                    ..Clues::default()
                }
            )
            .contains("AppArmor")
        );
        assert!(
            remedy(
                denied,
                &Clues {
                    in_container: true,
                    ..Clues::default()
                }
            )
            .contains("--security-opt")
        );
        assert!(
            remedy(
                denied,
                &Clues {
                    switched_off: true,
                    ..Clues::default()
                }
            )
            .contains("sysctl")
        );
        assert!(
            remedy(
                "",
                &Clues {
                    wsl1: true,
                    ..Clues::default()
                }
            )
            .contains("WSL1")
        );
        let unrelated = "bwrap: Can't find source path /x: No such file or directory";
        assert!(
            remedy(
                unrelated,
                &Clues {
                    apparmor_restricts: true,
                    ..Clues::default()
                }
            )
            .contains("orion doctor")
        );
    }
}
