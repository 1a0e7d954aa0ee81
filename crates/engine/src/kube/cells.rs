//! A cell in a namespace: two StatefulSets, two claims, two Secrets, two NetworkPolicies and a Service.

use std::{collections::BTreeMap, io, net::IpAddr};

use serde_json::Value;

use super::{
    client::Kube,
    json::elements,
    names::{COMPONENT_LABEL, Component, GATEWAY_FILE, cell_selector},
    pods,
};
use crate::{
    cell::{CELL_LABEL, Cell, CellId, Files, FoundCell, KIND_LABEL, Kind, NAME_LABEL},
    engine::WhileWaiting,
    error::{KubeError, Result},
    layout::ADDRESSES_FILE,
};

const APPLY: &[&str] = &["apply", "--server-side", "--force-conflicts", "--field-manager=orion"];
/// The claims go last, because it is by them that a cell is found.
const REMOVAL_ORDER: [&str; 3] = [
    "statefulsets",
    "pods,services,networkpolicies,secrets",
    "persistentvolumeclaims",
];

pub fn start(kube: &Kube, cell: &Cell, while_waiting: WhileWaiting<'_>) -> Result<()> {
    let manifests = kube.manifest_builder();
    pods::remove(kube, &cell.id)?;

    // If the cluster refused a pod, its StatefulSet would only retry, and tell nobody why.
    let trial_pods = [manifests.gateway_pod(cell), manifests.agent_pod(cell)];
    kube.send("make the pods", pods::DRY_RUN, &trial_pods)?;

    let existing = existing_objects(kube, cell)?;
    let gateway_address = apply_persistent_objects(kube, &cell.id, &existing)?;

    let mut secrets = cell.secrets.clone();
    let addresses = serde_json::to_string(&cluster_addresses(kube)).map_err(io::Error::from)?;
    secrets.insert(ADDRESSES_FILE.to_owned(), addresses);
    let mut config = cell.config.clone();
    config.insert(GATEWAY_FILE.to_owned(), gateway_address);
    kube.send(
        "make the workloads",
        APPLY,
        &manifests.workloads(cell, &secrets, &config),
    )?;

    pods::wait_for_cell(kube, cell, while_waiting)
}

/// Those of the cell's objects that the cluster has. Fails if someone else's object has one of their names.
fn existing_objects(kube: &Kube, cell: &Cell) -> Result<Vec<Value>> {
    let manifests = kube.manifest_builder();
    let mut wanted = manifests.persistent(&cell.id);
    wanted.extend(manifests.workloads(cell, &Files::new(), &Files::new()));
    let existing = kube.send("look for the cell's objects", &["get", "--ignore-not-found"], &wanted)?;

    for object in &existing {
        if object["metadata"]["labels"][CELL_LABEL] != cell.id.to_string() {
            let kind = object["kind"].as_str().unwrap_or_default().to_owned();
            let name = object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
            return Err(KubeError::ForeignObject { kind, name }.into());
        }
    }
    Ok(existing)
}

/// Returns the address that the cluster has given to the gateway's Service.
fn apply_persistent_objects(kube: &Kube, id: &CellId, existing: &[Value]) -> Result<String> {
    let is_existing_claim = |object: &Value| {
        existing.iter().any(|found| {
            found["kind"] == "PersistentVolumeClaim" && found["metadata"]["name"] == object["metadata"]["name"]
        })
    };
    let mut objects = kube.manifest_builder().persistent(id);
    // A claim's class and size cannot simply be set again.
    objects.retain(|object| !is_existing_claim(object));

    let applied = kube.send("make the cell's objects", APPLY, &objects)?;
    let address = applied.iter().find_map(|object| object["spec"]["clusterIP"].as_str());
    Ok(address.unwrap_or_default().to_owned())
}

/// The addresses of the nodes and of the API server, which the gateway must refuse.
fn cluster_addresses(kube: &Kube) -> Vec<IpAddr> {
    let entries = kube
        .nodes()
        .iter()
        .flat_map(|node| elements(&node["status"]["addresses"]));
    // Some entries are host names.
    let mut addresses: Vec<IpAddr> = entries
        .filter_map(|entry| entry["address"].as_str()?.parse().ok())
        .collect();
    addresses.extend(kube.api_server_addresses().iter().map(|server| server.ip()));
    addresses
}

pub fn list(kube: &Kube, kind: Kind) -> Result<Vec<FoundCell>> {
    let selector = format!("--selector={KIND_LABEL}={kind}");
    let mut cells = BTreeMap::new();
    for object in kube.get(&["persistentvolumeclaims,statefulsets", &selector])? {
        let Some(cell) = cell_of_object(kind, &object) else {
            continue;
        };
        let found = cells.entry(cell.id.to_string()).or_insert(cell);

        let component = &object["metadata"]["labels"][COMPONENT_LABEL];
        if object["kind"] == "StatefulSet" && component == Component::Gateway.as_str() {
            let image = &object["spec"]["template"]["spec"]["containers"][0]["image"];
            found.gateway_image = image.as_str().map(str::to_owned);
            found.running = object["spec"]["replicas"] == 1;
        }
    }
    Ok(cells.into_values().collect())
}

fn cell_of_object(kind: Kind, object: &Value) -> Option<FoundCell> {
    let metadata = &object["metadata"];
    let name = metadata["labels"][NAME_LABEL].as_str()?.parse().ok()?;
    let created = metadata["creationTimestamp"]
        .as_str()
        .and_then(|time| time.parse().ok());
    Some(FoundCell::without_gateway(
        CellId { kind, name },
        created.unwrap_or_default(),
    ))
}

pub fn stop(kube: &Kube, id: &CellId) -> Result<()> {
    let selector = cell_selector(id);
    if !kube.get(&["statefulsets", &selector])?.is_empty() {
        kube.run("stop the pods", &["scale", "--replicas=0", "statefulsets", &selector])?;
    }
    pods::remove(kube, id)
}

pub fn resume(kube: &Kube, id: &CellId) -> Result<()> {
    kube.run(
        "start the pods",
        &["scale", "--replicas=1", "statefulsets", &cell_selector(id)],
    )?;
    Ok(())
}

pub fn destroy(kube: &Kube, id: &CellId) -> Result<()> {
    kube.forget_helper_pods(id);
    let selector = cell_selector(id);
    if kube.get(&[&REMOVAL_ORDER.join(","), &selector])?.is_empty() {
        return Ok(());
    }

    for kinds in REMOVAL_ORDER {
        let delete = ["delete", kinds, &selector, "--ignore-not-found", "--timeout=5m"];
        kube.run(&format!("remove {id}"), &delete)?;
    }
    Ok(())
}
