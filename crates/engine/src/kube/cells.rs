//! A cell in a namespace: two StatefulSets, two claims, two Secrets, two NetworkPolicies and a Service.

use std::{collections::BTreeMap, net::IpAddr};

use serde_json::Value;

use super::{
    Kube,
    manifests::{GATEWAY_FILE, ROLE},
    pods,
};
use crate::*;

const APPLY: &str = "apply --server-side --force-conflicts --field-manager=orion";
/// The claims go last, because it is by them that a cell is found.
const KINDS: [&str; 3] = [
    "statefulsets",
    "pods,services,networkpolicies,secrets",
    "persistentvolumeclaims",
];

pub fn start(kube: &Kube, cell: &Cell, meanwhile: WhileWaiting<'_>) -> Result<()> {
    let (id, manifests) = (&cell.id, kube.manifests());
    pods::remove(kube, id)?;
    // A StatefulSet would only retry, and tell nobody why.
    kube.send("make the pods", "create --dry-run=server", &manifests.pods(cell))?;

    let mut lasting = manifests.lasting(id);
    let named = [lasting.clone(), manifests.running(cell, &Files::new(), &Files::new())].concat();
    let existing = kube.send("look for the cell's objects", "get --ignore-not-found", &named)?;
    if let Some(other) = existing
        .iter()
        .find(|object| object["metadata"]["labels"][CELL] != id.to_string())
    {
        let (kind, name) = (other["kind"].as_str().unwrap_or_default(), &other["metadata"]["name"]);
        return Err(Error::Refused(format!(
            "the {kind} {name} is not Orion's. Choose another name"
        )));
    }
    // A claim's class and size cannot simply be set again.
    let is_claimed = |claim: &Value| {
        existing.iter().any(|found| {
            found["kind"] == "PersistentVolumeClaim" && found["metadata"]["name"] == claim["metadata"]["name"]
        })
    };
    lasting.retain(|object| !is_claimed(object));
    let made = kube.send("make the cell's objects", APPLY, &lasting)?;
    let address = made
        .iter()
        .find_map(|object| object["spec"]["clusterIP"].as_str())
        .unwrap_or_default();

    let listed = kube
        .nodes()
        .iter()
        .flat_map(|node| node["status"]["addresses"].as_array())
        .flatten();
    let nodes: Vec<IpAddr> = listed
        .filter_map(|entry| entry["address"].as_str()?.parse().ok())
        .collect();
    let addresses: Vec<IpAddr> = nodes
        .into_iter()
        .chain(pods::api_server(kube).iter().map(|server| server.ip()))
        .collect();
    let (mut secrets, mut config) = (cell.secrets.clone(), cell.config.clone());
    secrets.insert(
        ADDRESSES_FILE.to_owned(),
        serde_json::to_string(&addresses).map_err(std::io::Error::from)?,
    );
    config.insert(GATEWAY_FILE.to_owned(), address.to_owned());
    kube.send("make the workloads", APPLY, &manifests.running(cell, &secrets, &config))?;
    pods::await_cell(kube, cell, meanwhile)
}

pub fn list(kube: &Kube, kind: Kind) -> Result<Vec<FoundCell>> {
    let mut cells = BTreeMap::new();
    for object in kube.get(&format!(
        "persistentvolumeclaims,statefulsets --selector=orion.kind={kind}"
    ))? {
        let (about, spec) = (&object["metadata"], &object["spec"]);
        let Some(Ok(name)) = about["labels"]["orion.name"].as_str().map(str::parse) else {
            continue;
        };
        let made = about["creationTimestamp"]
            .as_str()
            .and_then(|time| time.parse().ok())
            .unwrap_or_default();
        let id = CellId { kind, name };
        let found = cells.entry(id.to_string()).or_insert(FoundCell {
            id,
            made,
            running: false,
            gateway_image: None,
        });
        if object["kind"] == "StatefulSet" && about["labels"][ROLE] == "gateway" {
            found.running = spec["replicas"] == 1;
            found.gateway_image = spec["template"]["spec"]["containers"][0]["image"]
                .as_str()
                .map(str::to_owned);
        }
    }
    Ok(cells.into_values().collect())
}

pub fn stop(kube: &Kube, id: &CellId) -> Result<()> {
    let own = format!("statefulsets --selector={CELL}={id}");
    if !kube.get(&own)?.is_empty() {
        kube.kubectl("stop the pods", &format!("scale --replicas=0 {own}"))
            .run()?;
    }
    pods::remove(kube, id)
}

pub fn destroy(kube: &Kube, id: &CellId) -> Result<()> {
    kube.helpers
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
        .retain(|(owner, ..)| owner != id);
    if kube
        .get(&format!("{} --selector={CELL}={id}", KINDS.join(",")))?
        .is_empty()
    {
        return Ok(());
    }
    for kinds in KINDS {
        let delete = format!("delete {kinds} --selector={CELL}={id} --ignore-not-found --timeout=5m");
        kube.kubectl(&format!("remove {id}"), &delete).run()?;
    }
    Ok(())
}
