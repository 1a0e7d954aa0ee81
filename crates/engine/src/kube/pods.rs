//! Waits for a cell's pods, looks at them, and runs programs in them.

use std::{
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    time::{Duration, Instant},
};

use orion_policy::{target::Confinement, text::one_line};
use serde_json::Value;

use super::{
    Kube,
    manifests::{KUBELET_PORT, ROLE, workload},
};
use crate::*;

/// Long enough for a new node, and for it to pull a large image.
const PATIENCE: Duration = Duration::from_secs(600);
/// A network plugin may fail a few times on a new node.
const SLOW: Duration = Duration::from_secs(90);
/// A new pod is often unschedulable for a moment, until its claim is bound.
const UNPLACED: Duration = Duration::from_secs(10);
const HOPELESS: [&str; 5] = [
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerError",
    "CrashLoopBackOff",
];

fn of(kube: &Kube, id: &CellId) -> Result<Vec<Value>> {
    let mut pods = kube.get(&format!("pods --selector={CELL}={id}"))?;
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    Ok(pods)
}

fn named<'a>(pods: &'a [Value], name: &str) -> Option<&'a Value> {
    pods.iter().find(|pod| pod["metadata"]["name"] == name)
}

fn pod_name(id: &CellId, role: &str) -> String {
    format!("{}-0", workload(id, role))
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    one_line(value.as_str().unwrap_or_default(), 400)
}

/// Returns once they are gone, so that their volumes are free.
pub fn remove(kube: &Kube, id: &CellId) -> Result<()> {
    kube.helpers
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
        .retain(|(owner, ..)| owner != id);
    kube.kubectl(
        "remove the pods",
        &format!("delete pods --selector={CELL}={id} --timeout=5m"),
    )
    .run()
    .map(drop)
}

/// None once it runs, else what it waits for.
fn obstacle(pod: &Value) -> Result<Option<String>> {
    let (name, status) = (text(&pod["metadata"]["name"]), &pod["status"]);
    if status["containerStatuses"][0]["state"]["running"].is_object() {
        return Ok(None);
    }
    for container in each(&status["initContainerStatuses"]).chain(each(&status["containerStatuses"])) {
        let waiting = &container["state"]["waiting"];
        if HOPELESS.iter().any(|reason| waiting["reason"] == *reason) {
            let said = Some(text(&container["lastState"]["terminated"]["message"])).filter(|said| !said.is_empty());
            return Err(Error::Refused(format!(
                "the pod {name} cannot start: {}. Correct that, or see more with: kubectl describe pod {name}",
                said.unwrap_or_else(|| text(&waiting["message"]))
            )));
        }
    }
    let unmet = each(&status["conditions"])
        .find(|condition| condition["status"] == "False" && condition["message"].is_string());
    Ok(Some(unmet.map_or("it is starting".to_owned(), |condition| {
        text(&condition["message"])
    })))
}

/// The scheduler's reason for giving a pod no node.
fn unplaced(pod: &Value) -> Option<String> {
    let condition = each(&pod["status"]["conditions"]).find(|condition| condition["reason"] == "Unschedulable")?;
    Some(format!(
        "no node takes the pod {} ({})",
        text(&pod["metadata"]["name"]),
        text(&condition["message"])
    ))
}

/// Some failures show only in a pod's events. Returns the last one's message, and whether it is past hoping for.
fn last_warning(kube: &Kube, pod: &Value) -> Option<(String, bool)> {
    let selector = format!("involvedObject.uid={},type=Warning", pod["metadata"]["uid"].as_str()?);
    let events = kube.get(&format!("events --field-selector={selector}")).ok()?;
    let last = events
        .iter()
        .max_by_key(|event| event["lastTimestamp"].as_str().or(event["eventTime"].as_str()))?;
    let no_network =
        |condition: &Value| condition["type"] == "PodReadyToStartContainers" && condition["status"] == "False";
    let placed: jiff::Timestamp = pod["status"]["startTime"]
        .as_str()
        .and_then(|time| time.parse().ok())
        .unwrap_or(jiff::Timestamp::MAX);
    let is_stuck = last["reason"] == "FailedCreatePodSandBox"
        && each(&pod["status"]["conditions"]).any(no_network)
        && jiff::Timestamp::now().duration_since(placed).as_secs() > SLOW.as_secs() as i64;
    Some((text(&last["message"]), is_stuck))
}

