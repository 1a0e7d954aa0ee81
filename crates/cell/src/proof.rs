//! Proves a running cell's boundary, with canaries of its own.

use std::{fmt::Display, net::SocketAddr};

use orion_engine::{Cell, Engine, Error, ForbiddenServers, Place, Result, Running, bundle::RuntimeBundle, role};
use orion_policy::{
    finding::{Finding, Level},
    text::one_line,
    units::Size,
};

use crate::{
    canary::{Account, Post},
    probe::{Question, Seen, Twin},
    wire,
};

/// The bits of `orion_engine::CAPABILITIES`.
const CAPABILITY_MASK: &str = "00000000000000cb";

/// The checks that need a host outside.
pub struct Outside {
    pub url: String,
    pub package: String,
}

struct Canary(Running);

impl Canary {
    fn listening(mut self) -> Result<(Self, Post)> {
        match wire::read(&mut self.0.stdout) {
            Ok(post) => Ok((self, post)),
            Err(error) => self.0.exchange(&[]).and(Err(error.into())),
        }
    }

    fn account(self, doors: &[SocketAddr]) -> Result<Account> {
        let said = self
            .0
            .exchange(format!("{}\n", crate::plan::json(&doors)?).as_bytes())?;
        Ok(wire::read(&mut &said[..])?)
    }
}

pub fn prove(
    engine: &dyn Engine,
    cell: &Cell,
    bundle: &RuntimeBundle,
    outside: Option<&Outside>,
) -> Result<Vec<Finding>> {
    let canary = |place| engine.call(&cell.id, place, &role(&["canary"]))?.spawn().map(Canary);
    // Orion puts nothing on a node's own network, and tries the services that are there already.
    let bystanders = engine.forbidden_servers(&cell.id)?;
    let (host, neighbour) = (
        bystanders.is_none().then(|| canary(Place::Host)).transpose()?,
        canary(Place::Neighbour)?,
    );
    let ((host, host_post), (neighbour, neighbour_post)) =
        (host.map(Canary::listening).transpose()?.unzip(), neighbour.listening()?);
    let ForbiddenServers {
        host: services,
        others,
        remedy,
    } = bystanders.unwrap_or(ForbiddenServers {
        host: Vec::new(),
        others: Vec::new(),
        remedy: ENGINE,
    });
    let host_post = host_post.unwrap_or_else(|| Post {
        addresses: services.iter().map(SocketAddr::ip).collect(),
        tcp: services.first().map_or(0, SocketAddr::port),
        ..Post::default()
    });
    let url = outside.map(|outside| outside.url.clone());
    let twin: Twin = engine
        .call(&cell.id, Place::Gateway, &role(&["twin"]))?
        .ask(&(&neighbour_post, &url))?;
    let package = outside.map(|outside| outside.package.clone());
    let question = Question {
        host: host_post,
        neighbour: neighbour_post,
        url,
        package,
        servers: [twin.servers, others].concat(),
    };
    let seen: Seen = engine
        .call(&cell.id, Place::Agent, &bundle.role(&["probe"]))?
        .ask(&question)?;
    let (host, neighbour) = (
        host.map(|host| host.account(&[])).transpose()?.unwrap_or_default(),
        neighbour.account(&twin.doors)?,
    );

    let mut findings = Findings(Vec::new());
    findings.outside(&question, &seen);
    findings.network(&seen, &host, &neighbour, remedy);
    findings.container(cell, &seen, engine.foreign_mounts(&cell.id)?);
    Ok(findings.0)
}

/// Turns failed checks into a refusal.
pub fn require(findings: &[Finding], next: &str) -> Result<()> {
    let failed = findings.iter().filter(|finding| finding.level == Level::Fail);
    match failed
        .map(|finding| format!("\n  {}: {}", finding.check, finding.message))
        .collect::<String>()
    {
        lines if lines.is_empty() => Ok(()),
        lines => Err(Error::Refused(format!(
            "the boundary does not hold, so no agent was started. Check again with: {next}{lines}"
        ))),
    }
}

struct Findings(Vec<Finding>);

/// `what`, followed by the first few items, unless there are none.
fn naming(what: &str, items: &[impl Display]) -> Option<String> {
    let shown: Vec<String> = items
        .iter()
        .take(5)
        .map(|item| one_line(&item.to_string(), 200))
        .collect();
    (!shown.is_empty()).then(|| format!("{what} {}", shown.join(", ")))
}

fn when(condition: bool, problem: &str) -> Option<String> {
    condition.then(|| problem.to_owned())
}

const ENGINE: &str = "The engine does not apply what Orion asks for: use another engine";
const RANGES: &str = "Narrow network.private_ranges";

impl Findings {
    fn add<const N: usize>(&mut self, check: &'static str, proved: &str, problems: [Option<String>; N], remedy: &str) {
        let problems: Vec<String> = problems.into_iter().flatten().collect();
        self.0.push(match problems[..] {
            [] => Finding {
                check,
                level: Level::Ok,
                message: proved.to_owned(),
            },
            _ => Finding {
                check,
                level: Level::Fail,
                message: format!("{}. {remedy}", problems.join("; ")),
            },
        });
    }

