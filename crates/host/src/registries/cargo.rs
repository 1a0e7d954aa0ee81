//! Cargo prints no default, so it is watched asking for its index. The index announces where crates are.

use std::path::Path;

use fs_err as fs;
use toml::{Table, Value};
use url::Url;

use super::{Probe, Registries, below, web_url};

const SPARSE: &str = "sparse+";
const MANIFEST: &str = "[package]\nname = \"probe\"\nversion = \"0.0.0\"\n[lib]\npath = \"lib.rs\"\n[dependencies]\nlibc = \"*\"\n[workspace]\n";

pub fn ask(probe: &Probe<'_>, program: &Path, found: &mut Registries) -> Result<(), String> {
    let (settings, mut indexes) = public_settings(operator_settings(probe)?, found);
    let config = settings.to_string();

    // A scratch CARGO_HOME keeps the operator's own untouched, and makes Cargo ask however full their cache is.
    let home = probe.scratch.join("cargo");
    let prepare = || {
        fs::create_dir_all(&home)?;
        [
            ("config.toml", config.as_str()),
            ("Cargo.toml", MANIFEST),
            ("lib.rs", ""),
        ]
        .iter()
        .try_for_each(|(name, text)| fs::write(home.join(name), text))
    };
    prepare().map_err(|error| error.to_string())?;
    found.files.insert("cargo/config.toml".to_owned(), config);
    let mut command = probe.command(program, &["generate-lockfile", "--manifest-path"]);
    command
        .arg(home.join("Cargo.toml"))
        .env("CARGO_HOME", &home)
        .env("CARGO_NET_RETRY", "0")
        .env_remove("CARGO_NET_OFFLINE");
    let (asked, _) = probe.record(command)?;

    for endpoint in &asked {
        if !found
            .hosts
            .iter()
            .any(|(_, known)| known.allows(&endpoint.host, endpoint.port))
        {
            found.add_host(endpoint);
            indexes.extend(web_url(&format!("https://{endpoint}/")));
        }
    }
    if found.hosts.is_empty() {
        return Err("it asked for no index".to_owned());
    }
    let outcomes: Vec<_> = indexes
        .iter()
        .map(|index| add_download_host(probe, index, found))
        .collect();
    outcomes.into_iter().collect()
}

fn operator_settings(probe: &Probe<'_>) -> Result<Table, String> {
    let home = probe.operator.directory("CARGO_HOME", ".cargo");
    let text = ["config", "config.toml"]
        .iter()
        .find_map(|name| fs::read_to_string(home.join(name)).ok())
        .unwrap_or_default();
    // The parser's own message would quote the line, which may hold a token.
    text.parse().map_err(|_| "its config.toml is not valid TOML".to_owned())
}

/// The sources and registries without their tokens, and the URLs of the sparse indexes among them.
fn public_settings(settings: Table, found: &mut Registries) -> (Table, Vec<Url>) {
    let (mut public, mut indexes) = (Table::new(), Vec::new());
    for section in ["source", "registries"] {
        let mut entries = Table::new();
        for (name, entry) in settings.get(section).and_then(Value::as_table).into_iter().flatten() {
            let mut kept = Table::new();
            for (key, text) in entry
                .as_table()
                .into_iter()
                .flatten()
                .filter_map(|(key, value)| Some((key, value.as_str()?)))
            {
                let (kind, address) = text
                    .strip_prefix(SPARSE)
                    .map_or(("", text), |address| (SPARSE, address));
                let value = match (key.as_str(), web_url(address)) {
                    ("registry" | "index", Some(url)) => {
                        indexes.extend((kind == SPARSE).then(|| url.clone()));
                        format!("{kind}{}", found.add(&url))
                    }
                    ("replace-with" | "directory" | "local-registry", _) => text.to_owned(),
                    _ => continue,
                };
                kept.insert(key.clone(), value.into());
            }
            entries.extend((!kept.is_empty()).then(|| (name.clone(), kept.into())));
        }
        public.extend((!entries.is_empty()).then(|| (section.to_owned(), entries.into())));
    }
    (public, indexes)
}

fn add_download_host(probe: &Probe<'_>, index: &Url, found: &mut Registries) -> Result<(), String> {
    let (_, text) = (probe.fetch)(&below(index, "config.json"))?;
    let announced: serde_json::Value = serde_json::from_str(&text).map_err(|_| "its index has no valid config.json")?;
    found.add(
        &announced["dl"]
            .as_str()
            .and_then(web_url)
            .ok_or("its index announces no download address")?,
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_is_kept_and_its_tokens_are_not() {
        let settings = r#"
            source.default = { replace-with = "corp" }
            registries.corp = { index = "sparse+https://me:hunter2@mirror.test/index/", token = "hunter2" }
            env.KEY = "hunter2"
        "#;
        let mut found = Registries::default();
        let (public, indexes) = public_settings(settings.parse().unwrap(), &mut found);
        let expected =
            "source.default.replace-with = 'corp'\nregistries.corp.index = 'sparse+https://mirror.test/index/'";
        assert_eq!(public, expected.parse().unwrap());
        assert_eq!(
            (indexes.len(), found.hosts[0].1.to_string()),
            (1, "mirror.test".to_owned())
        );
    }
}
