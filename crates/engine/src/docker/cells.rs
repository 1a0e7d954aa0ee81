//! A cell on a Docker engine: two containers, two networks and four volumes.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Docker, images};
use crate::*;

/// The gateway's name on the internal network.
const GATEWAY_NAME: &str = "gateway";
const VOLUMES: [&str; 4] = ["state", "secrets", "kit", "workspace"];
/// Something that was being made when Orion was interrupted may appear after the first pass.
const REMOVAL_PASSES: u32 = 40;

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

fn labels(id: &CellId) -> String {
    format!(
        "--label={CELL}={id} --label=orion.kind={} --label=orion.name={}",
        id.kind, id.name
    )
}

fn volume(id: &CellId, name: &str, at: &str, options: &str) -> String {
    format!("--mount=type=volume,source={id}-{name},target={at}{options}")
}

fn confined(id: &CellId) -> String {
    format!(
        "{} --cap-drop=ALL --security-opt=no-new-privileges --no-healthcheck --entrypoint=",
        labels(id)
    )
}

/// For both containers of a cell.
fn lasting(id: &CellId) -> String {
    format!("{} --stop-timeout=5 --log-driver=local", confined(id))
}

fn agent_arguments(cell: &Cell) -> Vec<String> {
    let Cell {
        id, memory, processes, ..
    } = cell;
    let workspace = id.kind.workspace();
    let mut arguments = words(&format!(
        "{} {} --user=0:0 --hostname=agent --workdir={workspace} --network={id}-inside
         --memory={memory} --memory-swap={memory} --pids-limit={processes} --shm-size=1g {} {}",
        lasting(id),
        CAPABILITIES.map(|name| format!("--cap-add={name}")).join(" "),
        volume(id, "workspace", workspace, ""),
        volume(id, "kit", KIT, ",readonly,volume-nocopy"),
    ));
    // Some engines forward look-ups out of an internal network. This leaves them nowhere to forward to.
    arguments.push("--dns=127.0.0.1".to_owned());
    // Through this file the agent could run code in Orion's first process after a restart, before that confines itself.
    arguments.push("--tmpfs=/etc/ld.so.preload:ro".to_owned());
    arguments.push(format!("--env={GATEWAY_VARIABLE}={GATEWAY_NAME}"));
    arguments.extend(
        cell.agent_env
            .iter()
            .map(|(name, value)| format!("--env={name}={value}")),
    );
    arguments.extend([&cell.agent_image].into_iter().chain(&cell.agent_argv).cloned());
    arguments
}

fn gateway_arguments(cell: &Cell) -> Vec<String> {
    let id = &cell.id;
    let mut arguments = words(&format!(
        "{} --read-only --network={id}-outside --memory={GATEWAY_MEMORY} --memory-swap={GATEWAY_MEMORY} --pids-limit=256 {} {}
         --label=orion.gateway={image} {image}",
        lasting(id),
        volume(id, "state", STATE, ""),
        volume(id, "secrets", SECRETS, ",readonly"),
        image = cell.gateway_image,
    ));
    arguments.extend(cell.gateway_argv.iter().cloned());
    arguments
}