/// Waits until these pods run. `missing` is called for each that a controller has yet to make.
fn await_all(
    kube: &Kube,
    id: &CellId,
    names: &[String],
    missing: impl Fn(usize) -> Result<()>,
    meanwhile: WhileWaiting<'_>,
) -> Result<()> {
    let began = Instant::now();
    loop {
        let (pods, mut waiting) = (of(kube, id)?, None);
        for (place, name) in names.iter().enumerate() {
            let why = match named(&pods, name) {
                Some(pod) => obstacle(pod)?,
                None => missing(place).map(|()| Some("it has not been made".to_owned()))?,
            };
            waiting = waiting.or(why.map(|why| (name, why)));
        }
        let Some((name, why)) = waiting else { return Ok(()) };
        meanwhile(
            pods.iter()
                .filter(|_| began.elapsed() > UNPLACED)
                .find_map(unplaced)
                .as_deref(),
        )?;
        let warning = named(&pods, name)
            .filter(|_| began.elapsed() > SLOW)
            .and_then(|pod| last_warning(kube, pod));
        let (why, is_stuck) = warning.unwrap_or((why, false));
        if began.elapsed() > PATIENCE || is_stuck {
            let message = format!("the pod {name} does not start ({why}). See more with: kubectl describe pod {name}");
            let is_full = why.contains("Insufficient") || why.contains("Too many pods");
            return Err(if is_full {
                Error::Full(message)
            } else {
                Error::Refused(message)
            });
        }
        std::thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(500), Duration::from_secs(5)));
    }
}

/// A quota may have room for either pod and not for both, which only shows once the other exists.
pub fn await_cell(kube: &Kube, cell: &Cell, meanwhile: WhileWaiting<'_>) -> Result<()> {
    let (names, trials) = (
        ["gateway", "agent"].map(|role| pod_name(&cell.id, role)),
        kube.manifests().pods(cell),
    );
    let missing = |place: usize| {
        let tried = kube.send("make a pod", "create --dry-run=server", &trials[place..=place]);
        // It may have been made meanwhile, and be what fills the quota.
        if tried.is_err() && named(&of(kube, &cell.id)?, &names[place]).is_none() {
            tried.map(drop)
        } else {
            Ok(())
        }
    };
    await_all(kube, &cell.id, &names, missing, meanwhile)
}

fn await_one(kube: &Kube, id: &CellId, name: &str) -> Result<()> {
    await_all(kube, id, &[name.to_owned()], |_| Ok(()), &mut |_| Ok(()))
}

