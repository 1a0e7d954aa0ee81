//! Checks whether this machine can run tickets, by trying.

use std::process::Command;

use orion_gateway::{CompanyProxy, DNS_ADDRESS, SocketKind};
use orion_host::{Operator, which};
use orion_jail::{Ending, Job, Starting};
use orion_policy::{
    config::Config,
    finding::{Finding, Level},
    network::Loopback,
    text::count,
};

use crate::{
    Context, Error, Result, Scope, Talk,
    boundary::{Enclosure, Local},
};

/// The first git that takes settings from `GIT_CONFIG_COUNT`.
const OLDEST_GIT: (u32, u32) = (2, 31);
const LOW_SPACE: u64 = 1 << 30;

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, check: &'static str, level: Level, message: impl ToString) {
        self.0.push(Finding {
            check,
            level,
            message: message.to_string(),
        });
    }
}

pub fn examine(project: Option<&str>, talk: Talk) -> Vec<Finding> {
    let mut findings = Findings::default();
    let mut context = match load(project, talk, &mut findings) {
        Ok(context) => context,
        Err(error) => {
            findings.add("home", Level::Fail, error);
            return findings.0;
        }
    };
    git(&context, &mut findings);
    network(&mut context, &mut findings);
    match sandbox(&context, &mut findings) {
        Err(error @ Error::Sandbox(_)) => findings.add(
            "sandbox",
            Level::Warn,
            format!("{error}. Until then, `orion run` refuses"),
        ),
        Err(error) => findings.add("sandbox", Level::Fail, error),
        Ok(()) => {}
    }
    findings.0
}

fn load(project: Option<&str>, talk: Talk, findings: &mut Findings) -> Result<Context> {
    let operator = Operator::current()?;
    let home = operator.orion_home.clone();
    tempfile::tempfile_in(&home).map_err(|source| orion_host::HostError::OrionHome {
        path: home.clone(),
        source,
    })?;
    match rustix::fs::statvfs(&home).map(|found| found.f_bavail * found.f_frsize) {
        Ok(free) if free < LOW_SPACE => findings.add(
            "home",
            Level::Warn,
            format!("{} has {} MiB free. Free some space", home.display(), free >> 20),
        ),
        _ => findings.add("home", Level::Ok, home.display()),
    }
    if operator.is_root {
        findings.add(
            "user",
            Level::Warn,
            "a sandbox started by root is still root to the kernel. Prefer an ordinary user",
        );
    }
    let loaded = Scope::chosen(&operator, project)
        .and_then(|scope| Context::load(operator, scope.as_ref(), Config::default(), talk.clone()));
    match &loaded {
        Ok(context) => match context.trust_warning() {
            Some(warning) => findings.add("config", Level::Warn, warning),
            None => findings.add("config", Level::Ok, "the settings are valid"),
        },
        Err(error) => findings.add("config", Level::Fail, error),
    }
    loaded.or_else(|_| Ok(Context::unconfigured(Operator::current()?, None, talk)))
}

fn git(context: &Context, findings: &mut Findings) {
    let said = which(&context.machine, "git").and_then(|git| Command::new(git).arg("--version").output().ok());
    let Some(said) = said.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned()) else {
        return findings.add("git", Level::Fail, orion_workspace::Error::NoGit);
    };
    let mut numbers = said
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|number| number.parse().ok());
    match numbers.next().zip(numbers.next()) {
        Some(version) if version >= OLDEST_GIT => findings.add("git", Level::Ok, said),
        _ => findings.add(
            "git",
            Level::Fail,
            format!("{said} is too old. Install {}.{} or later", OLDEST_GIT.0, OLDEST_GIT.1),
        ),
    }
}

