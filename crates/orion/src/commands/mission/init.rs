//! `orion mission init`.

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use orion_agents::pi::config::AUTH_FILE;
use orion_host::Operator;
use orion_mission::operator::model::{self, ModelChoice};
use orion_policy::{config::with_mission_host, target::Target};

use super::connect::{connect, load_context};
use crate::{
    ask,
    cli::mission::Init,
    error::{MissionCommandError, Result},
    exit,
    output::{Card, print},
};

const EMPTY_CONFIG: &[u8] = b"{\n}\n";

pub fn command(project: Option<&str>, arguments: &Init) -> Result<u8> {
    let context = load_context(project, &arguments.place)?;
    let operator = &context.operator;
    let host = &context.policy.mission.host.value;
    // As for a local mission, so that it never writes into the operator's own Pi configuration.
    let dir = model::directory(operator, arguments.agent_dir.as_deref(), &Target::Local)?;

    let sets_host = arguments.place.target().is_some();
    if sets_host {
        // Only an engine that answers is saved.
        connect(&context)?;
    }

    let mut card = Card::new("Missions are set up.");
    let sets_only_host = sets_host && arguments.model.is_none() && dir.join(AUTH_FILE).exists();
    if !sets_only_host {
        let model_name = save_model(&dir, arguments)?;
        card.row("model", format!("{model_name}, with its key in {}", dir.display()));
    }
    if sets_host {
        save_host(operator, host)?;
    }
    card.row("host", host.describe());
    card.row("next", "orion mission preflight");
    print(card.text())?;
    Ok(exit::SUCCESS)
}

/// Asks for what the arguments do not give, and returns the model's name.
fn save_model(dir: &Path, arguments: &Init) -> Result<String> {
    let name = match &arguments.model {
        Some(name) => name.clone(),
        None if io::stdin().is_terminal() => ask::line("Model, such as anthropic/claude-sonnet-5: ")?,
        None => return Err(MissionCommandError::UnusableModelName.into()),
    };
    let (provider, id) = name.split_once('/').ok_or(MissionCommandError::UnusableModelName)?;
    if provider.is_empty() || id.is_empty() {
        return Err(MissionCommandError::UnusableModelName.into());
    }

    let pasted = ask::secret(&format!("Paste an API key for {provider}: "))?;
    let key = pasted.trim();
    if key.is_empty() || !key.chars().all(|c| c.is_ascii_graphic()) {
        return Err(MissionCommandError::UnusableKey.into());
    }

    let choice = ModelChoice {
        provider,
        id,
        key,
        base_url: arguments.base_url.as_ref(),
        api: arguments.api,
    };
    model::write(dir, &choice)?;
    Ok(name)
}

/// Sets `mission.host` in the operator's settings.
fn save_host(operator: &Operator, host: &Target) -> Result<()> {
    // If the file is a link, its target is replaced and the link stays.
    let path = operator.orion_home.join("config.json");
    let path = path.canonicalize().unwrap_or(path);
    let old_text = if path.exists() {
        std::fs::read(&path)?
    } else {
        EMPTY_CONFIG.to_vec()
    };

    let Some(new_text) = with_mission_host(&old_text, host) else {
        return Err(MissionCommandError::UneditableConfig { path }.into());
    };
    Ok(orion_workspace::write_atomically(&path, new_text.as_bytes())?)
}
