//! `orion mission init`.

use std::io::{self, IsTerminal};

use crate::error::Error;
use crate::error::Result;
use orion_mission::operator::model;
use orion_policy::{
    config::{MissionConfig, with_mission_host},
    target::Target,
};

use crate::{
    ask,
    cli::mission::Init,
    output::{Card, print},
};

pub fn command(project: Option<&str>, arguments: &Init) -> Result<u8> {
    let context = super::load(project, &arguments.place, MissionConfig::default())?;
    let (operator, target) = (&context.operator, &context.policy.mission.host.value);
    // As for a local mission, so that it never writes into the operator's own configuration.
    let dir = model::directory(operator, arguments.agent_dir.as_deref(), &Target::Local).map_err(super::lift)?;
    if arguments.place.target().is_some() {
        super::connect(&context)?;
    }
    let only_the_host =
        arguments.model.is_none() && arguments.place.target().is_some() && dir.join("auth.json").exists();
    let mut card = Card::new("Missions are set up.");
    if !only_the_host {
        let name = match &arguments.model {
            Some(name) => name.clone(),
            None if io::stdin().is_terminal() => ask::line("Model, such as anthropic/claude-sonnet-5: ")?,
            None => String::new(),
        };
        let named = name
            .split_once('/')
            .filter(|(provider, id)| !provider.is_empty() && !id.is_empty());
        let (provider, id) = named.ok_or_else(|| {
            Error::Refused("name the model as PROVIDER/MODEL, such as: --model anthropic/claude-sonnet-5".to_owned())
        })?;
        let key = ask::secret(&format!("Paste an API key for {provider}: "))?;
        if key.trim().is_empty() || !key.trim().chars().all(|c| c.is_ascii_graphic()) {
            return Err(Error::Refused(
                "that is not a key. Paste it at the prompt, or pipe it in".to_owned(),
            ));
        }
        model::write(
            &dir,
            &model::ModelChoice {
                provider,
                id,
                key: key.trim(),
                base_url: arguments.base_url.as_ref(),
                api: arguments.api,
            },
        )
        .map_err(super::lift)?;
        card.row("model", format!("{name}, with its key in {}", dir.display()));
    }
    if arguments.place.target().is_some() {
        let named = operator.orion_home.join("config.json");
        let path = named.canonicalize().unwrap_or(named);
        let old = if path.exists() {
            std::fs::read(&path)?
        } else {
            b"{\n}\n".into()
        };
        let text = with_mission_host(&old, target)
            .ok_or_else(|| Error::Refused(format!("cannot edit {}. Set mission.host there", path.display())))?;
        orion_workspace::write_atomically(&path, text.as_bytes())?;
    }
    card.row("host", target.describe());
    card.row("next", "orion mission preflight");
    print(card.text()).map(|()| 0)
}