pub fn start(docker: &Docker, cell: &Cell) -> Result<()> {
    let (id, own) = (&cell.id, format!("{CELL}={}", cell.id));
    let made = format!("{} --label=orion.made={}", labels(id), Timestamp::now().as_second());
    let volumes = docker.list("volume", &own, "{{.Name}}")?;
    for name in VOLUMES
        .map(|name| format!("{id}-{name}"))
        .iter()
        .filter(|name| !volumes.contains(name))
    {
        docker
            .docker("make a volume", &words(&format!("volume create {made} {name}")))
            .run()?;
    }
    // Making a volume succeeds silently if someone else's has that name.
    if docker.list("volume", &own, "{{.Name}}")?.len() < VOLUMES.len() {
        return Err(Error::Refused(format!(
            "a volume whose name starts with {id} is not Orion's. Choose another name"
        )));
    }
    let networks = docker.list("network", &own, "{{.Name}}")?;
    // An internal bridge with an address of its own would lead to every service of the host.
    let inside = "--internal --ipv6=false --opt=com.docker.network.bridge.inhibit_ipv4=true";
    for (name, options) in [(format!("{id}-inside"), inside), (format!("{id}-outside"), "")] {
        if !networks.contains(&name) {
            docker
                .docker(
                    "make a network",
                    &words(&format!("network create {made} {options} {name}")),
                )
                .run()?;
        }
    }

    let delivery = Delivery {
        secrets: cell.secrets.clone(),
        config: cell.config.clone(),
        addresses: docker.known_addresses()?,
    };
    let options = format!(
        "--network=host {} {}",
        volume(id, "secrets", SECRETS, ""),
        volume(id, "kit", KIT_VOLUME, "")
    );
    let installer = once(
        docker,
        id,
        "give the containers their files",
        &options,
        &cell.gateway_image,
        &role(&["install"]),
    );
    installer.run_with(&serde_json::to_vec(&delivery).map_err(std::io::Error::from)?)?;

    let (gateway, agent) = (format!("{id}-gateway"), format!("{id}-agent"));
    let existing = docker.list("container", &own, r#"{{.Names}} {{.Label "orion.spec"}}"#)?;
    // The agent's container is kept while it would be made the same, and with it whatever the agent installed.
    for (name, arguments) in [(&gateway, gateway_arguments(cell)), (&agent, agent_arguments(cell))] {
        let spec = hex::encode(&Sha256::digest(arguments.join("\0"))[..8]);
        match existing.iter().find_map(|line| line.strip_prefix(&format!("{name} "))) {
            Some(found) if found == spec && *name == agent => continue,
            Some(_) => {
                _ = docker
                    .docker("replace a container", &["rm", "--force", "--volumes", name])
                    .run()?
            }
            None => {}
        }
        let create = words(&format!("create --name={name} --label=orion.spec={spec}"));
        docker.docker("make a container", &[create, arguments].concat()).run()?;
    }
    docker
        .docker(
            "connect the gateway",
            &words(&format!("network connect --alias={GATEWAY_NAME} {id}-inside {gateway}")),
        )
        .run()?;
    // Not `unless-stopped`: a daemon that was killed stops its containers when it returns, and takes that for a user's wish.
    if id.kind != Kind::Preflight {
        docker
            .docker(
                "have the containers restart",
                &["update", "--restart=always", &gateway, &agent],
            )
            .run()?;
    }
    docker
        .docker("start the containers", &["start", &gateway, &agent])
        .run()
        .map(drop)
}

fn once(docker: &Docker, id: &CellId, doing: &str, options: &str, image: &str, argv: &[String]) -> Call {
    let run = format!(
        "run --rm --interactive --pull=never --read-only --log-driver=none {} {options} {image}",
        confined(id)
    );
    docker.docker(doing, &[&words(&run), argv].concat())
}

pub fn list(docker: &Docker, kind: Kind) -> Result<Vec<FoundCell>> {
    let (label, mut cells) = (format!("orion.kind={kind}"), BTreeMap::new());
    for line in docker.list("volume", &label, r#"{{.Label "orion.name"}} {{.Label "orion.made"}}"#)? {
        let Some((Ok(name), made)) = line.split_once(' ').map(|(name, made)| (name.parse(), made)) else {
            continue;
        };
        let made = made
            .parse()
            .ok()
            .and_then(|second| Timestamp::from_second(second).ok())
            .unwrap_or_default();
        let id = CellId { kind, name };
        cells.insert(
            id.name.to_string(),
            FoundCell {
                id,
                made,
                running: false,
                gateway_image: None,
            },
        );
    }
    for line in docker.list(
        "container",
        &label,
        r#"{{.Label "orion.name"}} {{.State}} {{.Label "orion.gateway"}}"#,
    )? {
        if let [name, state, image] = line.split_whitespace().collect::<Vec<_>>()[..]
            && let Some(found) = cells.get_mut(name)
        {
            (found.running, found.gateway_image) = (state == "running", Some(image.to_owned()));
        }
    }
    Ok(cells.into_values().collect())
}

pub fn stop(docker: &Docker, id: &CellId) -> Result<()> {
    let mut names = docker.list("container", &format!("{CELL}={id}"), "{{.Names}}")?;
    names.retain(|name| name.starts_with(&id.to_string()));
    for step in ["update --restart=no", "stop"]
        .into_iter()
        .filter(|_| !names.is_empty())
    {
        docker
            .docker("stop the containers", &[words(step), names.clone()].concat())
            .run()?;
    }
    Ok(())
}

pub fn destroy(docker: &Docker, id: &CellId) -> Result<()> {
    let mut failure = None;
    for _ in 0..REMOVAL_PASSES {
        let (mut any, mut failed) = (false, None);
        // The volumes go last, because it is by them that a cell is found.
        for (object, key, flags) in [
            ("container", "ID", "--force --volumes"),
            ("network", "ID", ""),
            ("volume", "Name", ""),
        ] {
            let names = docker.list(object, &format!("{CELL}={id}"), &format!("{{{{.{key}}}}}"))?;
            if !names.is_empty() && failed.is_none() {
                any = true;
                let remove = [words(&format!("{object} rm {flags}")), names].concat();
                failed = docker
                    .docker(&format!("remove the {object}s of {id}"), &remove)
                    .run()
                    .err();
            }
        }
        if !(images::remove_owned(docker, id)? || any) {
            images::remove_pulled(docker, id);
            return Ok(());
        }
        if failed.is_some() || !any {
            std::thread::sleep(Duration::from_millis(100));
        }
        failure = failed;
    }
    Err(failure.unwrap_or_else(|| {
        Error::Refused(format!(
            "an image of {id} is still in use. Find its user with: docker ps --all"
        ))
    }))
}

pub fn call(docker: &Docker, id: &CellId, place: Place, argv: &[String]) -> Result<Call> {
    let exec = |role: &str| {
        let exec = words(&format!("exec --interactive {id}-{role}"));
        Ok(docker.docker(&format!("reach the {role}'s container"), &[&exec, argv].concat()))
    };
    if place == Place::Agent {
        return exec("agent");
    }
    let gateway = docker.list(
        "container",
        &format!("{CELL}={id}"),
        r#"{{.State}} {{.Label "orion.gateway"}}"#,
    )?;
    let gateway = gateway.iter().find_map(|line| line.trim_end().split_once(' '));
    let Some((state, image)) = gateway else {
        return Err(Error::Refused(format!(
            "the gateway's container of {0} is gone. Make it again with: orion mission start {0}",
            id.name
        )));
    };
    let options = match place {
        Place::Gateway if state == "running" => return exec("gateway"),
        Place::Gateway | Place::Agent => format!("--network=none {}", volume(id, "state", STATE, "")),
        Place::Workspace => format!(
            "--network=none --user=0:0 --cap-add=DAC_OVERRIDE {}",
            volume(id, "workspace", WORKSPACE, ",readonly")
        ),
        Place::Host => "--network=host".to_owned(),
        Place::Neighbour => format!("--network={id}-outside"),
    };
    Ok(once(docker, id, "run a helper container", &options, image, argv))
}

pub fn foreign_mounts(docker: &Docker, id: &CellId) -> Result<Vec<String>> {
    let inspect = [
        "container",
        "inspect",
        "--format",
        "{{json .Mounts}}",
        &format!("{id}-agent"),
    ];
    let mounts = docker.docker("inspect the agent's container", &inspect).run()?;
    let mounts: Vec<Value> = serde_json::from_str(&mounts).map_err(std::io::Error::from)?;
    let is_own = |mount: &&Value| {
        let name = mount["Name"].as_str().unwrap_or_default();
        // An image may declare volumes, which start empty and get a hash for a name.
        let is_anonymous = name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        mount["Type"] == "tmpfs"
            || is_anonymous
            || name == format!("{id}-workspace")
            || (name == format!("{id}-kit") && mount["RW"] == false)
    };
    let describe = |mount: &Value| {
        format!(
            "{} at {}",
            mount["Name"].as_str().or(mount["Source"].as_str()).unwrap_or_default(),
            mount["Destination"].as_str().unwrap_or_default()
        )
    };
    Ok(mounts.iter().filter(|mount| !is_own(mount)).map(describe).collect())
}
