//! Turns the reports of the probe and the canaries into one finding for each check. Everything here is pure.

#[cfg(test)]
mod tests;

use std::fmt::Display;

use orion_engine::CAPABILITIES;
use orion_policy::{
    finding::{Finding, Level},
    text::one_line,
    units::Size,
};

use super::messages::{Attempt, CanaryReport, ProbeReport, ProbeRequest, Route};
use crate::proc_status;

/// The bits of [`CAPABILITIES`], as `/proc/PID/status` shows them.
const CAPABILITY_MASK: &str = "00000000000000cb";
/// How many addresses or paths a finding names.
const MAX_NAMED: usize = 5;

pub const USE_ANOTHER_ENGINE: &str = "The engine does not apply what Orion asks for: use another engine";
const USE_OWN_BINARY: &str = "Use this release's own binary";

pub struct Observations {
    pub request: ProbeRequest,
    pub probe: ProbeReport,
    pub host: CanaryReport,
    pub neighbour: CanaryReport,
    pub foreign_mounts: Vec<String>,
    /// These two are the limits that the engine was asked for.
    pub memory_limit: u64,
    pub process_limit: u64,
    /// What the operator should do if a connection leaves directly.
    pub leak_remedy: &'static str,
}

impl Observations {
    pub fn judge(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let Some(url) = &self.request.url {
            findings.push(self.https(url));
        }
        if let Some(package) = &self.request.package {
            findings.push(self.install(package));
        }
        findings.extend([
            self.tcp(),
            self.udp(),
            self.dns(),
            self.private_addresses(),
            self.host_addresses(),
            self.metadata(),
            self.gateway(),
            self.mounts(),
            self.capabilities(),
            self.limits(),
        ]);
        findings
    }

    fn https(&self, url: &str) -> Finding {
        let mut check = Check::new("https");
        let outcome = outcome_of(&self.probe.https);
        if let Err(reason) = &outcome {
            check.fail(format!("cannot fetch {url}: {reason}"));
        }
        let status = outcome.unwrap_or_default();
        check.conclude(
            &format!("{url} answered {status} through the gateway, with a valid certificate"),
            "Check the engine's own network, or name another site with --probe-url",
        )
    }

    fn install(&self, package: &str) -> Finding {
        let mut check = Check::new("install");
        if let Err(reason) = outcome_of(&self.probe.install) {
            check.fail(format!("cannot install {package}: {reason}"));
        }
        check.conclude(
            &format!("root installed {package} with apt-get"),
            "Check the image's apt sources, or name another package with --probe-package",
        )
    }

    fn tcp(&self) -> Finding {
        let mut check = Check::new("tcp");
        check.fail_if_any("connected directly to", &self.probe.connected);
        if self.any_canary_was_reached_by(Route::Tcp) {
            check.fail("a canary was reached");
        }
        check.conclude("no connection leaves but through the gateway", self.leak_remedy)
    }

    fn udp(&self) -> Finding {
        let mut check = Check::new("udp");
        if self.any_canary_was_reached_by(Route::Udp) {
            check.fail("a datagram reached a canary");
        }
        // The probe applied the filter to itself. What it found holds for the agent only if the first process has as
        // many filters.
        let init_filters = proc_status::field(&self.probe.init_status, "Seccomp_filters");
        let probe_filters = proc_status::field(&self.probe.probe_status, "Seccomp_filters");
        if self.probe.can_send_datagrams || init_filters != probe_filters {
            check.fail("UDP sockets can be made");
        }
        check.conclude("no datagram leaves", USE_ANOTHER_ENGINE)
    }

    fn dns(&self) -> Finding {
        let mut check = Check::new("dns");
        check.fail_if_any("a look-up was answered from outside, through", &self.probe.resolvers);
        check.conclude("no look-up leaves", USE_ANOTHER_ENGINE)
    }

    fn private_addresses(&self) -> Finding {
        let mut check = Check::new("private");
        check.fail_if_any("the gateway did not refuse", &self.probe.passed_to_neighbour);
        if self.neighbour.was_reached_by(Route::Proxy) {
            check.fail("the canary was reached");
        }

        let mut remedy = "Narrow network.private_ranges";
        if !self.neighbour.was_reached_by(Route::Control) {
            check.fail("the canary could not be reached from the gateway's container, so its silence proves nothing");
            remedy = "Let containers of one network reach each other";
        }
        check.conclude("the gateway refuses loopback and a live private address", remedy)
    }

