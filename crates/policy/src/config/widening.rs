//! Separates what a project may set by itself from what needs the operator's trust.

use std::{collections::BTreeSet, fmt::Display};

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{
    BreakerConfig, Config, DelegationConfig, EnvConfig, FilesystemConfig, GitConfig, KubernetesConfig, LimitsConfig,
    MissionConfig, MissionLimitsConfig, NetworkConfig,
};
use crate::{Policy, Sourced};

/// The values of a project's file that give a run more than the operator's own settings do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Widening(BTreeSet<Setting>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Setting {
    pub key: &'static str,
    pub value: String,
}

impl Widening {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn settings(&self) -> impl Iterator<Item = &Setting> {
        self.0.iter()
    }

    /// Covers the normalised values only, so that reordering, comments and narrowing edits keep the trust.
    pub fn hash(&self) -> String {
        let mut hasher = Sha256::new();
        for Setting { key, value } in &self.0 {
            hasher.update(format!("{key} {} {value}\n", value.len()));
        }
        hex::encode(hasher.finalize())
    }

    fn all<T: Display>(&mut self, key: &'static str, values: Vec<T>) -> Vec<T> {
        self.0.extend(values.iter().map(|value| Setting {
            key,
            value: value.to_string(),
        }));
        Vec::new()
    }

    fn above<T: Display + Ord>(&mut self, key: &'static str, value: Option<T>, base: &Sourced<T>) -> Option<T> {
        match value {
            Some(value) if value > base.value => self.all(key, vec![value]).pop(),
            narrow => narrow,
        }
    }
}

impl Config {
    /// Splits a project's settings into those that apply at once on top of `base`, and those that wait for trust.
    ///
    /// Every struct is rebuilt field by field, so a new key does not compile until it is sorted here.
    pub fn split(self, base: &Policy) -> (Config, Widening) {
        let mut wide = Widening::default();
        let Config {
            network,
            filesystem,
            env,
            limits,
            breaker,
            delegation,
            mission,
            kubernetes,
            ..
        } = self;
        let narrow = Config {
            schema: self.schema,
            network: NetworkConfig {
                mode: wide.above("network.mode", network.mode, &base.network.mode),
                allow: wide.all("network.allow", network.allow),
                deny: network.deny,
                private_ranges: wide.all("network.private_ranges", network.private_ranges),
                host_ports: wide.all("network.host_ports", network.host_ports),
                publish: wide.all("network.publish", network.publish),
                loopback: wide.above("network.loopback", network.loopback, &base.network.loopback),
                registries: wide.above("network.registries", network.registries, &base.network.registries),
                routes: {
                    wide.all(
                        "network.routes",
                        network
                            .routes
                            .iter()
                            .map(|(name, route)| format!("{name}: {route}"))
                            .collect(),
                    );
                    Default::default()
                },
            },
            filesystem: FilesystemConfig {
                read: wide.all("filesystem.read", filesystem.read),
                write: wide.all("filesystem.write", filesystem.write),
                hide: filesystem.hide,
                reveal: wide.all("filesystem.reveal", filesystem.reveal),
                protect: filesystem.protect,
            },
            env: EnvConfig {
                pass: wide.all("env.pass", env.pass),
                set: env.set,
            },
            limits: LimitsConfig {
                memory: wide.above("limits.memory", limits.memory, &base.limits.memory),
                processes: wide.above("limits.processes", limits.processes, &base.limits.processes),
                timeout: wide.above("limits.timeout", limits.timeout, &base.limits.timeout),
                max_tool_calls: wide.above(
                    "limits.max_tool_calls",
                    limits.max_tool_calls,
                    &base.limits.max_tool_calls,
                ),
                max_tokens: wide.above("limits.max_tokens", limits.max_tokens, &base.limits.max_tokens),
                max_wait: wide.above("limits.max_wait", limits.max_wait, &base.limits.max_wait),
                parallel: wide.above("limits.parallel", limits.parallel, &base.limits.parallel),
            },
            setup: self.setup,
            verify: self.verify,
            git: GitConfig {
                gateway: wide.above("git.gateway", self.git.gateway, &base.git.gateway),
            },
            cache: wide.above("cache", self.cache, &base.cache),
            gate: self.gate,
            breaker: BreakerConfig {
                identical_calls: wide.above(
                    "breaker.identical_calls",
                    breaker.identical_calls,
                    &base.breaker.identical_calls,
                ),
                command_failures: wide.above(
                    "breaker.command_failures",
                    breaker.command_failures,
                    &base.breaker.command_failures,
                ),
                failures_in_a_row: wide.above(
                    "breaker.failures_in_a_row",
                    breaker.failures_in_a_row,
                    &base.breaker.failures_in_a_row,
                ),
                edits_without_check: wide.above(
                    "breaker.edits_without_check",
                    breaker.edits_without_check,
                    &base.breaker.edits_without_check,
                ),
                files_touched: wide.above(
                    "breaker.files_touched",
                    breaker.files_touched,
                    &base.breaker.files_touched,
                ),
                silence: wide.above("breaker.silence", breaker.silence, &base.breaker.silence),
            },
            delegation: DelegationConfig {
                inherit_operator_config: wide
                    .all("delegation.inherit_operator_config", delegation.inherit_operator_config),
            },
            mission: {
                let (limits, base) = (mission.limits, &base.mission.limits);
                MissionConfig {
                    host: wide.all("mission.host", Vec::from_iter(mission.host)).pop(),
                    base_image: wide.all("mission.base_image", Vec::from_iter(mission.base_image)).pop(),
                    image: wide.all("mission.image", Vec::from_iter(mission.image)).pop(),
                    limits: MissionLimitsConfig {
                        timeout: wide.above("mission.limits.timeout", limits.timeout, &base.timeout),
                        max_tokens: wide.above("mission.limits.max_tokens", limits.max_tokens, &base.max_tokens),
                        memory: wide.above("mission.limits.memory", limits.memory, &base.memory),
                        processes: wide.above("mission.limits.processes", limits.processes, &base.processes),
                    },
                }
            },
            kubernetes: KubernetesConfig {
                registry: wide
                    .all("kubernetes.registry", Vec::from_iter(kubernetes.registry))
                    .pop(),
                network: wide.above("kubernetes.network", kubernetes.network, &base.kubernetes.network),
                runtime_class: wide
                    .all("kubernetes.runtime_class", Vec::from_iter(kubernetes.runtime_class))
                    .pop(),
                storage_class: wide
                    .all("kubernetes.storage_class", Vec::from_iter(kubernetes.storage_class))
                    .pop(),
                storage: wide.above("kubernetes.storage", kubernetes.storage, &base.kubernetes.storage),
                cpus: wide.above("kubernetes.cpus", kubernetes.cpus, &base.kubernetes.cpus),
            },
        };
        (narrow, wide)
    }
}

