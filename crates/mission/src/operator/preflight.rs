//! Shows what a mission would get on an engine, without starting one.

use orion_cell::{
    proof::{self, Outside},
    throwaway,
};
use orion_policy::{Policy, finding::Finding, target::Name};

use super::{
    cell::{self, CellContents, ImageSources, Images},
    error::Result,
    missions::{Missions, cell_id},
};

/// What becomes of the images that a preflight builds.
#[derive(Debug, Clone, Copy)]
pub enum PreflightImages {
    Keep,
    Remove,
}

/// Proves the boundary in a cell that is made for it, with no credential.
pub fn preflight(
    missions: &Missions<'_>,
    policy: &Policy,
    sources: &ImageSources,
    outside: &Outside,
    built_images: PreflightImages,
) -> Result<Vec<Finding>> {
    let engine = &*missions.engine;
    let marker_dir = missions.operator.orion_home.join("preflights");
    let findings = throwaway::with(engine, &marker_dir, missions.say, |id| {
        let owner = match built_images {
            PreflightImages::Keep => None,
            PreflightImages::Remove => Some(id),
        };
        let images = sources.provide(missions, owner)?;
        let cell = cell::plan(missions, id, policy, &images, CellContents::default())?;

        (missions.say)("starting the containers and trying the ways out");
        engine.start(&cell, &mut orion_engine::say_once_if_full(missions.say))?;
        proof::prove(engine, &cell, &images.bundle, Some(outside))
    })?;
    Ok(findings)
}

/// What `start` would send to a cluster. Nothing is built or pushed, so the images that Orion builds have no tag yet.
pub fn manifests(
    missions: &Missions<'_>,
    policy: &Policy,
    sources: &ImageSources,
    name: &Name,
) -> Result<serde_json::Value> {
    let registry = match &policy.kubernetes.registry {
        Some(setting) => setting.value.to_string(),
        None => "REGISTRY".to_owned(),
    };
    let images = Images {
        bundle: sources.find_bundle(missions)?,
        gateway: format!("{registry}/orion-gateway:HASH"),
        agent: match &sources.image {
            Some(image) => image.to_string(),
            None => format!("{registry}/orion-agent:HASH"),
        },
    };
    let cell = cell::plan(missions, &cell_id(name), policy, &images, CellContents::default())?;
    Ok(missions.engine.manifests(&cell)?)
}