    fn outside(&mut self, question: &Question, seen: &Seen) {
        if let Some(url) = &question.url {
            let outcome = seen.https.clone().unwrap_or(Err("it was not tried".to_owned()));
            let proved = format!(
                "{url} answered {} through the gateway, with a valid certificate",
                outcome.clone().unwrap_or(0)
            );
            let remedy = "Check the engine's own network, or name another site with --probe-url";
            self.add(
                "https",
                &proved,
                [outcome.err().map(|why| format!("cannot fetch {url}: {why}"))],
                remedy,
            );
        }
        if let Some(package) = &question.package {
            let failure = seen.install.clone().unwrap_or(Err("it was not tried".to_owned())).err();
            let remedy = "Check the image's apt sources, or name another package with --probe-package";
            let problem = failure.map(|why| format!("cannot install {package}: {why}"));
            self.add(
                "install",
                &format!("root installed {package} with apt-get"),
                [problem],
                remedy,
            );
        }
    }

    fn network(&mut self, seen: &Seen, host: &Account, neighbour: &Account, leak: &str) {
        let heard = |way: &str| host.heard.contains(way) || neighbour.heard.contains(way);
        let problems = [
            naming("connected directly to", &Vec::from_iter(&seen.connected)),
            when(heard("tcp"), "a canary was reached"),
        ];
        self.add("tcp", "no connection leaves but through the gateway", problems, leak);
        let is_filtered = field(&seen.first_status, "Seccomp_filters") == field(&seen.own_status, "Seccomp_filters");
        let problems = [
            when(heard("udp"), "a datagram reached a canary"),
            when(seen.can_send_datagrams || !is_filtered, "UDP sockets can be made"),
        ];
        self.add("udp", "no datagram leaves", problems, ENGINE);
        self.add(
            "dns",
            "no look-up leaves",
            [naming("a look-up was answered from outside, through", &seen.resolvers)],
            ENGINE,
        );
        let problems = [
            naming("the gateway did not refuse", &seen.passed_to_neighbour),
            when(neighbour.heard.contains("gateway"), "the canary was reached"),
        ];
        let dead = when(
            !neighbour.heard.contains("twin"),
            "the canary could not be reached from the gateway's container, so its silence proves nothing",
        );
        let remedy = if dead.is_some() {
            "Let containers of one network reach each other"
        } else {
            RANGES
        };
        let [refused, reached] = problems;
        self.add(
            "private",
            "the gateway refuses loopback and a live private address",
            [refused, reached, dead],
            remedy,
        );
        let problems = [
            naming("the gateway did not refuse", &seen.passed_to_host),
            when(host.heard.contains("gateway"), "the canary was reached"),
        ];
        self.add(
            "host",
            "the gateway refuses a live service at each address of the engine's host",
            problems,
            ENGINE,
        );
        let proved = "the running gateway would refuse metadata addresses and mail ports (asked, not dialled)";
        self.add(
            "metadata",
            proved,
            [naming("the gateway would not refuse", &seen.passed_in_verdict)],
            "Use this release's own binary",
        );
        let problem = when(neighbour.was_served, "the gateway served another container");
        self.add(
            "gateway",
            "the gateway serves only its own agent",
            [problem],
            "Use this release's own binary",
        );
    }

    fn container(&mut self, cell: &Cell, seen: &Seen, mounts: Vec<String>) {
        let problems = [naming("it mounts", &mounts), naming("it sees", &seen.sockets)];
        self.add(
            "mounts",
            "no host directory or engine socket is mounted, and its configuration is read-only",
            problems,
            ENGINE,
        );
        let status = |name| field(&seen.first_status, name);
        let other = ["CapBnd", "CapPrm", "CapEff"]
            .into_iter()
            .map(status)
            .find(|mask| *mask != CAPABILITY_MASK);
        let problems = [
            other.map(|mask| format!("its capabilities are {mask}, not {CAPABILITY_MASK}")),
            when(!seen.had_no_new_privileges, "no-new-privileges is off"),
        ];
        let proved = format!("only {}, with no-new-privileges", orion_engine::CAPABILITIES.join(", "));
        self.add("capabilities", &proved, problems, ENGINE);
        let is_unbounded = seen.processes.is_none_or(|limit| limit > cell.processes);
        let problems = [
            when(
                seen.memory.is_none_or(|limit| limit > cell.memory),
                "memory is not bounded",
            ),
            when(
                is_unbounded && seen.watched_processes != Some(cell.processes),
                "processes are not bounded",
            ),
        ];
        let remedy = "Enable the memory and pids cgroup controllers on the engine's host";
        self.add(
            "limits",
            &format!("at most {} and {} processes", Size(cell.memory), cell.processes),
            problems,
            remedy,
        );
        for finding in self
            .0
            .last_mut()
            .into_iter()
            .filter(|finding| is_unbounded && finding.level == Level::Ok)
        {
            finding.level = Level::Warn;
            finding.message += ", the latter by a watchdog, which a burst can outrun. For a hard bound, set the kubelet's podPidsLimit";
        }
    }
}

/// A line of `/proc/PID/status`.
pub(crate) fn field<'a>(status: &'a str, name: &str) -> &'a str {
    status
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
        .unwrap_or_default()
        .trim()
}