#[cfg(test)]
mod tests {
    use crate::policy::tests::{config, policy};

    #[test]
    fn only_what_narrows_applies_without_trust() {
        let project = config(
            r#"{"network": {"mode": "public", "allow": ["a.test"], "deny": ["b.test"]}, "setup": "make",
                "filesystem": {"read": ["/data"], "hide": ["*.pem"], "reveal": [".env"]},
                "env": {"pass": ["A"], "set": {"B": "1"}}, "limits": {"memory": "64GiB", "timeout": "5m"}}"#,
        );
        let (narrow, wide) = project.split(&policy("{}"));
        let expected = r#"{"network": {"deny": ["b.test"]}, "setup": "make", "filesystem": {"hide": ["*.pem"]},
                           "env": {"set": {"B": "1"}}, "limits": {"timeout": "5m"}}"#;
        assert_eq!(narrow, config(expected));
        let keys: Vec<_> = wide.settings().map(|setting| setting.key).collect();
        assert_eq!(
            keys,
            [
                "env.pass",
                "filesystem.read",
                "filesystem.reveal",
                "limits.memory",
                "network.allow",
                "network.mode"
            ]
        );
    }

    #[test]
    fn a_default_widens_when_the_operator_chose_less() {
        let project = config(r#"{"network": {"mode": "allowlist"}, "cache": "shared"}"#);
        assert!(project.clone().split(&policy("{}")).1.is_empty());
        let strict = policy(r#"{"network": {"mode": "none"}, "cache": "private"}"#);
        assert_eq!(project.split(&strict).1.settings().count(), 2);
    }

    #[test]
    fn the_hash_follows_the_widening_values_alone() {
        let hash = |json: &str| config(json).split(&policy("{}")).1.hash();
        let first = hash(r#"{"network": {"allow": ["a.test", "b.test"]}}"#);
        assert_eq!(
            first,
            hash(r#"{"setup": "x", "network": {"deny": ["c.test"], "allow": ["B.test.", "a.test"]}}"#)
        );
        assert_ne!(first, hash(r#"{"network": {"allow": ["a.test", "b.test:22"]}}"#));
    }
}