fn network(context: &mut Context, findings: &mut Findings) {
    match CompanyProxy::from_environment(&context.operator.variables) {
        Ok(proxy) => proxy
            .endpoint()
            .into_iter()
            .for_each(|at| findings.add("proxy", Level::Ok, format!("the gateway goes through {at}"))),
        Err(problem) => return findings.add("proxy", Level::Fail, problem),
    }
    match context.learn_registries(true) {
        Ok(false) => findings.add("registries", Level::Ok, "switched off in the settings"),
        Ok(true) if context.registries.warnings.is_empty() => {
            let hosts = count(context.registries.hosts.len() as u64, "host");
            findings.add(
                "registries",
                Level::Ok,
                format!("your package managers use {hosts}; see orion policy"),
            );
        }
        Ok(true) => context
            .registries
            .warnings
            .iter()
            .for_each(|warning| findings.add("registries", Level::Warn, warning)),
        Err(error) => findings.add("registries", Level::Fail, error),
    }
}

fn sandbox(context: &Context, findings: &mut Findings) -> Result<()> {
    let boundary = Local::new(context)?;
    let job = Job {
        argv: ["/bin/sh", "-c", ":"].map(Into::into).into(),
        ..Job::default()
    };
    let (ending, _, said) = boundary.capture(&boundary.host, job, std::io::empty(), &context.operator.orion_home)?;
    if ending != Ending::Exited(0) {
        return Err(Error::Refused(format!(
            "a shell does not run inside ({ending:?} {said}). Check that /bin/sh is under /usr or /bin"
        )));
    }
    let spec = boundary.spec(&boundary.host);
    let sandbox = Starting::new(spec)?.ready()?;
    let checks = count(sandbox.report().checks.len() as u64, "boundary check");
    let Some(network) = sandbox.network() else {
        findings.add("sandbox", Level::Ok, format!("Seatbelt ran a command, after {checks}"));
        differences(context, findings);
        return Ok(());
    };
    findings.add(
        "sandbox",
        Level::Ok,
        format!("bubblewrap ran a command, after {checks}"),
    );

    match sandbox.report().landlock {
        true => findings.add("landlock", Level::Ok, "in force behind the mounts"),
        false => findings.add(
            "landlock",
            Level::Warn,
            "this kernel has none, so the mounts stand alone. Use Linux 5.19 or later with it enabled",
        ),
    }
    let (limits, by) = (&context.policy.limits, sandbox.enforcement());
    let bounds = format!(
        "{} of memory by {}, {} processes by {}",
        limits.memory.value, by.memory, limits.processes.value, by.processes
    );
    match by.memory {
        "watchdog" => findings.add(
            "limits",
            Level::Warn,
            format!("{bounds}. A burst can overshoot; for a cgroup, run in a systemd user session"),
        ),
        _ => findings.add("limits", Level::Ok, bounds),
    }
    let stub = std::net::SocketAddrV4::new(DNS_ADDRESS, 53);
    match network
        .socket(SocketKind::Udp)
        .and_then(|socket| Ok(rustix::net::bind(socket, &stub)?))
    {
        Ok(()) => findings.add("gateway", Level::Ok, "proxy, DNS stub and direct listeners"),
        Err(error) => findings.add(
            "gateway",
            Level::Warn,
            format!(
                "no DNS stub ({error}). Only tools that use the proxy variables will reach the network{}",
                orion_jail::apparmor_advice()
            ),
        ),
    }
    Ok(())
}

/// What is weaker under Seatbelt than under bubblewrap.
fn differences(context: &Context, findings: &mut Findings) {
    match context.policy.network.loopback.value {
        Loopback::Open => findings.add(
            "loopback",
            Level::Warn,
            r#"a run can reach every local service of this Mac. To narrow that to declared ports, set network.loopback to "declared""#,
        ),
        Loopback::Declared => findings.add("loopback", Level::Ok, "only the gateway's and the declared ports"),
    }
    for (check, difference) in [
        (
            "gateway",
            "there is no DNS stub, so only tools that use the proxy variables reach the network",
        ),
        (
            "limits",
            "a watchdog looks once a second, and a command that kills it can outlive its run, still confined",
        ),
        (
            "git",
            "your own git refuses a worktree while a run has it, and submodules stay empty",
        ),
        ("keychain", "a run cannot use it, so an agent needs `orion login`"),
        (
            "macos",
            "this back end has never been run by its authors. Run `orion preflight`, and see docs/macos.md",
        ),
    ] {
        findings.add(check, Level::Warn, difference);
    }
}
