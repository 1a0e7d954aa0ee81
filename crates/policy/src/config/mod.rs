//! The settings in `config.json` and `orion.json`.
//!
//! `schema` declares the keys, `read` parses a file, `widening` sets aside the values that need trust, and `apply` lays
//! the rest over a policy.

mod apply;
mod read;
mod schema;
mod widening;

pub use read::{ConfigError, read_object, with_mission_host};
pub use schema::{
    BreakerConfig, Config, DelegationConfig, EnvConfig, FilesystemConfig, GateConfig, GitConfig, KubernetesConfig,
    LimitsConfig, MissionConfig, MissionLimitsConfig, NetworkConfig,
};
pub use widening::{Setting, Widening};

pub use crate::policy::Cache;
