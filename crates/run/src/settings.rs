//! Reads the configuration files into a policy, and writes the rules of a run to `.orion/settings.json`.

use std::{io, path::Path};

use orion_host::Operator;
use orion_policy::{
    Endpoint, HostPattern, Origin, Policy,
    config::{Config, Widening},
};
use orion_workspace::{Project, write_atomically};

use crate::{Consent, Error, Result, Scope};

const MAX_FILE: u64 = 1 << 20;

pub struct Loaded {
    pub policy: Policy,
    /// The widening values of the project's file.
    pub widening: Widening,
    pub trusted: bool,
}

/// Later layers override earlier ones: the defaults, `config.json`, `orion.json`, grants, flags.
pub fn load(operator: &Operator, scope: Option<&Scope>, flags: Config) -> Result<Loaded> {
    let mut policy = Policy::default();
    policy.network.allow(tracker(operator)?, &Origin::Tracker);
    policy.apply(read(&operator.orion_home.join("config.json"))?, &Origin::Operator);

    let (mut widening, mut trusted) = (Widening::default(), true);
    if let Some(scope) = scope {
        let (config, consent) = (read(&scope.config_file())?, Consent::read(&scope.project)?);
        let narrow;
        (narrow, widening) = config.clone().split(&policy);
        trusted = widening.is_empty() || consent.trusted == Some(widening.hash());
        policy.apply(if trusted { config } else { narrow }, &Origin::Project);
        policy.network.allow(consent.grants, &Origin::Grant);
    }
    policy.apply(flags, &Origin::Flag);
    Ok(Loaded {
        policy,
        widening,
        trusted,
    })
}

fn read(path: &Path) -> Result<Config> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Config::default()),
        _ => {}
    }
    // A dangling link is an error rather than "no settings": the missing file may have held the denials.
    let found = fs_err::metadata(path)?;
    if !found.is_file() || found.len() > MAX_FILE {
        return Err(Error::Refused(format!(
            "{} is not a settings file of at most 1 MiB. Replace or remove it",
            path.display()
        )));
    }
    Ok(Config::read(path, &fs_err::read(path)?)?)
}

fn tracker(operator: &Operator) -> Result<Option<HostPattern>> {
    let Some(url) = operator.text("ORION_JIRA_URL") else {
        return Ok(None);
    };
    match url.parse().ok().as_ref().and_then(Endpoint::of_url) {
        Some(endpoint) => Ok(Some(HostPattern::covering(&endpoint))),
        None => Err(Error::Refused(
            "ORION_JIRA_URL is not a URL. Set it to one such as https://example.atlassian.net, or unset it".to_owned(),
        )),
    }
}

/// Nothing is ever read back from this file, so an old workspace cannot keep old rules.
pub fn write(project: &Project, policy: &Policy) -> Result<()> {
    let mut settings = orion_agents::managed_settings(policy, &Default::default());
    settings["orion"] = serde_json::json!({"version": 1, "release": env!("CARGO_PKG_VERSION"), "policy": policy});
    let (path, text) = (project.settings_file(), format!("{settings:#}\n"));
    if std::fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    Ok(write_atomically(&path, text.as_bytes())?)
}