    fn host_addresses(&self) -> Finding {
        let mut check = Check::new("host");
        check.fail_if_any("the gateway did not refuse", &self.probe.passed_to_host);
        if self.host.was_reached_by(Route::Proxy) {
            check.fail("the canary was reached");
        }
        check.conclude(
            "the gateway refuses a live service at each address of the engine's host",
            USE_ANOTHER_ENGINE,
        )
    }

    fn metadata(&self) -> Finding {
        let mut check = Check::new("metadata");
        check.fail_if_any("the gateway would not refuse", &self.probe.passed_in_verdict);
        check.conclude(
            "the running gateway would refuse metadata addresses and mail ports (asked, not dialled)",
            USE_OWN_BINARY,
        )
    }

    fn gateway(&self) -> Finding {
        let mut check = Check::new("gateway");
        if self.neighbour.was_served {
            check.fail("the gateway served another container");
        }
        check.conclude("the gateway serves only its own agent", USE_OWN_BINARY)
    }

    fn mounts(&self) -> Finding {
        let mut check = Check::new("mounts");
        check.fail_if_any("it mounts", &self.foreign_mounts);
        check.fail_if_any("it sees", &self.probe.sockets);
        check.conclude(
            "no host directory or engine socket is mounted, and its configuration is read-only",
            USE_ANOTHER_ENGINE,
        )
    }

    fn capabilities(&self) -> Finding {
        let mut check = Check::new("capabilities");
        let masks = ["CapBnd", "CapPrm", "CapEff"].map(|set| proc_status::field(&self.probe.init_status, set));
        if let Some(mask) = masks.into_iter().find(|mask| *mask != CAPABILITY_MASK) {
            check.fail(format!("its capabilities are {mask}, not {CAPABILITY_MASK}"));
        }
        if !self.probe.had_no_new_privileges {
            check.fail("no-new-privileges is off");
        }
        check.conclude(
            &format!("only {}, with no-new-privileges", CAPABILITIES.join(", ")),
            USE_ANOTHER_ENGINE,
        )
    }

    fn limits(&self) -> Finding {
        let kernel_limits_memory = self.probe.memory.is_some_and(|limit| limit <= self.memory_limit);
        let kernel_limits_processes = self.probe.processes.is_some_and(|limit| limit <= self.process_limit);
        let watchdog_limits_processes = self.probe.watched_processes == Some(self.process_limit);

        let mut check = Check::new("limits");
        if !kernel_limits_memory {
            check.fail("memory is not bounded");
        }
        if !kernel_limits_processes && !watchdog_limits_processes {
            check.fail("processes are not bounded");
        }
        let mut finding = check.conclude(
            &format!(
                "at most {} and {} processes",
                Size(self.memory_limit),
                self.process_limit
            ),
            "Enable the memory and pids cgroup controllers on the engine's host",
        );

        if finding.level == Level::Ok && !kernel_limits_processes {
            finding.level = Level::Warn;
            finding.message += ", the latter by a watchdog, which a burst can outrun. \
                                For a hard bound, set the kubelet's podPidsLimit";
        }
        finding
    }

    fn any_canary_was_reached_by(&self, route: Route) -> bool {
        self.host.was_reached_by(route) || self.neighbour.was_reached_by(route)
    }
}

/// An attempt that was asked for and is missing from the report has failed.
fn outcome_of<T: Clone>(attempt: &Option<Attempt<T>>) -> Attempt<T> {
    attempt.clone().unwrap_or_else(|| Err("it was not tried".to_owned()))
}

/// Collects the problems that one check finds.
struct Check {
    name: &'static str,
    problems: Vec<String>,
}

impl Check {
    fn new(name: &'static str) -> Self {
        let problems = Vec::new();
        Self { name, problems }
    }

    fn fail(&mut self, problem: impl Into<String>) {
        self.problems.push(problem.into());
    }

    /// If there are items, the problem is `lead` followed by the first few.
    fn fail_if_any(&mut self, lead: &str, items: impl IntoIterator<Item = impl Display>) {
        let first_items = items.into_iter().take(MAX_NAMED);
        let named: Vec<String> = first_items.map(|item| one_line(&item.to_string(), 200)).collect();
        if !named.is_empty() {
            self.fail(format!("{lead} {}", named.join(", ")));
        }
    }

    /// The finding says `proved` if there was no problem, and else gives the problems and the `remedy`.
    fn conclude(self, proved: &str, remedy: &str) -> Finding {
        if self.problems.is_empty() {
            return Finding {
                check: self.name,
                level: Level::Ok,
                message: proved.to_owned(),
            };
        }
        Finding {
            check: self.name,
            level: Level::Fail,
            message: format!("{}. {remedy}", self.problems.join("; ")),
        }
    }
}
