//! `orion mission`.

mod evidence;
mod init;
mod logs;
mod show;
mod start;

use std::io::{self, IsTerminal};

use crate::error::Error;
use crate::error::Result;
pub use evidence::{is_meant, report};
use orion_context::Context;
use orion_context::Scope;
use orion_host::Operator;
use orion_mission::{control::MissionRequest, operator::Missions, record::Phase};
use orion_policy::config::{Config, MissionConfig};
pub use show::{Row, everywhere};

use crate::{
    ask,
    cli::mission::{Command, Destroy, Named, Place, Send},
    output::{print, say, talk},
    progress,
};

pub fn dispatch(project: Option<&str>, command: Command) -> Result<u8> {
    match command {
        Command::Init(arguments) => init::command(project, &arguments),
        Command::Preflight(arguments) => start::preflight(project, arguments),
        Command::Start(arguments) => start::start(project, *arguments),
        Command::List(arguments) => show::list(project, &arguments),
        Command::Status(arguments) => with(project, &arguments.mission, |missions| {
            show::status(missions, &arguments)
        }),
        Command::Logs(arguments) => with(project, &arguments.mission, |missions| logs::logs(missions, &arguments)),
        Command::Attach(mission) => with(project, &mission, |missions| logs::attach(missions, &mission.name)),
        Command::Send(arguments) => with(project, &arguments.mission, |missions| send(missions, &arguments)),
        Command::Recover(mission) => with(project, &mission, |missions| {
            let status = missions.request(&mission.name, MissionRequest::Recover).map_err(lift)?;
            print(&format!(
                "{} goes on in a fresh conversation{}. The old one is kept.",
                mission.name,
                once_started(missions, &mission, status.status)?
            ))
        }),
        Command::Evidence(arguments) => evidence::command(project, &arguments),
        Command::Export(arguments) => with(project, &arguments.mission, |missions| {
            let _shown = progress::show("writing the archive");
            evidence::export(missions, &arguments)
        }),
        Command::Stop(mission) => with(project, &mission, |missions| {
            let status = missions.stop(&mission.name).map_err(lift)?;
            print(&format!(
                "The containers of {} have stopped, and everything is kept. Next: {}",
                mission.name,
                status.next_command()
            ))
        }),
        Command::Destroy(arguments) => with(project, &arguments.mission, |missions| destroy(missions, &arguments)),
    }
}

fn lift(error: impl Into<orion_mission::operator::Error>) -> Error {
    match error.into() {
        orion_mission::operator::Error::Engine(error) => error.into(),
        orion_mission::operator::Error::Io(error) => error.into(),
        other => Error::Refused(other.to_string()),
    }
}

/// The rules, with `flags` and `place` laid over them.
fn load(project: Option<&str>, place: &Place, flags: MissionConfig) -> Result<Context> {
    let (operator, mission) = (
        Operator::current()?,
        MissionConfig {
            host: place.target(),
            ..flags
        },
    );
    let scope = Scope::chosen(&operator, project)?;
    let context = Context::load(
        operator,
        scope.as_ref(),
        Config {
            mission,
            ..Config::default()
        },
        talk(),
    )?;
    if context
        .widening
        .settings()
        .any(|setting| setting.key.starts_with("mission."))
    {
        context
            .trust_warning()
            .inspect(|warning| say(&format!("warning: {warning}")));
    }
    Ok(context)
}

fn connect(context: &Context) -> Result<Missions<'_>> {
    let target = &context.policy.mission.host.value;
    say(&format!("on {}", target.describe()));
    Ok(Missions {
        engine: context.engine(target)?,
        operator: &context.operator,
        say: &say,
    })
}

/// Runs a command on a mission that exists.
fn with(project: Option<&str>, mission: &Named, command: impl FnOnce(&Missions<'_>) -> Result<()>) -> Result<u8> {
    let context = load(project, &mission.place, MissionConfig::default())?;
    let missions = connect(&context)?;
    missions.get(&mission.name).map_err(lift)?;
    command(&missions).map(|()| 0)
}

fn once_started(missions: &Missions<'_>, mission: &Named, phase: Phase) -> Result<String> {
    let is_running = phase == Phase::Running && missions.get(&mission.name).map_err(lift)?.running;
    Ok(if is_running {
        String::new()
    } else {
        format!(", once you run: orion mission start {}", mission.name)
    })
}

fn send(missions: &Missions<'_>, Send { mission, message }: &Send) -> Result<()> {
    if message.is_none() && io::stdin().is_terminal() {
        say("type the message, and end it with Ctrl-D");
    }
    let text = message.clone().map_or_else(|| start::read_text(io::stdin()), Ok)?;
    let status = missions
        .request(&mission.name, MissionRequest::Send(text))
        .map_err(lift)?;
    print(&format!(
        "Stored. The agent reads it before its next step{}.",
        once_started(missions, mission, status.status)?
    ))
}

fn destroy(
    missions: &Missions<'_>,
    Destroy {
        mission: Named { name, .. },
        yes,
    }: &Destroy,
) -> Result<()> {
    let warning = format!("destroying {name} removes its workspace, conversations, record and receipts for good");
    if !yes {
        let refuse = |next: &str| Err(Error::Refused(format!("{name} is kept. {next}")));
        say(&format!("{warning}. To keep a copy: orion mission export {name}"));
        if !io::stdin().is_terminal() {
            return refuse("Confirm at a terminal, or with --yes");
        }
        if ask::line("Type its name to confirm: ")?.parse().as_ref() != Ok(name) {
            return refuse("That was not its name");
        }
    }
    let _shown = progress::show("removing it");
    missions.destroy(name).map_err(lift)?;
    print(&format!("{name} is destroyed."))
}
