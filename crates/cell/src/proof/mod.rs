//! Proves a running cell's boundary.
//!
//! Two canaries listen where the agent must not reach: one on the engine's host, and a *neighbour* at a private
//! address. A probe in the agent's container tries every way to them. Then the reports of all three are judged.

pub(crate) mod canary;
pub(crate) mod gateway_probe;
mod judge;
mod messages;
pub(crate) mod probe;

use std::net::SocketAddr;

use judge::{Observations, USE_ANOTHER_ENGINE};
use messages::{CanaryAddress, CanaryReport, GatewayProbeReport, GatewayProbeRequest, ProbeRequest};
use orion_control::json_lines;
use orion_engine::{Cell, Engine, Error, Place, Result, Running, bundle::RuntimeBundle, role_argv};
use orion_policy::finding::{Finding, Level};

/// What to fetch and to install, for the checks that need a host outside.
pub struct Outside {
    pub url: String,
    pub package: String,
}

pub fn prove(
    engine: &dyn Engine,
    cell: &Cell,
    bundle: &RuntimeBundle,
    outside: Option<&Outside>,
) -> Result<Vec<Finding>> {
    let surroundings = Surroundings::set_up(engine, cell)?;
    let url = outside.map(|outside| outside.url.clone());

    let gateway_request: GatewayProbeRequest = (surroundings.neighbour.address.clone(), url.clone());
    let gateway_probe = engine.call(&cell.id, Place::Gateway, &role_argv(&["twin"]))?;
    let gateway_report: GatewayProbeReport = gateway_probe.ask(&gateway_request)?;

    let request = ProbeRequest {
        host: surroundings.host.address(),
        neighbour: surroundings.neighbour.address.clone(),
        url,
        package: outside.map(|outside| outside.package.clone()),
        servers: [gateway_report.servers, surroundings.other_servers].concat(),
    };
    let probe = engine.call(&cell.id, Place::Agent, &bundle.role_argv(&["probe"]))?;
    let probe_report = probe.ask(&request)?;

    let observations = Observations {
        request,
        probe: probe_report,
        host: surroundings.host.finish()?,
        neighbour: surroundings.neighbour.finish(&gateway_report.listeners)?,
        foreign_mounts: engine.foreign_mounts(&cell.id)?,
        memory_limit: cell.memory,
        process_limit: cell.processes,
        leak_remedy: surroundings.leak_remedy,
    };
    Ok(observations.judge())
}

/// Fails if any check has failed. `check_command` is what the operator can run to check again.
pub fn require(findings: &[Finding], check_command: &str) -> Result<()> {
    let failed_checks: Vec<String> = findings
        .iter()
        .filter(|finding| finding.level == Level::Fail)
        .map(|finding| format!("{}: {}", finding.check, finding.message))
        .collect();
    if failed_checks.is_empty() {
        return Ok(());
    }
    Err(Error::BoundaryBroken {
        check_command: check_command.to_owned(),
        failed_checks,
    })
}

/// The live servers that the agent must not reach.
struct Surroundings {
    host: HostServer,
    neighbour: Canary,
    other_servers: Vec<SocketAddr>,
    /// What the operator should do if one is reached directly.
    leak_remedy: &'static str,
}

impl Surroundings {
    fn set_up(engine: &dyn Engine, cell: &Cell) -> Result<Self> {
        let spawn_canary = |place| engine.call(&cell.id, place, &role_argv(&["canary"]))?.spawn();

        // Orion puts nothing on the network of a cluster's node, and tries the services that are there already.
        if let Some(servers) = engine.forbidden_servers(&cell.id)? {
            return Ok(Self {
                host: HostServer::Service(servers.host),
                neighbour: Canary::once_listening(spawn_canary(Place::Neighbour)?)?,
                other_servers: servers.others,
                leak_remedy: servers.remedy,
            });
        }

        // Both are spawned before either is waited for, so that their containers start at the same time.
        let host = spawn_canary(Place::Host)?;
        let neighbour = spawn_canary(Place::Neighbour)?;
        Ok(Self {
            host: HostServer::Canary(Box::new(Canary::once_listening(host)?)),
            neighbour: Canary::once_listening(neighbour)?,
            other_servers: Vec::new(),
            leak_remedy: USE_ANOTHER_ENGINE,
        })
    }
}

/// What listens on the machine that the agent runs on.
enum HostServer {
    Canary(Box<Canary>),
    /// A service that is not Orion's, at each of its addresses. It gives no report.
    Service(Vec<SocketAddr>),
}

impl HostServer {
    fn address(&self) -> CanaryAddress {
        match self {
            Self::Canary(canary) => canary.address.clone(),
            Self::Service(addresses) => CanaryAddress {
                addresses: addresses.iter().map(SocketAddr::ip).collect(),
                tcp_port: addresses.first().map_or(0, SocketAddr::port),
                ..CanaryAddress::default()
            },
        }
    }

    fn finish(self) -> Result<CanaryReport> {
        match self {
            Self::Canary(canary) => canary.finish(&[]),
            Self::Service(_) => Ok(CanaryReport::default()),
        }
    }
}

struct Canary {
    process: Running,
    address: CanaryAddress,
}

impl Canary {
    fn once_listening(mut process: Running) -> Result<Self> {
        match json_lines::read(&mut process.stdout) {
            Ok(address) => Ok(Self { process, address }),
            Err(read_error) => {
                // If the command has failed, its own error says more.
                process.finish()?;
                Err(read_error.into())
            }
        }
    }

    /// Has it try the gateway's listeners, and returns its report.
    fn finish(self, gateway_listeners: &[SocketAddr]) -> Result<CanaryReport> {
        let output = self.process.exchange(&json_lines::encode(&gateway_listeners)?)?;
        Ok(json_lines::read(&mut output.as_slice())?)
    }
}
