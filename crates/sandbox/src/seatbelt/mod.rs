//! Turns a [`Spec`] into the arguments of macOS's `sandbox-exec`. Paths go in as parameters, never as profile text.
//!
//! Seatbelt judges a path with its links resolved and in the case that the disk has, and so are the paths given here.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

use orion_policy::mounts::Source;

use crate::{INIT_ARGUMENT, Spec};

/// The loopback ports that a sandbox can use. They are the host's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ports<'a> {
    All,
    Only(&'a [u16]),
}

const READ: &str = "file-read* file-map-executable process-exec";

#[derive(Default)]
struct Profile {
    rules: String,
    parameters: Vec<OsString>,
}

impl Profile {
    /// Adds `rule`, in which `PATH` stands for the path.
    fn add(&mut self, kind: &str, path: &Path, rule: &str) {
        let name = format!("{kind}_{}", self.parameters.len());
        self.rules
            .extend([&rule.replace("PATH", &format!("(param \"{name}\")")), "\n"]);
        self.parameters
            .push([format!("{name}=").as_ref(), path.as_os_str()].into_iter().collect());
    }

    fn read_only(&mut self, path: &Path) {
        self.add(
            "READ",
            path,
            &format!("(allow {READ} (subpath PATH)) (deny file-write* (subpath PATH))"),
        );
    }

    /// Its top cannot be renamed, as that would carry the files that are denied by path out from under their rules.
    fn writable(&mut self, path: &Path) {
        let sockets = "(allow network-bind network-inbound network-outbound (subpath PATH))";
        let rule =
            format!("(allow {READ} file-write* (subpath PATH)) (deny file-write-unlink (literal PATH)) {sockets}");
        self.add("WRITE", path, &rule);
    }
}

/// `real` gives a path with the links above its last name resolved.
pub fn arguments(spec: &Spec<'_>, ports: Ports<'_>, real: &dyn Fn(&Path) -> PathBuf) -> Vec<OsString> {
    let (mut profile, mut steps) = (Profile::default(), BTreeSet::new());
    let mut step_to = |path: &Path| steps.extend(path.ancestors().skip(1).map(Path::to_owned));
    step_to(spec.orion);
    profile.read_only(spec.orion);
    for mount in &spec.view.mounts {
        let at = real(&mount.at);
        match &mount.source {
            Source::ReadOnly(source) => profile.read_only(source),
            Source::Writable(source) => profile.writable(source),
            Source::EmptyDir | Source::EmptyFile => {
                profile.add(
                    "HIDE",
                    &at,
                    &format!("(deny {READ} file-write* network* (subpath PATH))"),
                );
                continue;
            }
            Source::Link(_) | Source::Placeholder => {}
        }
        step_to(&at);
        match &mount.source {
            Source::ReadOnly(source) | Source::Writable(source) if *source == at => continue,
            Source::ReadOnly(source) | Source::Writable(source) => step_to(source),
            _ => {}
        }
        profile.add(
            "LINK",
            &at,
            "(allow file-read-metadata (literal PATH)) (deny file-write* (literal PATH))",
        );
    }
    // Programs look at each directory on the way to a path. They cannot list it.
    steps
        .iter()
        .for_each(|step| profile.add("STEP", step, "(allow file-read-metadata (literal PATH))"));

    let ports = match ports {
        Ports::All => vec!["*".to_owned()],
        Ports::Only(ports) => ports.iter().map(u16::to_string).collect(),
    };
    for port in ports {
        profile.rules += &format!(
            "(allow network-bind network-inbound (local ip \"localhost:{port}\")) (allow network-outbound (remote ip \"localhost:{port}\"))\n"
        );
    }
    let text = [include_str!("base.sb"), &profile.rules].concat();
    let parameters = profile
        .parameters
        .into_iter()
        .flat_map(|parameter| ["-D".into(), parameter]);
    let command = ["--".into(), spec.orion.into(), INIT_ARGUMENT.into()];
    ["-p".into(), text.into()]
        .into_iter()
        .chain(parameters)
        .chain(command)
        .collect()
}

#[cfg(test)]
mod tests;
