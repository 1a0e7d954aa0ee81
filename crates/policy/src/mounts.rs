//! Decides what of the host a sandbox shows.
//!
//! The root starts empty. Mounts are ordered from the shallowest path to the deepest, so a mask covers part of a share
//! and the ticket's own directories show through a mask. Nothing is mounted deep in a directory that a run can
//! write, because the run could swap a directory on the way for a link to the host. The direct children of a mount
//! (the worktree's `.git` file, an agent's settings) are safe, as Orion checks each with `lstat` while no run is active.

use std::path::{Path, PathBuf};

use crate::{Filesystem, Machine, Sourced, machine::Located, paths::HostPath};

/// The sandbox makes these itself, and the host's own hold its sockets, processes and devices.
const RESERVED: [&str; 7] = [
    "/proc",
    "/dev",
    "/etc",
    "/run",
    "/var/run",
    "/private/etc",
    "/private/var/run",
];
/// Only parts of these can be shown. On macOS, `/System/Volumes/Data` is another way to every user's files.
const NEVER_WHOLE: [&str; 8] = [
    "/tmp",
    "/var",
    "/var/tmp",
    "/private",
    "/private/tmp",
    "/private/var",
    "/System",
    "/System/Volumes",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    ReadOnly(PathBuf),
    Writable(PathBuf),
    /// A symbolic link with this target.
    Link(PathBuf),
    /// An empty directory where the sandbox has nothing.
    Placeholder,
    /// Masks over part of a share.
    EmptyDir,
    EmptyFile,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mount {
    pub at: PathBuf,
    pub source: Source,
    /// The rule or tool that asked for it.
    pub reason: String,
}

impl Mount {
    pub fn new(at: impl Into<PathBuf>, source: Source, reason: impl Into<String>) -> Self {
        Self {
            at: at.into(),
            source,
            reason: reason.into(),
        }
    }

    pub fn read_only(path: &Path, reason: impl Into<String>) -> Self {
        Self::new(path, Source::ReadOnly(path.to_owned()), reason)
    }

    pub fn writable(path: &Path, reason: impl Into<String>) -> Self {
        Self::new(path, Source::Writable(path.to_owned()), reason)
    }

    fn shows_host(&self) -> bool {
        matches!(self.source, Source::ReadOnly(_) | Source::Writable(_))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct View {
    pub mounts: Vec<Mount>,
    /// Host paths that must not be reachable inside. The boundary check looks for each.
    pub hidden: Vec<PathBuf>,
    /// Configured paths that do not exist.
    pub missing: Vec<PathBuf>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key} ({origin}) cannot show {}: {problem}", path.display())]
pub struct BadMount {
    key: &'static str,
    origin: String,
    path: PathBuf,
    problem: String,
}

/// A path that stays out of every sandbox.
struct Guarded<'a> {
    path: &'a Path,
    is_dir: bool,
    what: &'static str,
}

impl View {
    /// What every ticket of a project sees of the host. `locate` resolves a path that exists.
    pub fn of_host(
        machine: &Machine,
        rules: &Filesystem,
        locate: &dyn Fn(&Path) -> Option<Located>,
    ) -> Result<Self, BadMount> {
        let hide: Vec<Located> = rules
            .hide
            .iter()
            .filter_map(|path| locate(&path.value.expand(&machine.home)))
            .collect();
        let dir = |path, what| Guarded {
            path,
            is_dir: true,
            what,
        };
        let mut guarded = vec![dir(machine.orion_home.as_path(), "Orion's own state")];
        guarded.extend(
            machine
                .checkouts
                .iter()
                .filter(|path| !machine.home.starts_with(path))
                .map(|path| dir(path, "your checkout")),
        );
        for (paths, what) in [
            (&machine.credentials, "credentials"),
            (&hide, "a path in filesystem.hide"),
        ] {
            guarded.extend(paths.iter().map(|path| Guarded {
                path: &path.real,
                is_dir: path.is_dir,
                what,
            }));
        }

        let mut view = Self::default();
        let mut links = Vec::new();
        let mut show = |view: &mut Self, path: &Located, mount: Mount| {
            links.push(Mount::new(
                &path.named,
                Source::Link(path.real.clone()),
                mount.reason.clone(),
            ));
            view.mounts.push(mount);
        };
        for share in &machine.shares {
            let path = &share.path.real;
            let holds_home = machine.home.starts_with(path) && share.reason != SYSTEM;
            if !holds_home && !is_reserved(path) && !guarded.iter().any(|guard| path.starts_with(guard.path)) {
                show(&mut view, &share.path, Mount::read_only(path, share.reason));
            }
        }
        for (key, paths, writable) in [
            ("filesystem.read", &rules.read, false),
            ("filesystem.write", &rules.write, true),
        ] {
            for Sourced::<HostPath> { value, origin } in paths {
                let named = value.expand(&machine.home);
                let Some(path) = locate(&named) else {
                    view.missing.push(named);
                    continue;
                };
                if hide.iter().any(|hidden| path.real.starts_with(&hidden.real)) {
                    continue;
                }
                if let Some(problem) = objection(&path.real, writable, machine, &guarded, &view.mounts) {
                    return Err(BadMount {
                        key,
                        origin: origin.to_string(),
                        path: named,
                        problem,
                    });
                }
                let reason = format!("{key}, {origin}");
                let mount = if writable {
                    Mount::writable(&path.real, reason)
                } else {
                    Mount::read_only(&path.real, reason)
                };
                show(&mut view, &path, mount);
            }
        }

        // HOME is masked like the others where a system directory holds it, but unlike them it may have shares below it.
        if machine.home.parent().is_some() {
            guarded.push(dir(&machine.home, "your home directory"));
        }
        for guard in &guarded {
            if view
                .mounts
                .iter()
                .any(|mount| mount.shows_host() && guard.path.starts_with(&mount.at))
            {
                view.mounts.push(Mount::new(
                    guard.path,
                    if guard.is_dir {
                        Source::EmptyDir
                    } else {
                        Source::EmptyFile
                    },
                    guard.what,
                ));
            }
            view.hidden.push(guard.path.to_owned());
        }
        view.drop_covered();
        links.extend(
            machine
                .placeholders
                .iter()
                .map(|dir| Mount::new(dir, Source::Placeholder, "toolchain")),
        );
        view.add_links(links);
        Ok(view)
    }

    /// Adds a ticket's own mounts.
    pub fn with(mut self, mounts: impl IntoIterator<Item = Mount>) -> Self {
        self.mounts.extend(mounts);
        self.mounts.sort_by_key(|mount| mount.at.components().count());
        self
    }

    /// The deepest mount at or above `path`, which decides what is seen there.
    pub fn covering(&self, path: &Path) -> Option<&Mount> {
        self.mounts
            .iter()
            .filter(|mount| path.starts_with(&mount.at))
            .max_by_key(|mount| mount.at.components().count())
    }

    /// Removes mounts that change nothing, since each costs start-up time.
    fn drop_covered(&mut self) {
        let mut mounts = std::mem::take(&mut self.mounts);
        mounts.sort_by_key(|mount| mount.at.components().count());
        for mount in mounts {
            let redundant = match (self.covering(&mount.at).map(|above| &above.source), &mount.source) {
                (Some(Source::Writable(_)), _) | (Some(Source::ReadOnly(_)), Source::ReadOnly(_)) => true,
                (Some(Source::EmptyDir), source) => matches!(source, Source::EmptyDir | Source::EmptyFile),
                _ => false,
            };
            if !redundant {
                self.mounts.push(mount);
            }
        }
    }

    /// Makes a share reachable by the name that programs use, unless a mount already decides what that name is.
    fn add_links(&mut self, mut links: Vec<Mount>) {
        links.sort_by_key(|link| link.at.components().count());
        for link in links {
            let free = self
                .covering(&link.at)
                .is_none_or(|above| above.source == Source::EmptyDir && above.at != link.at);
            let holds_mounts = self.mounts.iter().any(|mount| mount.at.starts_with(&link.at));
            if free && !holds_mounts && !link.at.starts_with("/etc") {
                self.mounts.push(link);
            }
        }
    }
}

/// The reason of the shares that make up the operating system.
pub const SYSTEM: &str = "system";

/// True for the parts of the host that the sandbox replaces with its own.
pub fn is_reserved(path: &Path) -> bool {
    RESERVED.iter().any(|reserved| path.starts_with(reserved))
        || NEVER_WHOLE.iter().any(|whole| path == Path::new(whole))
}

/// Why a configured path cannot be shown, with the way forward.
fn objection(
    path: &Path,
    writable: bool,
    machine: &Machine,
    guarded: &[Guarded<'_>],
    shown: &[Mount],
) -> Option<String> {
    let narrower = "Name a narrower path";
    if machine.home.starts_with(path) {
        return Some(format!("it holds your whole home directory. {narrower}"));
    }
    if is_reserved(path) {
        return Some("the sandbox has its own. Copy what is needed to another directory and name that".to_owned());
    }
    if let Some(guard) = guarded.iter().find(|guard| path.starts_with(guard.path)) {
        return Some(format!(
            "it is part of {}, which no run may see. Remove the entry",
            guard.what
        ));
    }
    if !writable {
        return None;
    }
    // A mask would not hold here: a run could rename the directory above it and find the files at its next start.
    if let Some(guard) = guarded.iter().find(|guard| guard.path.starts_with(path)) {
        return Some(format!(
            "it holds {} ({}). {narrower}",
            guard.what,
            guard.path.display()
        ));
    }
    if let Some(dir) = machine.path.iter().find(|dir| dir.starts_with(path)) {
        return Some(format!(
            "it holds {}, which is on your PATH, so a run could plant a program there. {narrower}",
            dir.display()
        ));
    }
    let below = shown
        .iter()
        .find(|mount| matches!(mount.source, Source::ReadOnly(_)) && mount.at.starts_with(path))?;
    Some(format!(
        "it holds {}, which is read-only ({}). {narrower}",
        below.at.display(),
        below.reason
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{machine::Share, policy::tests::policy};

    fn locate(path: &Path) -> Option<Located> {
        let real = match path.to_str()? {
            "/absent" => return None,
            "/bin" => "/usr/bin".into(),
            "/data/me" | "/home/me/bin" => "/home/me".into(),
            _ => path.to_owned(),
        };
        Some(Located {
            named: path.to_owned(),
            real,
            is_dir: path.extension().is_none(),
        })
    }

    fn view(checkout: &str, filesystem: &str) -> Result<Vec<String>, String> {
        let found = |path: &str| locate(Path::new(path)).unwrap();
        let share = |path, reason| Share {
            path: found(path),
            reason,
        };
        let machine = Machine {
            home: "/home/me".into(),
            orion_home: "/home/me/.orion".into(),
            checkouts: vec![checkout.into()],
            shares: vec![
                share("/bin", SYSTEM),
                share("/usr", SYSTEM),
                share("/home/me/bin", "PATH"),
                share("/home/me/.cargo/bin", "PATH"),
            ],
            credentials: vec![
                found("/home/me/.ssh"),
                found("/home/me/.config/gcloud"),
                found("/home/me/.cargo/credentials.toml"),
            ],
            path: vec!["/opt/tools/bin".into()],
            ..Machine::default()
        };
        let rules = policy(&format!(r#"{{"filesystem": {filesystem}}}"#)).filesystem;
        let view = View::of_host(&machine, &rules, &locate)
            .map_err(|error| error.to_string())?
            .with([]);
        let word = |source: &Source| format!("{source:?}").split('(').next().unwrap().to_owned();
        Ok(view
            .mounts
            .iter()
            .map(|mount| format!("{} {}", word(&mount.source), mount.at.display()))
            .collect())
    }

    #[test]
    fn a_path_entry_that_leads_to_home_is_left_out() {
        assert_eq!(
            view("/src/app", "{}").unwrap(),
            ["ReadOnly /usr", "Link /bin", "ReadOnly /home/me/.cargo/bin"]
        );
    }

    #[test]
    fn a_checkout_or_credential_below_a_share_is_masked() {
        let mounts = view(
            "/usr/src/app",
            r#"{"read": ["~/.config", "~/.cargo", "/absent"], "hide": ["/usr/share/x.key"]}"#,
        );
        let expected = [
            "ReadOnly /usr",
            "Link /bin",
            "ReadOnly /home/me/.config",
            "ReadOnly /home/me/.cargo",
            "EmptyDir /usr/src/app",
            "EmptyFile /usr/share/x.key",
            "EmptyDir /home/me/.config/gcloud",
            "EmptyFile /home/me/.cargo/credentials.toml",
        ];
        assert_eq!(mounts.unwrap(), expected);
    }

    #[test]
    fn no_setting_shows_what_a_promise_guards() {
        for (filesystem, problem) in [
            (r#"{"read": ["~"]}"#, "whole home"),
            (r#"{"read": ["/"]}"#, "whole home"),
            (r#"{"read": ["/data/me"]}"#, "whole home"),
            (r#"{"read": ["/src/app/docs"]}"#, "your checkout"),
            (r#"{"read": ["~/.ssh/known_hosts"]}"#, "credentials"),
            (r#"{"read": ["~/.orion/projects"]}"#, "Orion's own state"),
            (r#"{"read": ["/run/docker.sock"]}"#, "has its own"),
            (r#"{"write": ["/src"]}"#, "your checkout"),
            (r#"{"write": ["~/.config"]}"#, "credentials"),
            (r#"{"write": ["/opt/tools"]}"#, "on your PATH"),
            (r#"{"write": ["/data"], "read": ["/data/in"]}"#, "read-only"),
        ] {
            let message = view("/src/app", filesystem).unwrap_err();
            assert!(message.contains(problem), "{filesystem}: {message}");
        }
        assert!(
            view("/src/app", r#"{"write": ["/data/out"], "read": ["/data"]}"#)
                .unwrap()
                .contains(&"Writable /data/out".to_owned())
        );
    }
}
