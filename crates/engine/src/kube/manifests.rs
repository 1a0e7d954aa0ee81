//! The objects of a cell. Everything here is pure, so that what `--print-manifests` shows is what is sent.

use std::collections::BTreeMap;

use orion_policy::{Kubernetes, target::Confinement};
use serde_json::{Value, json};

use crate::*;

/// Where the kubelet listens on every node.
pub const KUBELET_PORT: u16 = 10250;
/// In the agent's configuration: the address of the gateway's Service.
pub const GATEWAY_FILE: &str = "gateway";
pub const ROLE: &str = "orion.role";
/// A helper pod that a killed Orion left ends after a day.
const HELPER_SECONDS: u32 = 24 * 60 * 60;

/// The short word keeps a StatefulSet's name within the 52 characters that its pods' labels allow.
pub fn workload(id: &CellId, role: &str) -> String {
    format!("{id}-{}", if role == "gateway" { "gate" } else { role })
}

fn object(id: &CellId, api: &str, kind: &str, name: String, role: &str, body: (&str, Value)) -> Value {
    json!({"apiVersion": api, "kind": kind, "metadata": {"name": name, "labels": labels(id, role)}, body.0: body.1})
}

fn labels(id: &CellId, role: &str) -> Value {
    json!({CELL: id.to_string(), "orion.kind": id.kind, "orion.name": id.name, ROLE: role, "app.kubernetes.io/managed-by": "orion"})
}

fn selector(id: &CellId, role: &str) -> Value {
    json!({"matchLabels": {CELL: id.to_string(), ROLE: role}})
}

fn claimed(id: &CellId, name: &str) -> Value {
    json!({"name": name, "persistentVolumeClaim": {"claimName": format!("{id}-{name}")}})
}

fn secret_volume(id: &CellId, name: &str, mode: u32) -> Value {
    json!({"name": name, "secret": {"secretName": format!("{id}-{name}"), "defaultMode": mode}})
}

fn mount(name: &str, at: &str, read_only: bool) -> Value {
    json!({"name": name, "mountPath": at, "readOnly": read_only})
}

fn security(user: u64, capabilities: &[&str], read_only: bool) -> Value {
    json!({
        "runAsUser": user,
        "runAsGroup": user,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": read_only,
        "capabilities": {"drop": ["ALL"], "add": capabilities},
    })
}

/// A container of the gateway's image.
fn own_container(name: &str, image: &str, argv: &[String], security: Value, mounts: Value) -> Value {
    json!({
        "name": name,
        "image": image,
        "command": argv,
        "securityContext": security,
        "volumeMounts": mounts,
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": GATEWAY_MEMORY.to_string()}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    })
}

fn node_variable() -> Value {
    json!({"name": NODE_VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}})
}

pub struct Manifests<'a> {
    pub settings: &'a Kubernetes,
    /// The nodes' processor, by Go's name for it.
    pub architecture: &'a str,
}

