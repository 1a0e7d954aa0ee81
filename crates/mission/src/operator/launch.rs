//! Builds a mission's cell, proves its boundary, and only then lets the scheduler begin.

use std::path::{Path, PathBuf};

use orion_cell::{
    plan::{Plan, json},
    proof::{self, Outside},
    throwaway,
};
use orion_engine::{Archive, Cell, CellId, Error, Files, Recipe, Result, bundle::RuntimeBundle, interrupt};
use orion_gateway::notify::Slack;
use orion_policy::{
    Origin, Policy, Sourced,
    config::NetworkConfig,
    finding::Finding,
    network::Mode,
    target::{ImageName, Name},
};

use super::{
    Missions, cell,
    index::{self, Known},
    model,
};
use crate::{
    control::{Order, Status},
    gateway::{SETUP_FILE, Setup},
    protocol::{MODEL_PORT, SCHEDULER_PORT},
    record::{Limits, MissionSpec, Phase},
    runner::{EXTENSION_FILE, MODEL_FILE},
    scheduler::MAX_TEXT,
};

const DEFAULT_BASE: &str = "node:22-bookworm-slim";

/// What the two images are made from.
#[derive(Clone)]
pub struct Build {
    pub image: Option<ImageName>,
    pub base_image: Option<ImageName>,
    pub linux_binary: Option<PathBuf>,
}

impl Build {
    pub fn of(policy: &Policy, linux_binary: Option<&Path>) -> std::io::Result<Self> {
        let value = |image: &Option<Sourced<ImageName>>| image.clone().map(|image| image.value);
        let linux_binary = linux_binary.map(std::path::absolute).transpose()?;
        Ok(Self {
            image: value(&policy.mission.image),
            base_image: value(&policy.mission.base_image),
            linux_binary,
        })
    }
}

pub struct Launch {
    pub name: Name,
    /// Of a new mission.
    pub charter: Option<MissionSpec>,
    pub agent_dir: Option<PathBuf>,
    pub pass_login: bool,
    pub linux_binary: Option<PathBuf>,
}

struct Images {
    kit: RuntimeBundle,
    gateway: String,
    agent: String,
}

impl Missions<'_> {
    fn images(&self, build: &Build, owner: Option<&CellId>) -> Result<Images> {
        let kit = RuntimeBundle::find(&*self.engine, build.linux_binary.as_deref(), self.talk)?;
        let agent = match &build.image {
            Some(image) => self
                .engine
                .pull(&image.to_string(), owner, self.talk)
                .map(|()| image.to_string())?,
            None => {
                let (mut context, base) = (
                    Archive::default(),
                    build
                        .base_image
                        .as_ref()
                        .map_or(DEFAULT_BASE.to_owned(), ToString::to_string),
                );
                context.file("packages", include_str!("../../image/packages"))?;
                let recipe = Recipe::build(
                    "orion-agent",
                    &base,
                    include_str!("../../image/Dockerfile").to_owned(),
                    context,
                )?;
                self.engine.provide(&recipe, owner, self.talk)?
            }
        };
        Ok(Images {
            gateway: self.engine.provide(&kit.recipe, owner, self.talk)?,
            kit,
            agent,
        })
    }

    fn plan(&self, id: &CellId, policy: &Policy, images: &Images, setup: &Setup, config: Files) -> Result<Cell> {
        let private_ranges: Vec<_> = policy.network.private_ranges.iter().map(|range| range.value).collect();
        if !private_ranges.is_empty() {
            let ranges: Vec<String> = private_ranges.iter().map(ToString::to_string).collect();
            (self.talk)(&format!(
                "warning: network.private_ranges opens {} to missions too",
                ranges.join(", ")
            ));
        }
        let deny = policy.network.deny.iter().map(|entry| entry.value.clone()).collect();
        let plan = Plan {
            id: id.clone(),
            bundle: &images.kit,
            gateway_image: images.gateway.clone(),
            agent_image: images.agent.clone(),
            gateway_role: "gateway",
            agent_role: "runner",
            network: NetworkConfig {
                mode: Some(Mode::Public),
                deny,
                private_ranges,
                ..NetworkConfig::default()
            },
            ports: vec![SCHEDULER_PORT, MODEL_PORT],
            memory: policy.mission.limits.memory.value.0,
            processes: policy.mission.limits.processes.value.get(),
            secrets: [(SETUP_FILE.to_owned(), json(setup)?)].into(),
            config,
        };
        plan.cell(&self.operator.variables)
    }
}

