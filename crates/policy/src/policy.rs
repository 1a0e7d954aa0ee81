//! The rules in force for a run, each with where it came from.

use std::{collections::BTreeMap, num::NonZeroU64};

use serde::{Deserialize, Serialize};

use crate::{
    HostPattern, Origin, Sourced,
    config::{Cache, Config},
    environment::{PassedName, VariableName},
    network::{Loopback, Mode, Network},
    paths::{self, Filesystem, Hidden, RepoPattern},
    target::{Confinement, ImageName, ObjectName, Target},
    units::{Size, Span},
};

/// Package registries are not among these: they come from the operator's own tools.
const DEFAULT_HOSTS: [&str; 7] = [
    "api.anthropic.com",
    "github.com",
    "api.github.com",
    "codeload.github.com",
    "raw.githubusercontent.com",
    "objects.githubusercontent.com",
    "release-assets.githubusercontent.com",
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub network: Network,
    pub filesystem: Filesystem,
    pub env: Env,
    pub limits: Limits,
    pub setup: Option<Sourced<String>>,
    pub verify: Option<Sourced<String>>,
    pub git: Git,
    pub cache: Sourced<Cache>,
    pub gate: Gate,
    pub breaker: Breaker,
    pub delegation: Delegation,
    pub mission: Mission,
    pub kubernetes: Kubernetes,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Kubernetes {
    pub registry: Option<Sourced<ImageName>>,
    pub network: Sourced<Confinement>,
    pub runtime_class: Option<Sourced<ObjectName>>,
    pub storage_class: Option<Sourced<ObjectName>>,
    pub storage: Sourced<Size>,
    pub cpus: Sourced<NonZeroU64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mission {
    pub host: Sourced<Target>,
    pub base_image: Option<Sourced<ImageName>>,
    pub image: Option<Sourced<ImageName>>,
    pub limits: MissionLimits,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MissionLimits {
    pub timeout: Sourced<Span>,
    pub max_tokens: Sourced<NonZeroU64>,
    pub memory: Sourced<Size>,
    pub processes: Sourced<NonZeroU64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Git {
    pub gateway: Sourced<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub protected_branches: Vec<Sourced<String>>,
    pub deny: Vec<Sourced<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Breaker {
    pub identical_calls: Sourced<NonZeroU64>,
    pub command_failures: Sourced<NonZeroU64>,
    pub failures_in_a_row: Sourced<NonZeroU64>,
    pub edits_without_check: Sourced<NonZeroU64>,
    pub files_touched: Sourced<NonZeroU64>,
    pub silence: Sourced<Span>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Delegation {
    pub inherit_operator_config: Vec<Sourced<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Env {
    pub pass: Vec<Sourced<PassedName>>,
    pub set: BTreeMap<VariableName, Sourced<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub memory: Sourced<Size>,
    pub processes: Sourced<NonZeroU64>,
    pub timeout: Sourced<Span>,
    pub max_tool_calls: Sourced<NonZeroU64>,
    pub max_tokens: Sourced<NonZeroU64>,
    pub max_wait: Sourced<Span>,
    pub parallel: Sourced<NonZeroU64>,
}

fn built_in<T>(value: T) -> Sourced<T> {
    Sourced {
        value,
        origin: Origin::Default,
    }
}

fn built_in_count(count: u64) -> Sourced<NonZeroU64> {
    built_in(NonZeroU64::new(count).unwrap_or(NonZeroU64::MIN))
}

fn built_in_patterns(patterns: &[&str]) -> Vec<Sourced<RepoPattern>> {
    patterns
        .iter()
        .map(|pattern| built_in(RepoPattern::built_in(pattern)))
        .collect()
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            network: Network {
                mode: built_in(Mode::Allowlist),
                allow: DEFAULT_HOSTS
                    .iter()
                    .flat_map(|host| host.parse())
                    .map(built_in)
                    .collect(),
                deny: Vec::new(),
                private_ranges: Vec::new(),
                host_ports: Vec::new(),
                publish: Vec::new(),
                loopback: built_in(Loopback::Open),
                registries: built_in(true),
                routes: BTreeMap::new(),
                engine_host: Vec::new(),
            },
            filesystem: Filesystem {
                secrets: built_in_patterns(&paths::SECRETS),
                protect: built_in_patterns(&paths::PROTECTED),
                ..Filesystem::default()
            },
            env: Env::default(),
            limits: Limits {
                memory: built_in(Size(8 << 30)),
                processes: built_in_count(2048),
                timeout: built_in(Span::minutes(90)),
                max_tool_calls: built_in_count(400),
                max_tokens: built_in_count(20_000_000),
                max_wait: built_in(Span::minutes(12 * 60)),
                parallel: built_in_count(4),
            },
            setup: None,
            verify: None,
            git: Git {
                gateway: built_in(false),
            },
            cache: built_in(Cache::Shared),
            gate: Gate::default(),
            breaker: Breaker {
                identical_calls: built_in_count(4),
                command_failures: built_in_count(3),
                failures_in_a_row: built_in_count(8),
                edits_without_check: built_in_count(25),
                files_touched: built_in_count(60),
                silence: built_in(Span::minutes(15)),
            },
            delegation: Delegation::default(),
            mission: Mission {
                host: built_in(Target::Local),
                base_image: None,
                image: None,
                limits: MissionLimits {
                    timeout: built_in(Span::minutes(7 * 24 * 60)),
                    max_tokens: built_in_count(50_000_000),
                    memory: built_in(Size(4 << 30)),
                    processes: built_in_count(2048),
                },
            },
            kubernetes: Kubernetes {
                registry: None,
                network: built_in(Confinement::Confined),
                runtime_class: None,
                storage_class: None,
                storage: built_in(Size(10 << 30)),
                cpus: built_in_count(2),
            },
        }
    }
}

impl Network {
    pub fn allow(&mut self, hosts: impl IntoIterator<Item = HostPattern>, origin: &Origin) {
        // A host that is listed already is listed again, because its origin can decide where it may resolve.
        for entry in hosts.into_iter().map(|host| origin.of(host)) {
            if !self.allow.contains(&entry) {
                self.allow.push(entry);
            }
        }
    }
}

impl Policy {
    /// Lays `config` over this policy: lists merge and single values override.
    pub fn apply(&mut self, config: Config, origin: &Origin) {
        let Config {
            schema: _,
            network,
            filesystem,
            env,
            limits,
            setup,
            verify,
            git,
            cache,
            gate,
            breaker,
            delegation,
            mission,
            kubernetes,
        } = config;

        origin.replace(&mut self.network.mode, network.mode);
        origin.replace(&mut self.network.loopback, network.loopback);
        origin.replace(&mut self.network.registries, network.registries);
        origin.merge(&mut self.network.allow, network.allow);
        origin.merge(&mut self.network.deny, network.deny);
        origin.merge(&mut self.network.private_ranges, network.private_ranges);
        origin.merge(
            &mut self.network.host_ports,
            network.host_ports.into_iter().map(u16::from),
        );
        origin.merge(&mut self.network.publish, network.publish.into_iter().map(u16::from));
        self.network
            .routes
            .extend(network.routes.into_iter().map(|(name, route)| (name, origin.of(route))));

        origin.merge(&mut self.filesystem.read, filesystem.read);
        origin.merge(&mut self.filesystem.write, filesystem.write);
        origin.merge(&mut self.filesystem.reveal, filesystem.reveal);
        origin.merge(&mut self.filesystem.protect, filesystem.protect);
        for hidden in filesystem.hide {
            match hidden {
                Hidden::Host(path) => origin.merge(&mut self.filesystem.hide, [path]),
                Hidden::Repo(pattern) => self.filesystem.secrets.push(origin.of(pattern)),
            }
        }

        origin.merge(&mut self.env.pass, env.pass);
        self.env
            .set
            .extend(env.set.into_iter().map(|(name, value)| (name, origin.of(value))));

        origin.replace(&mut self.limits.memory, limits.memory);
        origin.replace(&mut self.limits.processes, limits.processes);
        origin.replace(&mut self.limits.timeout, limits.timeout);
        origin.replace(&mut self.limits.max_tool_calls, limits.max_tool_calls);
        origin.replace(&mut self.limits.max_tokens, limits.max_tokens);
        origin.replace(&mut self.limits.max_wait, limits.max_wait);
        origin.replace(&mut self.limits.parallel, limits.parallel);

        origin.replace(&mut self.breaker.identical_calls, breaker.identical_calls);
        origin.replace(&mut self.breaker.command_failures, breaker.command_failures);
        origin.replace(&mut self.breaker.failures_in_a_row, breaker.failures_in_a_row);
        origin.replace(&mut self.breaker.edits_without_check, breaker.edits_without_check);
        origin.replace(&mut self.breaker.files_touched, breaker.files_touched);
        origin.replace(&mut self.breaker.silence, breaker.silence);
        origin.merge(&mut self.gate.protected_branches, gate.protected_branches);
        origin.merge(&mut self.gate.deny, gate.deny);
        origin.merge(
            &mut self.delegation.inherit_operator_config,
            delegation.inherit_operator_config,
        );

        origin.replace_optional(&mut self.setup, setup);
        origin.replace_optional(&mut self.verify, verify);
        origin.replace(&mut self.git.gateway, git.gateway);
        origin.replace(&mut self.cache, cache);

        origin.replace(&mut self.mission.host, mission.host);
        // A base that a later layer names is meant to be built on, whichever ready image an earlier one named.
        let earlier_image = self.mission.image.take().filter(|_| mission.base_image.is_none());
        self.mission.image = mission.image.map(|image| origin.of(image)).or(earlier_image);
        origin.replace_optional(&mut self.mission.base_image, mission.base_image);
        origin.replace(&mut self.mission.limits.timeout, mission.limits.timeout);
        origin.replace(&mut self.mission.limits.max_tokens, mission.limits.max_tokens);
        origin.replace(&mut self.mission.limits.memory, mission.limits.memory);
        origin.replace(&mut self.mission.limits.processes, mission.limits.processes);

        origin.replace_optional(&mut self.kubernetes.registry, kubernetes.registry);
        origin.replace(&mut self.kubernetes.network, kubernetes.network);
        origin.replace_optional(&mut self.kubernetes.runtime_class, kubernetes.runtime_class);
        origin.replace_optional(&mut self.kubernetes.storage_class, kubernetes.storage_class);
        origin.replace(&mut self.kubernetes.storage, kubernetes.storage);
        origin.replace(&mut self.kubernetes.cpus, kubernetes.cpus);
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn config(json: &str) -> Config {
        Config::read("test.json".as_ref(), json.as_bytes()).unwrap()
    }

    pub fn policy(json: &str) -> Policy {
        let mut policy = Policy::default();
        policy.apply(config(json), &Origin::Operator);
        policy
    }

    #[test]
    fn a_policy_reaches_an_engine_unchanged() {
        let mut policy = policy(
            r#"{"network": {"deny": ["*.a.test"], "private_ranges": ["10.0.0.0/8"],
                "routes": {"API": {"upstream": "https://b.test/x", "token_variable": "T"}}},
                "filesystem": {"hide": ["~/x", "*.pem"]}, "env": {"pass": ["A"]}, "limits": {"memory": "1234567B", "timeout": "61s"}}"#,
        );
        policy
            .network
            .allow("c.test:8443".parse(), &Origin::Registry("npm".to_owned()));
        assert_eq!(
            serde_json::from_str::<Policy>(&serde_json::to_string(&policy).unwrap()).unwrap(),
            policy
        );
    }

    #[test]
    fn lists_merge_and_single_values_override() {
        let mut policy = policy(r#"{"network": {"allow": ["a.test"]}, "limits": {"timeout": "1h", "memory": "1GiB"}}"#);
        policy.apply(
            config(r#"{"network": {"allow": ["a.test", "b.test"]}, "limits": {"timeout": "5m"}}"#),
            &Origin::Flag,
        );

        let added: Vec<_> = policy.network.allow[DEFAULT_HOSTS.len()..]
            .iter()
            .map(|e| format!("{} {}", e.value, e.origin))
            .collect();
        assert_eq!(added, ["a.test config.json", "b.test flag"]);
        assert_eq!(policy.limits.timeout, Origin::Flag.of(Span::minutes(5)));
        assert_eq!(policy.limits.memory, Origin::Operator.of(Size(1 << 30)));
    }
}
