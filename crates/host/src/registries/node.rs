//! npm, pnpm and Yarn print their registries when asked.

use std::path::Path;

use url::Url;

use super::{Probe, Registries, web_url};

pub fn npm(probe: &Probe<'_>, program: &Path, found: &mut Registries) -> Result<(), String> {
    let settings: serde_json::Map<String, serde_json::Value> =
        serde_json::from_str(&probe.output(program, &["config", "list", "--json"])?)
            .map_err(|error| error.to_string())?;
    let mut npmrc = String::new();
    for (key, value) in settings
        .iter()
        .filter(|(key, _)| *key == "registry" || (key.starts_with('@') && key.ends_with(":registry")))
    {
        if let Some(url) = value.as_str().and_then(web_url) {
            npmrc.push_str(&format!("{key}={}\n", found.add(&url)));
        }
    }
    // The global file has the lowest rank, so a project's own .npmrc still wins, as it does outside.
    found.files.insert("npmrc".to_owned(), npmrc);
    found
        .variables
        .insert("NPM_CONFIG_GLOBALCONFIG".to_owned(), "/etc/npmrc".to_owned());
    if found.hosts.is_empty() {
        Err("it names no registry".to_owned())
    } else {
        Ok(())
    }
}

fn setting(probe: &Probe<'_>, program: &Path, key: &str) -> Result<Url, String> {
    probe
        .output(program, &["config", "get", key])?
        .lines()
        .rev()
        .find_map(web_url)
        .ok_or_else(|| "it names no registry".to_owned())
}

pub fn pnpm(probe: &Probe<'_>, program: &Path, found: &mut Registries) -> Result<(), String> {
    let url = found.add(&setting(probe, program, "registry")?);
    found.variables.insert("pnpm_config_registry".to_owned(), url.into());
    Ok(())
}

pub fn yarn(probe: &Probe<'_>, program: &Path, found: &mut Registries) -> Result<(), String> {
    let url =
        found.add(&setting(probe, program, "registry").or_else(|_| setting(probe, program, "npmRegistryServer"))?);
    // A project chooses its own Yarn. Later versions refuse to start when they meet a variable of Yarn 1, so that gets a file.
    found.variables.insert(
        "YARN_NPM_REGISTRY_SERVER".to_owned(),
        url.as_str().trim_end_matches('/').to_owned(),
    );
    found.files.insert("yarnrc".to_owned(), format!("registry \"{url}\"\n"));
    Ok(())
}
