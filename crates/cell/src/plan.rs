//! From the operator's rules to a cell that an engine can start.

use std::ffi::OsStr;

use base64::Engine;
use orion_engine::{CONFIG, Cell, CellId, Files, Result, bundle::RuntimeBundle, role};
use orion_gateway::PROXY_ADDRESS;
use orion_policy::{config::NetworkConfig, environment::CA_VARIABLES, machine::Variables};

use crate::{
    VERDICT_PORT,
    gateway_listener::{PASS_LENGTH, ROOTS_FILE, RULES_FILE, Rules},
    inside::{RELAY_FILE, Relay},
};

pub struct Plan<'a> {
    pub id: CellId,
    pub bundle: &'a RuntimeBundle,
    pub gateway_image: String,
    pub agent_image: String,
    /// The roles that Orion plays in the two containers.
    pub gateway_role: &'a str,
    pub agent_role: &'a str,
    pub network: NetworkConfig,
    /// The loopback ports inside that lead to the gateway, beside the proxy's.
    pub ports: Vec<u16>,
    pub memory: u64,
    pub processes: u64,
    pub secrets: Files,
    pub config: Files,
}

impl Plan<'_> {
    pub fn cell(self, operator: &Variables) -> Result<Cell> {
        let Self {
            mut secrets,
            mut config,
            mut ports,
            network,
            ..
        } = self;
        let (pass, roots) = (crate::random(PASS_LENGTH / 2)?, roots(operator));
        ports.extend([PROXY_ADDRESS.port(), VERDICT_PORT]);
        secrets.insert(
            RULES_FILE.to_owned(),
            json(&Rules {
                pass: pass.clone(),
                network,
            })?,
        );
        secrets.insert(ROOTS_FILE.to_owned(), roots.clone());
        config.insert(RELAY_FILE.to_owned(), json(&Relay { pass, ports })?);
        config.insert(ROOTS_FILE.to_owned(), roots);
        Ok(Cell {
            id: self.id,
            gateway_image: self.gateway_image,
            agent_image: self.agent_image,
            gateway_argv: role(&[self.gateway_role]),
            agent_argv: self.bundle.role(&[self.agent_role]),
            agent_env: environment(operator),
            memory: self.memory,
            processes: self.processes,
            secrets,
            config,
        })
    }
}

pub fn json(value: &impl serde::Serialize) -> std::io::Result<String> {
    Ok(serde_json::to_string(value)?)
}

/// Made from the parsed certificates, because a file that a variable names may hold a private key too.
fn roots(operator: &Variables) -> String {
    let pem = |der: &[u8]| {
        let lines: Vec<String> = der
            .chunks(48)
            .map(|chunk| base64::engine::general_purpose::STANDARD.encode(chunk))
            .collect();
        format!(
            "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
            lines.join("\n")
        )
    };
    orion_gateway::trusted_roots(operator)
        .iter()
        .map(|der| pem(der))
        .collect()
}

fn environment(operator: &Variables) -> Vec<(String, String)> {
    let proxy = format!("http://{PROXY_ADDRESS}");
    // All are set, as Docker would fill any that are not from the operator's own configuration, with its passwords.
    let proxies = [
        ("http", &*proxy),
        ("https", &proxy),
        ("ftp", &proxy),
        ("all", &proxy),
        ("no", "localhost,127.0.0.1,::1"),
    ];
    let proxies = proxies.into_iter().flat_map(|(scheme, value)| {
        [format!("{scheme}_proxy"), format!("{}_PROXY", scheme.to_uppercase())].map(|name| (name, value.to_owned()))
    });
    let fixed = [
        ("HOME", "/root"),
        ("LANG", "C.UTF-8"),
        ("NODE_USE_ENV_PROXY", "1"),
        ("DEBIAN_FRONTEND", "noninteractive"),
    ];
    let has_own_authority = CA_VARIABLES.iter().any(|name| operator.contains_key(OsStr::new(name)));
    let authorities = CA_VARIABLES
        .iter()
        .filter(|_| has_own_authority)
        .map(|name| ((*name).to_owned(), format!("{CONFIG}/{ROOTS_FILE}")));
    proxies
        .chain(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())))
        .chain(authorities)
        .collect()
}
