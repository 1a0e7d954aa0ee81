//! Learns which package registries the operator's own tools use. No registry is named in Orion's source.

mod cargo;
mod go;
mod node;
mod probe;
mod python;

use std::{
    collections::BTreeMap,
    fs::File,
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use fs_err as fs;
use orion_policy::{Endpoint, HostPattern, Machine};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{HostError, Operator, stamp::Stamp, which};
use probe::Probe;

const VERSION: u32 = 1;
const FRESH: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const FRESH_AFTER_FAILURE: Duration = Duration::from_secs(60 * 60);

/// Fetches a document from a registry. Returns where it was found and its text.
pub type Fetch<'a> = &'a (dyn Fn(&Url) -> Result<(Url, String), String> + Sync);

struct Tool {
    name: &'static str,
    /// The first of these on PATH is asked.
    programs: &'static [&'static str],
    ask: fn(&Probe<'_>, &Path, &mut Registries) -> Result<(), String>,
}

const TOOLS: [Tool; 7] = [
    Tool {
        name: "npm",
        programs: &["npm"],
        ask: node::npm,
    },
    Tool {
        name: "pnpm",
        programs: &["pnpm"],
        ask: node::pnpm,
    },
    Tool {
        name: "yarn",
        programs: &["yarn"],
        ask: node::yarn,
    },
    Tool {
        name: "pip",
        programs: &["pip3", "pip", "python3"],
        ask: python::pip,
    },
    Tool {
        name: "uv",
        programs: &["uv"],
        ask: python::uv,
    },
    Tool {
        name: "cargo",
        programs: &["cargo"],
        ask: cargo::ask,
    },
    Tool {
        name: "go",
        programs: &["go"],
        ask: go::ask,
    },
];

const SETTINGS_IN_HOME: &str = ".npmrc .yarnrc .yarnrc.yml .pip/pip.conf";
const SETTINGS_IN_CONFIG: &str = "pip/pip.conf uv/uv.toml pnpm/rc go/env";
const SETTINGS_ELSEWHERE: &str =
    "/etc/npmrc /usr/etc/npmrc /usr/local/etc/npmrc /etc/pip.conf /etc/xdg/pip/pip.conf /etc/uv/uv.toml";
const VARIABLE_PREFIXES: [&str; 9] = [
    "NPM_CONFIG_",
    "YARN_",
    "PIP_",
    "UV_",
    "GOPROXY",
    "GOSUMDB",
    "CARGO_HOME",
    "CARGO_REGISTRIES_",
    "HTTPS_PROXY",
];

/// What was learned. It holds no credential: logins are taken out of every URL.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Registries {
    version: u32,
    /// Each host, with the tool that uses it.
    pub hosts: Vec<(String, HostPattern)>,
    /// Settings that point the tools inside at the same registries, by their path below `/etc`.
    pub files: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

impl Registries {
    /// The cached answer, or a new one if the tools or their settings have changed. `asking` is called before a new one.
    pub fn of(
        operator: &Operator,
        machine: &Machine,
        fetch: Fetch<'_>,
        refresh: bool,
        asking: impl FnOnce(),
    ) -> Result<Self, HostError> {
        let found =
            |tool: &'static Tool| Some((tool, tool.programs.iter().find_map(|program| which(machine, program))?));
        let tools: Vec<(&Tool, PathBuf)> = TOOLS.iter().filter_map(found).collect();
        let parent = operator.orion_home.join("host");
        let cache = parent.join(format!("registries-{}.json", stamp(operator, &tools)));
        let cached = || Self::load(&cache).filter(|_| !refresh);
        if let Some(registries) = cached() {
            return Ok(registries);
        }
        fs::create_dir_all(&parent)?;
        let turn = File::open(&parent)?;
        turn.lock()?;
        if let Some(registries) = cached() {
            return Ok(registries);
        }
        asking();
        let scratch = tempfile::Builder::new().prefix("probe-").tempdir_in(&parent)?;
        let registries = Self::discover(
            &tools,
            &Probe {
                operator,
                machine,
                fetch,
                scratch: scratch.path(),
            },
        );
        let draft = scratch.path().join("answer.json");
        fs::write(&draft, serde_json::to_vec_pretty(&registries).map_err(io::Error::from)?)?;
        fs::rename(draft, cache)?;
        Ok(registries)
    }

    fn load(cache: &Path) -> Option<Self> {
        let age = SystemTime::now()
            .duration_since(cache.metadata().ok()?.modified().ok()?)
            .ok()?;
        let registries: Self = serde_json::from_slice(&std::fs::read(cache).ok()?).ok()?;
        let fresh = if registries.warnings.is_empty() {
            FRESH
        } else {
            FRESH_AFTER_FAILURE
        };
        (registries.version == VERSION && age < fresh).then_some(registries)
    }

    fn discover(tools: &[(&Tool, PathBuf)], probe: &Probe<'_>) -> Self {
        let ask = |tool: &Tool, program: &Path| {
            let mut found = Self::default();
            if let Err(cause) = (tool.ask)(probe, program, &mut found) {
                let name = tool.name;
                found.warnings.push(format!(
                    "could not learn every host that {name} uses ({cause}). If one is refused: orion allow HOST"
                ));
            }
            found.hosts.iter_mut().for_each(|(user, _)| tool.name.clone_into(user));
            found
        };
        let mut all = Self {
            version: VERSION,
            ..Self::default()
        };
        std::thread::scope(|scope| {
            let asked: Vec<_> = tools
                .iter()
                .map(|(tool, program)| scope.spawn(|| ask(tool, program)))
                .collect();
            for found in asked.into_iter().filter_map(|thread| thread.join().ok()) {
                all.hosts.extend(found.hosts);
                all.files.extend(found.files);
                all.variables.extend(found.variables);
                all.warnings.extend(found.warnings);
            }
        });
        all
    }

    fn add_host(&mut self, endpoint: &Endpoint) {
        let entry = (String::new(), HostPattern::covering(endpoint));
        if !self.hosts.contains(&entry) {
            self.hosts.push(entry);
        }
    }

    /// Allows the host of a registry's URL. Returns the URL as the tools inside may see it.
    fn add(&mut self, url: &Url) -> Url {
        Endpoint::of_url(url).inspect(|endpoint| self.add_host(endpoint));
        let mut public = url.clone();
        let _ = (
            public.set_username(""),
            public.set_password(None),
            public.set_query(None),
        );
        public
    }
}

fn stamp(operator: &Operator, tools: &[(&Tool, PathBuf)]) -> String {
    let mut stamp = Stamp::new();
    let (config, cargo) = (
        operator.directory("XDG_CONFIG_HOME", ".config"),
        operator.directory("CARGO_HOME", ".cargo"),
    );
    for (dir, names) in [
        (&*operator.home, SETTINGS_IN_HOME),
        (&config, SETTINGS_IN_CONFIG),
        (&cargo, "config config.toml"),
        (Path::new("/"), SETTINGS_ELSEWHERE),
    ] {
        names.split(' ').for_each(|name| stamp.file(&dir.join(name)));
    }
    tools.iter().for_each(|(_, program)| stamp.file(program));
    for (name, value) in &operator.variables {
        let name = name.to_string_lossy().to_uppercase();
        if VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            && !["TOKEN", "PASSWORD", "AUTH"].iter().any(|word| name.contains(word))
        {
            stamp.bytes(name);
            stamp.bytes(value.as_encoded_bytes());
        }
    }
    stamp.finish()
}

/// An http or https URL.
fn web_url(text: &str) -> Option<Url> {
    Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.has_host())
}

/// `url` as a directory, so that joining appends.
fn below(url: &Url, name: &str) -> Url {
    let mut joined = url.clone();
    joined.set_path(&format!("{}/{name}", url.path().trim_end_matches('/')));
    joined
}
