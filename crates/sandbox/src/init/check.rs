//! The boundary check: what the init can see of its own confinement. An error counts as a failure.

use std::{fs, io, os::unix::fs::MetadataExt, path::Path};

use rustix::fs::StatVfsMountFlags;

use crate::protocol::{Check, Setup};

type Outcome = io::Result<Option<String>>;

pub fn all(setup: &Setup) -> Vec<Check> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let no_capabilities = ["CapEff", "CapPrm", "CapBnd", "CapAmb"].map(|name| (name, "0000000000000000"));
    let outcomes = [
        ("namespaces", namespaces(setup)),
        ("loopback-only", loopback_only()),
        ("no-capabilities", expect(&status, &no_capabilities)),
        ("seccomp", expect(&status, &[("NoNewPrivs", "1"), ("Seccomp", "2")])),
        ("read-only-system", read_only(setup)),
        ("hidden-paths", hidden(setup)),
    ];
    let check = |(name, outcome): (&str, Outcome)| Check {
        name: name.to_owned(),
        problem: outcome.unwrap_or_else(|error| Some(error.to_string())),
    };
    outcomes.map(check).into()
}

fn namespaces(setup: &Setup) -> Outcome {
    for (name, outside) in &setup.namespaces {
        if fs::metadata(format!("/proc/self/ns/{name}"))?.ino() == *outside {
            return Ok(Some(format!("the {name} namespace is the host's")));
        }
    }
    Ok(None)
}

/// Some kernels put dormant tunnel devices into every namespace, so the test is for routes rather than interfaces.
fn loopback_only() -> Outcome {
    let v4 = fs::read_to_string("/proc/net/route")?;
    let v6 = fs::read_to_string("/proc/net/ipv6_route").unwrap_or_default();
    let devices = v4.lines().skip(1).filter_map(|row| row.split_whitespace().next());
    let mut devices = devices.chain(v6.lines().filter_map(|row| row.split_whitespace().last()));
    Ok(devices
        .find(|device| *device != "lo")
        .map(|device| format!("there is a route through {device}")))
}

fn expect(status: &str, fields: &[(&str, &str)]) -> Outcome {
    Ok(fields.iter().find_map(|(name, wanted)| {
        let found = status
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
            .map_or("missing", str::trim);
        (found != *wanted).then(|| format!("{name} is {found}"))
    }))
}

fn read_only(setup: &Setup) -> Outcome {
    let kernel = setup.as_root.then_some(Path::new("/proc/sys"));
    for path in setup
        .readable
        .iter()
        .map(Path::new)
        .chain([Path::new("/")])
        .chain(kernel)
    {
        if !rustix::fs::statvfs(path)?.f_flag.contains(StatVfsMountFlags::RDONLY) {
            return Ok(Some(format!("{} is writable", path.display())));
        }
    }
    Ok(None)
}

/// A directory of the same name may exist as a step towards a mount point, so identity decides.
fn hidden(setup: &Setup) -> Outcome {
    let visible = setup.hidden.iter().find(|(path, device, inode)| {
        fs::metadata(path).is_ok_and(|found| (found.dev(), found.ino()) == (*device, *inode))
    });
    Ok(visible.map(|(path, ..)| format!("{} is visible", path.display())))
}
