//! `orion mission evidence`, `orion mission export`, and `orion report` for a mission.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use crate::error::Error;
use crate::error::Result;
use orion_context::Scope;
use orion_host::Operator;
use orion_mission::{
    control::MissionRequest,
    evidence::MEANING,
    operator::{
        Missions,
        archive::{self, Unpacked},
        index,
    },
    record::Phase,
    status::Status,
};
use orion_policy::{
    config::MissionConfig,
    target::{Name, Target},
};
use serde_json::json;

use super::{connect, lift, load};
use crate::{
    cli::{
        Format, Report,
        mission::{Evidence, Export, Place},
    },
    commands::doctor,
    output::{Card, print, print_json},
    page, scrollback,
};

/// No mission's name has a dot or a slash.
fn as_name(subject: &str) -> Option<Name> {
    subject.parse().ok()
}

fn unpack(project: Option<&str>, subject: &str, place: &Place) -> Result<(Operator, Unpacked)> {
    let operator = Operator::current()?;
    let unpacked = match as_name(subject) {
        None => Unpacked::from_file(Path::new(subject), &operator.orion_home).map_err(lift)?,
        Some(name) => {
            let context = load(project, place, MissionConfig::default())?;
            let missions = connect(&context)?;
            missions
                .get(&name)
                .and_then(|_| Unpacked::from_engine(&missions, &name))
                .map_err(lift)?
        }
    };
    Ok((operator, unpacked))
}

pub fn command(
    project: Option<&str>,
    Evidence {
        subject,
        place,
        verify,
        accept,
        format,
    }: &Evidence,
) -> Result<u8> {
    match as_name(subject) {
        None if *accept => Err(Error::Refused(
            "an archive cannot be changed. Name the mission".to_owned(),
        )),
        Some(name) if !verify => {
            let context = load(project, place, MissionConfig::default())?;
            let missions = connect(&context)?;
            show(
                &missions
                    .get(&name)
                    .and_then(|_| {
                        if *accept {
                            missions.request(&name, MissionRequest::Accept)
                        } else {
                            missions.status(&name)
                        }
                    })
                    .map_err(lift)?,
                format,
            )
        }
        _ => {
            let (operator, unpacked) = unpack(project, subject, place)?;
            if *verify {
                doctor::show(&archive::verify(&unpacked.store(), &operator.variables), format)
            } else {
                show(&unpacked.status().map_err(lift)?, format)
            }
        }
    }
}

/// Exits 1 unless the mission is completed.
fn show(status: &Status, format: &Format) -> Result<u8> {
    let (name, exit) = (&status.name, u8::from(status.status != Phase::Completed));
    match &status.evidence {
        evidence if format.json => print_json(&json!({
            "name": name, "status": status.status, "reason": status.reason, "evidence": evidence, "receipts": status.cited,
            "record_hash": status.record_hash, "meaning": MEANING,
        })),
        None => print(&format!("{name} has no reply: it is {}. See: orion mission status {name}", status.headline())),
        Some(evidence) => {
            let (mut saw, mut claims) = (Card::new("What the gateway saw"), Card::new("What the agent claims"));
            saw.rows("quote", evidence.citation.quote.lines().collect::<Vec<_>>().iter(), 40);
            scrollback::evidence_rows(status).iter().for_each(|(label, text)| saw.row(label, text));
            claims.rows("summary", evidence.citation.summary.lines().collect::<Vec<_>>().iter(), 20);
            let next = match status.status {
                Phase::Unconfirmed => format!("\nIf it is a real reply: orion mission evidence {name} --accept\nTo have it go on: orion mission start {name}"),
                _ => String::new(),
            };
            print(&format!("{name}: {}\n\n{}\n\n{}\n\n{MEANING}{next}", status.headline(), saw.text(), claims.text()))
        }
    }
    .map(|()| exit)
}

pub fn export(missions: &Missions<'_>, Export { mission, output }: &Export) -> Result<()> {
    let path = output
        .clone()
        .unwrap_or_else(|| PathBuf::from(format!("{}.tar.gz", mission.name)));
    if path.as_os_str() == "-" && io::stdout().is_terminal() {
        return Err(Error::Refused(
            "an archive is not for a terminal. Redirect it, or name a file with -o".to_owned(),
        ));
    }
    if path.as_os_str() == "-" {
        return archive::export(
            missions,
            &mission.name,
            archive::Contents::WithWorkspace,
            io::stdout().lock(),
        )
        .map_err(lift);
    }
    orion_engine::interrupt::catch()?;
    let path = std::path::absolute(path)?;
    let mut draft = tempfile::Builder::new()
        .prefix(".draft-")
        .tempfile_in(path.parent().unwrap_or(&path))?;
    archive::export(missions, &mission.name, archive::Contents::WithWorkspace, &mut draft).map_err(lift)?;
    draft.as_file().sync_all()?;
    draft.persist(&path).map_err(io::Error::from)?;
    print(&path.to_string_lossy())
}

/// Whether `orion report` names a mission. A ticket of that name comes first.
pub fn is_meant(project: Option<&str>, Report { key, place, .. }: &Report) -> Result<bool> {
    let operator = Operator::current()?;
    let is_ticket = || {
        key.parse()
            .is_ok_and(|key| Scope::find(&operator, project, Some(&key)).is_ok_and(|scope| scope.ticket(&key).is_ok()))
    };
    let is_mission = || match as_name(key) {
        Some(name) => {
            let has_host = load(project, place, MissionConfig::default())
                .is_ok_and(|context| context.policy.mission.host.value != Target::Local);
            has_host || index::all(&operator).iter().any(|known| known.name == name)
        }
        None => Path::new(key).is_file(),
    };
    Ok(place.target().is_some() || (!is_ticket() && is_mission()))
}

pub fn report(project: Option<&str>, arguments: &Report) -> Result<u8> {
    let (operator, unpacked) = unpack(project, &arguments.key, &arguments.place)?;
    let status = unpacked.status().map_err(lift)?;
    let html = page::mission::render(
        &unpacked.store(),
        &status,
        &archive::verify(&unpacked.store(), &operator.variables),
    )?;
    page::deliver(
        &html,
        arguments,
        operator.orion_home.join(format!("report-{}.html", status.name)),
    )
}
