//! One module for each command. Each returns Orion's exit status.

mod consent;
mod control;
mod doctor;
mod log;
mod login;
mod manual;
mod mission;
mod plan;
mod policy;
mod review;
mod run;
mod sandbox;
mod status;
mod take;
mod why;

pub use review::Findings;

use crate::error::Result;
use orion_context::Context;
use orion_context::Scope;
use orion_host::Operator;
use orion_policy::{TicketKey, config::Config};

use crate::{
    cli::{Cli, Command, Sandbox, SandboxCommand},
    output::talk,
};

pub fn dispatch(cli: Cli) -> Result<u8> {
    let project = cli.project.as_deref();
    match cli.command {
        Command::Run(arguments) => run::command(project, *arguments),
        Command::Mission(command) => mission::dispatch(project, command),
        Command::Status(format) => status::command(project, &format),
        Command::Stop(arguments) => control::stop(project, &arguments.key),
        Command::Reset(arguments) => control::reset(project, &arguments.key),
        Command::Approve(arguments) => control::approve(project, &arguments),
        Command::Login(arguments) => login::command(&arguments),
        Command::Why(arguments) => why::command(project, &arguments),
        Command::Preflight(format) => doctor::preflight(project, &format),
        Command::Plan(_) if project.is_some() => {
            usage("`orion plan` makes or finds its project from --repo, and takes no --project")
        }
        Command::Plan(arguments) => plan::command(&arguments),
        Command::Review(arguments) => review::review(project, &arguments),
        Command::Report(arguments) if mission::is_meant(project, &arguments)? => mission::report(project, &arguments),
        Command::Report(arguments) => review::report(project, &arguments),
        Command::Take(arguments) => take::take(project, &arguments),
        Command::Integrate(arguments) => take::integrate(project, &arguments),
        Command::Sandbox(Sandbox {
            command: Some(SandboxCommand::Prune(arguments)),
            ..
        }) => take::prune(project, &arguments),
        Command::Sandbox(arguments) => sandbox::command(project, arguments),
        Command::Log(arguments) => log::command(project, &arguments),
        Command::Allow(arguments) => consent::allow(project, &arguments),
        Command::Trust(arguments) => consent::trust(project, &arguments),
        Command::Policy(arguments) => policy::command(project, &arguments),
        Command::Doctor(format) => doctor::command(project, &format),
        Command::Completions { shell } => manual::completions(shell),
        Command::Manual { dir } => manual::pages(&dir),
    }
}

fn parse_key(key: Option<&str>) -> Result<Option<TicketKey>> {
    Ok(key.map(str::parse).transpose()?)
}

/// The project that a command is about, and its rules.
fn open(project: Option<&str>, key: Option<&TicketKey>, flags: Config) -> Result<(Context, Scope)> {
    let operator = Operator::current()?;
    let scope = Scope::find(&operator, project, key)?;
    Ok((
        Context {
            show_progress: crate::progress::show,
            ..Context::load(operator, Some(&scope), flags, talk())?
        },
        scope,
    ))
}

/// Ends with a usage error that the parser could not have found.
fn usage(message: &str) -> ! {
    clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, format!("{message}\n")).exit()
}
