//! Makes a ticket's cell, proves it, and sends it the work.

use std::{
    io::{Read, Seek},
    time::{Duration, Instant},
};

use fs_err as fs;
use orion_cell::{
    plan::{Plan, json},
    proof,
};
use orion_engine::{Cell, CellId, Engine, Kind as CellKind, Place, bundle::RuntimeBundle, interrupt, role};
use orion_gateway::LoopbackPorts;
use orion_journal::{End, Kind, State, Status};
use orion_policy::{Machine, Places, Policy, config::NetworkConfig, environment, finding::Level, network::Mode};
use orion_workspace::RunEntry;
use sha2::{Digest, Sha256};

use super::{
    Away, OnEngine, VERSION,
    follower::{Follower, Manner},
    protocol::{Brief, GUEST_PORT, KEYS_FILE, Keys},
};
use crate::{Context, Error, Request, Result, control::StopRequest, ending, life::Life, work::Errand};

/// Between two attempts on an engine that is full. Each run waits up to twice as long, so that they take turns.
const RETRY: Duration = Duration::from_secs(3);

/// After this long behind other runs, one counts as queued, and `--detach` returns.
const LONG_WAIT: Duration = Duration::from_secs(60);

pub struct Outpost {
    engine: Box<dyn Engine>,
    kit: RuntimeBundle,
    image: String,
}

/// The settings that are about the operator's own machine.
fn left_behind(policy: &Policy, inherits: bool) -> Vec<&'static str> {
    let (network, filesystem) = (&policy.network, &policy.filesystem);
    let settings = [
        ("network.host_ports", !network.host_ports.is_empty()),
        ("network.publish", !network.publish.is_empty()),
        ("filesystem.read", !filesystem.read.is_empty()),
        ("filesystem.write", !filesystem.write.is_empty()),
        ("git.gateway", policy.git.gateway.value),
        ("delegation.inherit_operator_config", inherits),
    ];
    settings
        .into_iter()
        .filter_map(|(key, is_set)| is_set.then_some(key))
        .collect()
}

impl Outpost {
    /// Refuses, before anything is made, an engine that cannot be used.
    pub fn reach(
        context: &Context,
        OnEngine {
            host,
            image,
            linux_binary,
        }: OnEngine,
    ) -> Result<Self> {
        (context.talk)(&format!("on {}", host.describe()));
        let engine = context.engine(&host)?;
        engine.cells(CellKind::Ticket)?;
        Ok(Self {
            kit: RuntimeBundle::find(&*engine, linux_binary.as_deref(), &*context.talk)?,
            engine,
            image: image.to_string(),
        })
    }

    pub fn work(self, life: &mut Life<'_>, mut request: Request, errand: Errand) -> Result<End> {
        life.ticket
            .project
            .update_task(|task| task.record(life.entry.clone()))?;
        let cell = CellId {
            kind: CellKind::Ticket,
            name: orion_cell::random(6)?.parse().map_err(std::io::Error::other)?,
        };
        let mut away = Away {
            version: VERSION,
            run: life.entry.clone(),
            host: self.engine.target().clone(),
            cell,
            own_events: None,
            end: None,
        };
        interrupt::catch()?;
        away.save(&life.ticket)?;
        let manner = if request.detach.is_some() {
            Manner::Detached
        } else {
            Manner::Watching {
                is_aside: request.aside,
            }
        };
        let mut follower = Follower::new(&*self.engine);
        match self.send(life, &mut away, &mut request, errand) {
            Ok(None) => {}
            // Once the brief may have arrived, only the engine can say whether the run has begun.
            Err(error) if away.own_events.is_some() => (life.context.talk)(&format!("warning: {error}")),
            unsent => {
                interrupt::shielded(|| follower.dismiss(life, &away))?;
                return match unsent {
                    Err(Error::Engine(orion_engine::Error::Interrupted(signal))) => {
                        Ok(ending::stopped(rustix::process::Signal::from_named_raw(signal)))
                    }
                    other => other.map(|end| end.unwrap_or_else(|| ending::stopped(None))),
                };
            }
        }
        request.detach.take().map(|detach| detach(&life.ticket)).transpose()?;
        let end = follower.follow(life, &away, manner)?;
        end.ok_or_else(|| away.refusal(&life.ticket))
    }