/// Proves the boundary in a cell that is made for it, with no credential.
pub fn preflight(
    missions: &Missions<'_>,
    policy: &Policy,
    build: &Build,
    outside: &Outside,
    keep_images: bool,
) -> Result<Vec<Finding>> {
    let engine = &*missions.engine;
    throwaway::with(
        engine,
        &missions.operator.orion_home.join("preflights"),
        missions.talk,
        |id| {
            let images = missions.images(build, (!keep_images).then_some(id))?;
            let cell = missions.plan(id, policy, &images, &Setup::default(), Files::new())?;
            (missions.talk)("starting the containers and trying the ways out");
            engine.start(&cell, &mut orion_engine::telling(missions.talk))?;
            proof::prove(engine, &cell, &images.kit, Some(outside))
        },
    )
}

/// What `start` would send to a cluster. Nothing is built or pushed, so the images that Orion builds have no tag yet.
pub fn manifests(missions: &Missions<'_>, policy: &Policy, build: &Build, name: &Name) -> Result<serde_json::Value> {
    let registry = policy
        .kubernetes
        .registry
        .as_ref()
        .map_or("REGISTRY".to_owned(), |registry| registry.value.to_string());
    let images = Images {
        kit: RuntimeBundle::find(&*missions.engine, build.linux_binary.as_deref(), missions.talk)?,
        gateway: format!("{registry}/orion-gateway:HASH"),
        agent: build
            .image
            .as_ref()
            .map_or(format!("{registry}/orion-agent:HASH"), ToString::to_string),
    };
    missions
        .engine
        .manifests(&missions.plan(&cell(name), policy, &images, &Setup::default(), Files::new())?)
}

/// What it had before stays, unless a flag or a higher setting says otherwise.
fn limits(policy: &Policy, before: Option<Limits>) -> Limits {
    fn choose<T: Ord + Copy>(origin: &Origin, set: T, before: Option<T>) -> T {
        match (origin, before) {
            (Origin::Flag, _) | (_, None) => set,
            (Origin::Default, Some(before)) => before,
            (_, Some(before)) => set.max(before),
        }
    }
    let (timeout, tokens) = (&policy.mission.limits.timeout, &policy.mission.limits.max_tokens);
    Limits {
        timeout: choose(&timeout.origin, timeout.value, before.map(|limits| limits.timeout)),
        max_tokens: choose(
            &tokens.origin,
            tokens.value.get(),
            before.map(|limits| limits.max_tokens),
        ),
    }
}

fn check_charter(name: &Name, charter: Option<&MissionSpec>, before: Option<&Status>) -> Result<()> {
    let is_same = |charter: &MissionSpec, before: &Status| {
        let hosts: Vec<String> = charter.expect_hosts.iter().map(ToString::to_string).collect();
        (&charter.goal, &charter.expect, &hosts) == (&before.goal, &before.expect, &before.expect_hosts)
    };
    let bad_pattern = charter.and_then(|charter| regex_lite::Regex::new(charter.expect.as_ref()?).err());
    Err(Error::Refused(
        match (charter, before.filter(|before| !before.goal.is_empty()), bad_pattern) {
            (_, Some(before), _) if before.status == Phase::Completed => {
                format!("{name} is completed. Start another mission under a new name")
            }
            (Some(charter), Some(before), _) if !is_same(charter, before) => {
                format!(
                    "{name} has another goal or expects another reply. Go on with it by giving none, or choose a new name"
                )
            }
            (None, None, _) => format!("{name} needs a goal. Give it as an argument, with --goal-file, or on stdin"),
            (Some(charter), ..) if charter.goal.trim().is_empty() || charter.goal.len() > MAX_TEXT => {
                "a goal needs text, and at most 128 KiB of it".to_owned()
            }
            (.., Some(error)) => format!("--expect is not a regular expression: {error}"),
            _ => return Ok(()),
        },
    ))
}