impl Manifests<'_> {
    /// What outlasts `stop`, and does not depend on the images.
    pub fn lasting(&self, id: &CellId) -> Vec<Value> {
        let claim = |name: &str, role| {
            let mut spec = json!({
                "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": self.settings.storage.value.0.to_string()}},
            });
            self.settings
                .storage_class
                .iter()
                .for_each(|class| spec["storageClassName"] = json!(class.value));
            object(
                id,
                "v1",
                "PersistentVolumeClaim",
                format!("{id}-{name}"),
                role,
                ("spec", spec),
            )
        };
        let policy = |role, spec| {
            object(
                id,
                "networking.k8s.io/v1",
                "NetworkPolicy",
                workload(id, role),
                role,
                ("spec", spec),
            )
        };
        let door = json!([{"protocol": "TCP", "port": GATEWAY_PORT}]);
        let service = json!({
            "selector": selector(id, "gateway")["matchLabels"],
            "publishNotReadyAddresses": true,
            "ports": [{"name": "door", "port": GATEWAY_PORT}, {"name": "decoy", "port": DECOY_PORT}],
        });
        vec![
            claim("state", "gateway"),
            claim("workspace", "agent"),
            policy(
                "agent",
                json!({
                    "podSelector": selector(id, "agent"),
                    "policyTypes": ["Ingress", "Egress"],
                    "egress": [{"to": [{"podSelector": selector(id, "gateway")}], "ports": door}],
                }),
            ),
            policy(
                "gateway",
                json!({
                    "podSelector": selector(id, "gateway"),
                    "policyTypes": ["Ingress"],
                    "ingress": [{"from": [{"podSelector": selector(id, "agent")}], "ports": door}],
                }),
            ),
            object(
                id,
                "v1",
                "Service",
                workload(id, "gateway"),
                "gateway",
                ("spec", service),
            ),
        ]
    }

    /// The Secrets and the two workloads.
    pub fn running(&self, cell: &Cell, secrets: &Files, config: &Files) -> Vec<Value> {
        let id = &cell.id;
        let secret = |name: &str, role, files: &Files| {
            let data: BTreeMap<_, _> = files.iter().map(|(name, text)| (name, encode(text))).collect();
            object(id, "v1", "Secret", format!("{id}-{name}"), role, ("data", json!(data)))
        };
        let set = |pod: Value| {
            let role = pod["metadata"]["labels"][ROLE].as_str().unwrap_or_default();
            let template = json!({"metadata": {"labels": labels(id, role)}, "spec": pod["spec"]});
            let spec = json!({"replicas": 1, "revisionHistoryLimit": 0, "selector": selector(id, role), "serviceName": workload(id, role), "template": template});
            object(id, "apps/v1", "StatefulSet", workload(id, role), role, ("spec", spec))
        };
        [secret("secrets", "gateway", secrets), secret("config", "agent", config)]
            .into_iter()
            .chain(self.pods(cell).map(set))
            .collect()
    }

    fn pod(&self, id: &CellId, name: String, role: &str, mut spec: Value) -> Value {
        spec["automountServiceAccountToken"] = json!(false);
        spec["enableServiceLinks"] = json!(false);
        spec["terminationGracePeriodSeconds"] = json!(5);
        spec["nodeSelector"] = json!({"kubernetes.io/os": "linux", "kubernetes.io/arch": self.architecture});
        spec["securityContext"]["seccompProfile"] = json!({"type": "RuntimeDefault"});
        object(id, "v1", "Pod", name, role, ("spec", spec))
    }

    /// The gateway's and the agent's, as their StatefulSets make them.
    pub fn pods(&self, cell: &Cell) -> [Value; 2] {
        let named = |role| format!("{}-trial", workload(&cell.id, role));
        [("gateway", gateway(cell)), ("agent", self.agent(cell))]
            .map(|(role, spec)| self.pod(&cell.id, named(role), role, spec))
    }

    fn agent(&self, cell: &Cell) -> Value {
        let (id, settings) = (&cell.id, self.settings);
        let gateway = json!({"name": GATEWAY_VARIABLE, "valueFrom": {"secretKeyRef": {"name": format!("{id}-config"), "key": GATEWAY_FILE}}});
        let (argv, rights) = match settings.network.value {
            Confinement::Confined => (role(&["furnish", "firewall"]), security(0, &["NET_ADMIN"], true)),
            Confinement::NetworkPolicy => (role(&["furnish"]), security(GATEWAY_USER, &[], true)),
        };
        let mut init = own_container(
            "furnish",
            &cell.gateway_image,
            &argv,
            rights,
            json!([mount("kit", KIT_VOLUME, false)]),
        );
        init["env"] = json!([gateway]);

        let decoys = format!(
            "$({GATEWAY_VARIABLE}):{DECOY_PORT} $({NODE_VARIABLE}):{KUBELET_PORT} $(KUBERNETES_SERVICE_HOST):$(KUBERNETES_SERVICE_PORT)"
        );
        let own = [
            (DECOYS_VARIABLE.to_owned(), decoys),
            (PROCESSES_VARIABLE.to_owned(), cell.processes.to_string()),
        ];
        let plain = cell
            .agent_env
            .iter()
            .chain(&own)
            .map(|(name, value)| json!({"name": name, "value": value}));
        let mut spec = json!({
            "hostname": "agent",
            "dnsPolicy": "None",
            "dnsConfig": {"nameservers": ["127.0.0.1"]},
            "initContainers": [init],
            "containers": [{
                "name": "agent",
                "image": cell.agent_image,
                "command": cell.agent_argv,
                "workingDir": id.kind.workspace(),
                "env": ([gateway, node_variable()].into_iter().chain(plain).collect::<Vec<_>>()),
                "securityContext": security(0, &CAPABILITIES, false),
                "resources": {
                    "requests": {"cpu": "100m", "memory": cell.memory.min(256 << 20).to_string(), "ephemeral-storage": "256Mi"},
                    "limits": {
                        "cpu": settings.cpus.value.to_string(),
                        "memory": cell.memory.to_string(),
                        "ephemeral-storage": settings.storage.value.0.max(1 << 30).to_string(),
                    },
                },
                "volumeMounts": [
                    mount("workspace", id.kind.workspace(), false),
                    mount("kit", KIT, true),
                    mount("config", CONFIG, true),
                    mount("shm", "/dev/shm", false),
                ],
                "terminationMessagePolicy": "FallbackToLogsOnError",
            }],
            "volumes": [
                claimed(id, "workspace"),
                {"name": "kit", "emptyDir": {}},
                secret_volume(id, "config", 0o444),
                {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}},
            ],
        });
        settings
            .runtime_class
            .iter()
            .for_each(|class| spec["runtimeClassName"] = json!(class.value));
        spec
    }

    /// An idle pod with one of the volumes, on `node` if another pod has that volume there.
    pub fn helper(&self, id: &CellId, name: String, place: Place, image: &str, node: Option<&str>) -> Value {
        let (volume, at, rights) = match place {
            Place::Workspace => ("workspace", WORKSPACE, security(0, &["DAC_OVERRIDE"], true)),
            _ => ("state", STATE, security(GATEWAY_USER, &[], true)),
        };
        let mounts = json!([mount(volume, at, place == Place::Workspace)]);
        let mut spec = json!({
            "restartPolicy": "Never",
            "activeDeadlineSeconds": HELPER_SECONDS,
            "containers": [own_container("helper", image, &role(&["idle"]), rights, mounts)],
            "volumes": [claimed(id, volume)],
        });
        node.iter().for_each(|node| spec["nodeName"] = json!(node));
        self.pod(id, name, "helper", spec)
    }
}

fn gateway(cell: &Cell) -> Value {
    let mounts = json!([mount("state", STATE, false), mount("secrets", SECRETS, true)]);
    let mut container = own_container(
        "gateway",
        &cell.gateway_image,
        &cell.gateway_argv,
        security(GATEWAY_USER, &[], true),
        mounts,
    );
    container["env"] = json!([node_variable()]);
    json!({
        // The node's resolver, which knows no name inside the cluster.
        "dnsPolicy": "Default",
        "securityContext": {"fsGroup": GATEWAY_USER, "fsGroupChangePolicy": "OnRootMismatch"},
        "containers": [container],
        "volumes": [claimed(&cell.id, "state"), secret_volume(&cell.id, "secrets", 0o440)],
    })
}

fn encode(text: &str) -> String {
    base64::Engine::encode(&base64::prelude::BASE64_STANDARD, text)
}