    /// Returns the run's end if it is stopped while it waits for room.
    fn send(
        &self,
        life: &mut Life<'_>,
        away: &mut Away,
        request: &mut Request,
        mut errand: Errand,
    ) -> Result<Option<End>> {
        let Context {
            policy,
            operator,
            registries,
            progress,
            ..
        } = life.context;
        let _shown = progress("starting the containers and proving their boundary");
        let (model, inherits) = if let Errand::Agent(engagement) = &mut errand {
            engagement.leave_home()
        } else {
            Default::default()
        };
        if let keys @ [_, ..] = &left_behind(policy, inherits)[..] {
            life.warn(format!("going on without {}, which no engine has", keys.join(", ")))?;
        }
        let routes = policy
            .network
            .routes
            .values()
            .map(|route| route.value.token_variable.as_str());
        let routes = routes
            .filter_map(|name| Some((name.to_owned(), operator.text(name)?.to_owned())))
            .collect();
        let mut parcel = life.ticket.pack(life.boundary)?;
        let Some(cell) = self.start(life, &away.cell, &Keys { model, routes }, request)? else {
            return Ok(Some(ending::stopped(None)));
        };

        let findings = proof::prove(&*self.engine, &cell, &self.kit, None)?;
        let names = |failed: bool| {
            findings
                .iter()
                .filter(|it| (it.level == Level::Fail) == failed)
                .map(|it| it.check.to_owned())
                .collect()
        };
        let is_watched = findings
            .iter()
            .any(|finding| finding.check == "limits" && finding.level == Level::Warn);
        let (memory, processes) = (
            "container".to_owned(),
            if is_watched { "watchdog" } else { "container" }.to_owned(),
        );
        let found = orion_journal::Boundary {
            passed: names(false),
            failed: names(true),
            landlock: false,
            memory,
            processes,
        };
        if let Err(refusal) = proof::require(&findings, &format!("orion mission preflight --host {}", away.host)) {
            life.journal.record(Kind::Boundary(found))?;
            return Err(refusal.into());
        }

        let places = Places::default();
        let mut env = environment::build(policy, &Machine::default(), &places, &operator.variables);
        // Unless the operator sets one, the image's PATH stands.
        env.retain(|name, value| name != "PATH" || !value.is_empty());
        registries
            .variables
            .iter()
            .for_each(|(name, value)| _ = env.entry(name.into()).or_insert(value.into()));
        let settings = registries
            .files
            .iter()
            .map(|(name, text)| (format!("/etc/{name}"), text.clone()));
        let brief = Brief {
            entry: life.entry.clone(),
            ticket: life.ticket.state.clone(),
            policy: policy.clone(),
            errand: Some(errand),
            found,
            env: env.into_iter().collect(),
            files: settings.chain([(places.orion(), self.kit.script())]).collect(),
            has_agents_md: life
                .ticket
                .worktree()
                .join("AGENTS.md")
                .symlink_metadata()
                .is_ok_and(|found| found.is_file()),
            parcel_length: parcel.metadata()?.len(),
        };
        parcel.rewind()?;
        let load = self.engine.call(&cell.id, Place::Gateway, &role(&["load"]))?;
        life.journal.sync()?;
        away.own_events = Some(life.journal.events());
        away.save(&life.ticket)?;
        load.spawn()?
            .feed(format!("{}\n", json(&brief)?).as_bytes().chain(parcel))?;
        Ok(None)
    }