pub fn call(kube: &Kube, id: &CellId, place: Place, argv: &[String]) -> Result<Call> {
    let role = if matches!(place, Place::Agent | Place::Workspace) {
        "agent"
    } else {
        "gateway"
    };
    let (own, pods) = (pod_name(id, role), of(kube, id)?);
    let exec = |pod: &str, container: &str| {
        Ok(kube.kubectl_with(
            &format!("reach the pod {pod}"),
            &format!("exec --stdin {pod} --container={container} --"),
            argv,
        ))
    };
    if place != Place::Workspace && named(&pods, &own).is_some_and(|pod| matches!(obstacle(pod), Ok(None))) {
        return exec(&own, role);
    }
    let found = kube.find(id)?;
    let Some((image, running)) = found.and_then(|found| Some((found.gateway_image?, found.running))) else {
        let name = &id.name;
        return Err(Error::Refused(format!(
            "the workloads of {name} are gone. Make them again with: orion mission start {name}"
        )));
    };
    if place != Place::Workspace && running {
        return await_one(kube, id, &own).and_then(|()| exec(&own, role));
    }
    let known = kube
        .helpers
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
        .iter()
        .find(|helper| helper.0 == *id && helper.1 == place)
        .map(|helper| helper.2.clone());
    let name = known
        .clone()
        .unwrap_or_else(|| format!("{id}-{:x}", jiff::Timestamp::now().as_microsecond()));
    if known.is_none() {
        let users = pods.iter().filter(|pod| {
            [role, "helper"]
                .iter()
                .any(|role| pod["metadata"]["labels"][ROLE] == *role)
        });
        let node = users.filter_map(|pod| pod["spec"]["nodeName"].as_str()).next();
        kube.send(
            "make a helper pod",
            "create",
            &[kube.manifests().helper(id, name.clone(), place, &image, node)],
        )?;
        kube.helpers
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
            .push((id.clone(), place, name.clone()));
    }
    await_one(kube, id, &name).and_then(|()| exec(&name, "helper"))
}

fn agent(kube: &Kube, id: &CellId) -> Result<Value> {
    Ok(kube
        .get(&format!("pod {}", pod_name(id, "agent")))?
        .pop()
        .unwrap_or_default())
}

/// What an admission controller has added to the agent's pod.
pub fn foreign(kube: &Kube, id: &CellId) -> Result<Vec<String>> {
    let spec = agent(kube, id)?["spec"].take();
    let is_own = |volume: &&Value| {
        volume["emptyDir"].is_object()
            || volume["persistentVolumeClaim"]["claimName"] == format!("{id}-workspace")
            || volume["secret"]["secretName"] == format!("{id}-config")
    };
    let volumes = each(&spec["volumes"])
        .filter(|volume| !is_own(volume))
        .map(|volume| format!("the volume {}", text(&volume["name"])));
    let containers = each(&spec["initContainers"]).chain(each(&spec["containers"]));
    let containers = containers.filter(|container| container["name"] != "agent" && container["name"] != "furnish");
    let shared = ["hostNetwork", "hostPID", "hostIPC"]
        .into_iter()
        .filter(|key| spec[key] == true)
        .map(str::to_owned);
    Ok(volumes
        .chain(containers.map(|container| format!("the container {}", text(&container["name"]))))
        .chain(shared)
        .collect())
}

/// Where the operator's kubeconfig has it, unless that is a tunnel on their own machine.
pub fn api_server(kube: &Kube) -> Vec<SocketAddr> {
    let url = kube
        .kubectl(
            "",
            "config view --minify --output=jsonpath={.clusters[0].cluster.server}",
        )
        .run()
        .unwrap_or_default();
    let server = url.parse().ok().and_then(|url| orion_policy::Endpoint::of_url(&url));
    let addresses = server.and_then(|server| (server.host.bare(), server.port).to_socket_addrs().ok());
    addresses
        .into_iter()
        .flatten()
        .filter(|address| !address.ip().is_loopback())
        .take(4)
        .collect()
}

pub fn bystanders(kube: &Kube, id: &CellId) -> Result<Bystanders> {
    let status = agent(kube, id)?["status"].take();
    let addresses = each(&status["hostIPs"])
        .map(|entry| &entry["ip"])
        .chain([&status["hostIP"]]);
    let mut host: Vec<SocketAddr> = addresses
        .filter_map(|ip| Some((ip.as_str()?.parse::<IpAddr>().ok()?, KUBELET_PORT).into()))
        .collect();
    host.sort();
    host.dedup();
    let remedy = match kube.settings.network.value {
        Confinement::Confined => "The pod's firewall does not hold under this runtime or network plugin: use another",
        Confinement::NetworkPolicy => {
            "This cluster does not enforce NetworkPolicy, or not towards the node. Set kubernetes.network to \"confined\""
        }
    };
    Ok(Bystanders {
        host,
        others: api_server(kube),
        remedy,
    })
}