pub fn start(missions: &Missions<'_>, policy: &Policy, launch: Launch) -> Result<Status> {
    let (Missions { engine, operator, talk }, Launch { name, charter, .. }) = (missions, &launch);
    let (_turn, id, host) = (index::take_turn(operator, name)?, cell(name), engine.target());
    let found = engine.find(&id)?;
    // Its volumes may have outlasted its containers.
    let before = found
        .as_ref()
        .filter(|found| found.gateway_image.is_some())
        .map(|_| missions.order(name, &Order::Status))
        .transpose()?;
    if found.is_none() || before.is_some() {
        check_charter(name, charter.as_ref(), before.as_ref())?;
    }

    let known = index::find(operator, name, host).filter(|_| found.is_some());
    let mut build = Build::of(policy, launch.linux_binary.as_deref())?;
    if let Some(known) = &known {
        build.linux_binary = build.linux_binary.or(known.linux_binary.clone());
        if ![&policy.mission.image, &policy.mission.base_image]
            .into_iter()
            .flatten()
            .any(|image| image.origin == Origin::Flag)
        {
            (build.image, build.base_image) = (known.image.clone(), known.base_image.clone());
        }
    }
    let agent_dir = model::directory(
        operator,
        launch
            .agent_dir
            .clone()
            .or(known.map(|known| known.agent_dir))
            .as_deref(),
        host,
    )?;
    let model::Model {
        name: model,
        route,
        mut files,
    } = model::read(operator, &agent_dir, launch.pass_login, talk)?;
    files.extend(
        [
            (EXTENSION_FILE, include_str!("../../pi/mission.ts")),
            ("AGENTS.md", include_str!("../../pi/AGENTS.md")),
            (MODEL_FILE, &model),
        ]
        .map(|(name, text)| (name.to_owned(), text.to_owned())),
    );
    let webhook = operator.text("ORION_WEBHOOK_URL").map(str::to_owned);
    if webhook.as_ref().is_some_and(|url| {
        !url.parse()
            .is_ok_and(|url: url::Url| matches!(url.scheme(), "http" | "https"))
    }) {
        return Err(Error::Refused(
            "ORION_WEBHOOK_URL is not an http or https URL. Correct or unset it".to_owned(),
        ));
    }
    let setup = Setup {
        model: route,
        slack: Slack::of(|name| operator.text(name)),
        webhook,
    };
    let images = missions.images(&build, None)?;
    let cell = missions.plan(&id, policy, &images, &setup, files)?;

    let begin = || {
        if before.is_some() {
            missions.order(name, &Order::Stop)?;
        }
        found.as_ref().map_or(Ok(()), |_| engine.stop(&id))?;
        let Build {
            image,
            base_image,
            linux_binary,
        } = build;
        index::remember(
            operator,
            &Known {
                version: index::VERSION,
                name: name.clone(),
                host: host.clone(),
                agent_dir,
                image,
                base_image,
                linux_binary,
            },
        )?;
        engine.start(&cell, &mut orion_engine::telling(talk))?;
        let current = missions.order(name, &Order::Open)?;
        check_charter(name, charter.as_ref(), Some(&current))?;
        proof::require(
            &proof::prove(&**engine, &cell, &images.kit, None)?,
            "orion mission preflight",
        )?;
        missions.order(
            name,
            &Order::Start {
                charter: charter.clone(),
                limits: limits(policy, current.limits),
                model,
            },
        )
    };
    begin().inspect_err(|_| {
        let undone = interrupt::shielded(|| match found {
            Some(_) => engine.stop(&id),
            None => engine
                .destroy(&id)
                .and_then(|()| Ok(index::forget(operator, name, host)?)),
        });
        undone
            .err()
            .inspect(|error| talk(&format!("warning: {name} may have left containers behind: {error}")));
    })
}
