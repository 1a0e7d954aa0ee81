//! Cargo prints no default, so it is watched asking for its index. The index announces where crates are.

use std::{io, path::Path};

use fs_err as fs;
use orion_policy::Endpoint;
use toml::{Table, Value};
use url::Url;

use super::{
    error::ProbeError,
    findings::Findings,
    probe::Probe,
    urls::{below, web_url},
};

/// In `CARGO_HOME`. Cargo reads the first that exists.
pub const CONFIG_FILES: [&str; 2] = ["config", "config.toml"];

/// Marks the URL of an index that is read over HTTP rather than with git.
const SPARSE_PREFIX: &str = "sparse+";

/// A package that makes Cargo look one crate up.
const SAMPLE_MANIFEST: &str = r#"
[package]
name = "probe"
version = "0.0.0"

[lib]
path = "lib.rs"

[dependencies]
libc = "*"

[workspace]
"#;

pub fn ask_cargo(probe: &Probe<'_>, program: &Path, findings: &mut Findings) -> Result<(), ProbeError> {
    let public = PublicConfig::of(&read_operator_config(probe)?, findings);
    let config = public.table.to_string();
    findings.add_file("cargo/config.toml", config.clone());

    let mut indexes = public.sparse_indexes;
    for endpoint in requested_endpoints(probe, program, &config)? {
        // A host that the settings do not name is Cargo's default, whose index is at its root.
        if !findings.allows(&endpoint) {
            findings.allow(&endpoint);
            indexes.extend(web_url(&format!("https://{endpoint}/")));
        }
    }
    if findings.hosts.is_empty() {
        return Err(ProbeError::NoIndexRequested);
    }
    allow_download_hosts(probe, &indexes, findings)
}

fn read_operator_config(probe: &Probe<'_>) -> Result<Table, ProbeError> {
    let cargo_home = probe.operator.cargo_home();
    let text = CONFIG_FILES
        .iter()
        .find_map(|name| fs::read_to_string(cargo_home.join(name)).ok());
    text.unwrap_or_default().parse().map_err(|_| ProbeError::BadCargoConfig)
}

/// Where Cargo tries to connect when it resolves a dependency with the settings `config`.
fn requested_endpoints(probe: &Probe<'_>, program: &Path, config: &str) -> io::Result<Vec<Endpoint>> {
    // A scratch CARGO_HOME keeps the operator's own untouched, and makes Cargo ask however full their cache is.
    let cargo_home = probe.scratch.join("cargo");
    let manifest = cargo_home.join("Cargo.toml");
    fs::create_dir_all(&cargo_home)?;
    fs::write(cargo_home.join("config.toml"), config)?;
    fs::write(&manifest, SAMPLE_MANIFEST)?;
    fs::write(cargo_home.join("lib.rs"), "")?;

    let mut command = probe.command(program, &["generate-lockfile", "--manifest-path"]);
    command.arg(manifest).env("CARGO_HOME", &cargo_home);
    command.env("CARGO_NET_RETRY", "0").env_remove("CARGO_NET_OFFLINE");
    Ok(probe.record_requests(command)?.requested)
}

/// Tries every index, and then returns the first error.
fn allow_download_hosts(probe: &Probe<'_>, indexes: &[Url], findings: &mut Findings) -> Result<(), ProbeError> {
    let mut first_error = None;
    for index in indexes {
        match download_address(probe, index) {
            Ok(address) => findings.allow_host_of(&address),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    match first_error {
        Some(error) => Err(error),
        None => Ok(()),
    }
}

fn download_address(probe: &Probe<'_>, index: &Url) -> Result<Url, ProbeError> {
    let document = probe.download(&below(index, "config.json"))?;
    let config: serde_json::Value = serde_json::from_str(&document.text).map_err(|_| ProbeError::BadIndexConfig)?;
    config["dl"]
        .as_str()
        .and_then(web_url)
        .ok_or(ProbeError::NoDownloadAddress)
}

/// The sources and registries of the operator's settings, without their tokens.
#[derive(Default)]
struct PublicConfig {
    table: Table,
    /// These keep their logins, which Orion needs to fetch from them.
    sparse_indexes: Vec<Url>,
}

impl PublicConfig {
    /// Also allows the host of each registry.
    fn of(config: &Table, findings: &mut Findings) -> Self {
        let mut public = Self::default();
        for name in ["source", "registries"] {
            if let Some(section) = config.get(name).and_then(Value::as_table) {
                let kept = public.filter_section(section, findings);
                insert_unless_empty(&mut public.table, name, kept);
            }
        }
        public
    }

    fn filter_section(&mut self, section: &Table, findings: &mut Findings) -> Table {
        let mut kept = Table::new();
        for (name, entry) in section {
            if let Some(entry) = entry.as_table() {
                insert_unless_empty(&mut kept, name, self.filter_entry(entry, findings));
            }
        }
        kept
    }

    /// Keeps only the keys that say where one source or registry is.
    fn filter_entry(&mut self, entry: &Table, findings: &mut Findings) -> Table {
        let mut kept = Table::new();
        for (key, value) in entry {
            let public_value = match (key.as_str(), value.as_str()) {
                ("registry" | "index", Some(address)) => self.add_index(address, findings),
                ("replace-with" | "directory" | "local-registry", Some(text)) => Some(text.to_owned()),
                _ => None,
            };
            if let Some(text) = public_value {
                kept.insert(key.clone(), text.into());
            }
        }
        kept
    }

    /// Returns `address` without its login, or None if it is not on the web.
    fn add_index(&mut self, address: &str, findings: &mut Findings) -> Option<String> {
        let Some(sparse_address) = address.strip_prefix(SPARSE_PREFIX) else {
            let git_index = web_url(address)?;
            return Some(findings.add_registry(&git_index).into());
        };
        let index = web_url(sparse_address)?;
        let public_index = findings.add_registry(&index);
        self.sparse_indexes.push(index);
        Some(format!("{SPARSE_PREFIX}{public_index}"))
    }
}

fn insert_unless_empty(parent: &mut Table, name: &str, child: Table) {
    if !child.is_empty() {
        parent.insert(name.to_owned(), child.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_is_kept_and_its_tokens_are_not() {
        let config = r#"
            source.default = { replace-with = "corp" }
            registries.corp = { index = "sparse+https://me:hunter2@mirror.test/index/", token = "hunter2" }
            env.KEY = "hunter2"
        "#;
        let mut findings = Findings::default();

        let public = PublicConfig::of(&config.parse().unwrap(), &mut findings);

        let expected = r#"
            source.default.replace-with = "corp"
            registries.corp.index = "sparse+https://mirror.test/index/"
        "#;
        assert_eq!(public.table, expected.parse().unwrap());
        assert_eq!(public.sparse_indexes.len(), 1);
        assert_eq!(findings.hosts, ["mirror.test".parse().unwrap()]);
    }
}
