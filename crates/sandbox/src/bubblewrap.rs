//! Turns a [`Spec`] into bubblewrap's arguments.

use std::{
    ffi::{OsStr, OsString},
    path::Path,
};

use orion_policy::{Places, mounts::Source};

use crate::{INIT_ARGUMENT, ROOT_STAND_IN, Spec};

/// The private temporary directories, which live in memory.
pub const SCRATCH: [&str; 2] = ["/tmp", "/var/tmp"];

/// Options that bubblewrap has had since 0.8. Without them, seccomp alone refuses user namespaces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BwrapVersion {
    Current,
    Old,
}

/// The sandbox's own file systems come first, then the view's mounts in their order, and the root turns read-only last.
pub fn arguments(spec: &Spec<'_>, empty_file: &Path, vintage: BwrapVersion) -> Vec<OsString> {
    let (mut arguments, orion) = (Vec::<OsString>::new(), Places::default().orion());
    let mut add = |words: &[&dyn AsRef<OsStr>]| arguments.extend(words.iter().map(|word| word.as_ref().to_owned()));

    add(&[
        &"--unshare-all",
        &"--unshare-user",
        &"--die-with-parent",
        &"--new-session",
        &"--as-pid-1",
    ]);
    add(&[
        &"--cap-drop",
        &"ALL",
        &"--hostname",
        &"orion",
        &"--chdir",
        &"/",
        &"--proc",
        &"/proc",
        &"--dev",
        &"/dev",
    ]);
    if spec.as_root {
        // Whatever uid it shows, the sandbox is the host's root, which may write and chmod the kernel's files in /proc.
        let id = ROOT_STAND_IN.to_string();
        add(&[&"--uid", &id, &"--gid", &id, &"--remount-ro", &"/proc"]);
    }
    if vintage == BwrapVersion::Current {
        add(&[&"--disable-userns"]);
    }
    for scratch in SCRATCH {
        if vintage == BwrapVersion::Current {
            add(&[&"--size", &spec.memory.to_string()]);
        }
        add(&[&"--perms", &"1777", &"--tmpfs", &scratch]);
    }
    add(&[&"--ro-bind", &spec.orion, &orion]);
    for mount in &spec.view.mounts {
        match &mount.source {
            Source::ReadOnly(source) => add(&[&"--ro-bind", source, &mount.at]),
            Source::Writable(source) => add(&[&"--bind", source, &mount.at]),
            Source::Link(target) => add(&[&"--symlink", target, &mount.at]),
            Source::Placeholder => add(&[&"--dir", &mount.at]),
            Source::EmptyDir => add(&[&"--tmpfs", &mount.at]),
            Source::EmptyFile => add(&[&"--ro-bind", &empty_file, &mount.at]),
        }
    }
    add(&[&"--remount-ro", &"/", &"--", &orion, &INIT_ARGUMENT]);
    arguments
}