    fn plan(&self, context: &Context, id: &CellId, keys: &Keys) -> Result<Cell> {
        let (network, limits, talk) = (&context.policy.network, &context.policy.limits, &*context.talk);
        self.engine.pull(&self.image, None, talk)?;
        let private_ranges = network.private_ranges.iter().map(|range| range.value).collect();
        // The model has a route too, and the plan adds the proxy.
        let ports = LoopbackPorts::default().ports(network.routes.len() as u16 + 1);
        let plan = Plan {
            id: id.clone(),
            bundle: &self.kit,
            gateway_image: self.engine.provide(&self.kit.recipe, None, talk)?,
            agent_image: self.image.clone(),
            gateway_role: "warden",
            agent_role: "guest",
            network: NetworkConfig {
                mode: Some(network.mode.value.max(Mode::Allowlist)),
                private_ranges,
                ..NetworkConfig::default()
            },
            ports: ports
                .filter(|port| *port != orion_gateway::PROXY_ADDRESS.port())
                .chain([GUEST_PORT])
                .collect(),
            memory: limits.memory.value.0,
            processes: limits.processes.value.get(),
            secrets: [(KEYS_FILE.to_owned(), json(keys)?)].into(),
            config: Default::default(),
        };
        Ok(plan.cell(&context.operator.variables)?)
    }

    /// Starts the cell once the engine has room. None if the run is stopped first.
    ///
    /// This machine's runs start one at a time, and one that gets half a cell gives it back. Otherwise the halves of many
    /// could fill a quota for ever.
    fn start(&self, life: &Life<'_>, id: &CellId, keys: &Keys, request: &mut Request) -> Result<Option<Cell>> {
        let (stop, mut cell, mut waits_for) = (StopRequest::of(&life.ticket, &life.entry.id), None, None);
        let (dir, name) = (
            life.context.operator.orion_home.join("engines"),
            Sha256::digest(self.engine.target().to_string()),
        );
        let turn = fs::create_dir_all(&dir)
            .and_then(|()| fs::File::create(dir.join(hex::encode(&name[..8]))))?
            .into_file();
        let announce = |status, reason: String| {
            life.journal.record(Kind::State(State { status, reason }))?;
            Ok::<_, Error>(life.ticket.project.update_task(|task| {
                task.record(RunEntry {
                    status,
                    ..life.entry.clone()
                })
            })?)
        };
        let mut queue = |waits_for: &mut Option<_>, what: &'static str, reason: String| {
            if waits_for.replace(what) != Some(what) {
                (life.context.talk)(&format!("queued: {reason}"));
                announce(Status::Queued, reason)?;
            }
            Ok::<_, Error>(request.detach.take().map_or(Ok(()), |detach| detach(&life.ticket))?)
        };
        let mut not_before = Instant::now();
        while !stop.is_made() {
            interrupt::check()?;
            if Instant::now() < not_before || turn.try_lock().is_err() {
                if waits_for.is_none() && not_before.elapsed() > LONG_WAIT {
                    queue(
                        &mut waits_for,
                        "its turn",
                        "behind other runs that are starting there".to_owned(),
                    )?;
                }
                std::thread::sleep(Duration::from_millis(100));
                continue;
            }
            let planned = cell.take().map_or_else(|| self.plan(life.context, id, keys), Ok)?;
            let mut meanwhile = |no_room: Option<&str>| match no_room {
                _ if stop.is_made() => Err(orion_engine::Error::Cancelled),
                Some(reason) => queue(&mut waits_for, "a node", reason.to_owned())
                    .map_err(|error| std::io::Error::other(error).into()),
                None => Ok(()),
            };
            match self.engine.start(&planned, &mut meanwhile) {
                Err(_) if stop.is_made() => break,
                Err(orion_engine::Error::Full(reason)) => {
                    self.engine.destroy(id)?;
                    turn.unlock()?;
                    queue(&mut waits_for, "room", reason)?;
                }
                started => {
                    started?;
                    waits_for
                        .map(|_| announce(Status::Running, "the wait is over".to_owned()))
                        .transpose()?;
                    return Ok(Some(planned));
                }
            }
            (cell, not_before) = (Some(planned), Instant::now() + RETRY.mul_f64(1.0 + fastrand::f64()));
        }
        Ok(None)
    }
}
