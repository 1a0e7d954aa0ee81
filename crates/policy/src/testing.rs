//! Settings and policies for the unit tests.

use std::path::Path;

use crate::{config::Config, origin::Origin, policy::Policy};

/// A file that sets every key. Each key that can need trust has a value that needs it under [`STRICT`].
pub const EVERY_KEY: &str = include_str!("../testdata/every_key.json");

/// An operator's file that narrows each key whose default is its widest value.
pub const STRICT: &str = r#"{"network": {"loopback": "declared", "registries": false}, "cache": "private"}"#;

pub fn config(json: &str) -> Config {
    Config::read(Path::new("test.json"), json.as_bytes()).unwrap()
}

/// The defaults with `json` laid over them as the operator's file.
pub fn policy(json: &str) -> Policy {
    let mut policy = Policy::default();
    policy.apply(config(json), &Origin::Operator);
    policy
}
