//! The commands and flags. The doc comments are the help text.

pub mod mission;

use std::{ffi::OsString, num::NonZeroU16, path::PathBuf};

use clap::{Args, Parser, Subcommand};
use orion_agents::Agent;
use orion_journal::Stage;
use orion_policy::provider::CredentialKind;
use orion_policy::{
    HostPattern,
    target::{ImageName, Target},
    units::Span,
};

/// Lets AI agents work unattended without giving them the machine.
#[derive(Parser)]
#[command(
    name = "orion",
    version,
    max_term_width = 120,
    after_help = "Example:\n  orion run PAY-12 -- cargo test"
)]
pub struct Cli {
    /// The project, by name or path [default: the checkout you are in]
    #[arg(long, global = true, value_name = "PROJECT")]
    pub project: Option<String>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run an agent or a command in a ticket's sandbox
    #[command(
        after_help = "Examples:\n  orion run PAY-12 --agent claude --detach \"Add refunds\"\n  orion run PAY-12 -- cargo test\n  orion run PAY-12 --allow docs.example.com --timeout 30m -- make\n  orion run PAY-12 --host ssh://deploy@vps.example.com --image team/dev --detach -- make"
    )]
    Run(Box<Run>),
    /// Have an agent pursue an open goal in a container that reaches only the public internet
    #[command(
        subcommand,
        after_help = "Example:\n  orion mission init\n  orion mission preflight\n  orion mission start venue \"Find a hall for 80 people and get its price\""
    )]
    Mission(mission::Command),
    /// List every ticket and mission, those that need you first
    #[command(after_help = "Example:\n  orion status")]
    Status(Format),
    /// Show a ticket's commits, and flag what would run outside the sandbox
    #[command(after_help = "Example:\n  orion review PAY-12 --diff")]
    Review(Review),
    /// Fetch a ticket's branch into your repository, and touch nothing else
    #[command(after_help = "Examples:\n  orion take PAY-12\n  orion take --integrated")]
    Take(Take),
    /// Merge tickets onto your base, verify them together, and have an agent mend what fails
    #[command(after_help = "Example:\n  orion integrate PAY-12 PAY-13")]
    Integrate(Integrate),
    /// Write one HTML page about a ticket or a mission
    #[command(after_help = "Example:\n  orion report PAY-12 -o report.html")]
    Report(Report),
    /// End a ticket's run, keeping its work
    #[command(after_help = "Example:\n  orion stop PAY-12")]
    Stop(Key),
    /// Let a ticket run again after its breaker tripped
    #[command(after_help = "Example:\n  orion reset PAY-12")]
    Reset(Key),
    /// Permit a command that the gate refused, once
    #[command(after_help = "Example:\n  orion approve PAY-12 3fa9c2d17be04a55c810")]
    Approve(Approve),
    /// Store an API key or a Claude subscription token, outside every sandbox
    #[command(after_help = "Examples:\n  orion login\n  pass show openai | orion login --kind openai")]
    Login(Login),
    /// Make a workspace for an idea, without starting anything
    #[command(after_help = "Example:\n  orion plan \"Add refunds\" --repo ~/src/shop")]
    Plan(Plan),
    /// List clones and worktrees, or show one ticket
    #[command(after_help = "Examples:\n  orion sandbox\n  orion sandbox PAY-12 --shell")]
    Sandbox(Sandbox),
    /// Show what runs did and what was refused
    #[command(after_help = "Example:\n  orion log PAY-12 --denied")]
    Log(Log),
    /// Explain the verdict on a host or a path
    #[command(after_help = "Examples:\n  orion why cdn.example.com\n  orion why ~/.ssh")]
    Why(Why),
    /// Prove each promise under this project's policy, on this machine
    #[command(after_help = "Example:\n  orion preflight")]
    Preflight(Format),
    /// Allow a host for this project, also in tickets that are running
    #[command(after_help = "Example:\n  orion allow docs.example.com")]
    Allow(Allow),
    /// Review and accept what the project's orion.json widens
    #[command(after_help = "Example:\n  orion trust")]
    Trust(Trust),
    /// Show the rules in force, and where each comes from
    #[command(after_help = "Example:\n  orion policy --json")]
    Policy(Policy),
    /// Check that this machine can run tickets
    #[command(after_help = "Example:\n  orion doctor")]
    Doctor(Format),
    /// Print the script that completes Orion's commands in a shell
    #[command(after_help = "Example:\n  orion completions zsh >~/.zfunc/_orion")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a directory
    #[command(hide = true, after_help = "Example:\n  orion manual ~/.local/share/man/man1")]
    Manual {
        /// Where to write them
        dir: PathBuf,
    },
}

#[derive(Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

/// Settings that flags can give for one run.
#[derive(Args, Default)]
pub struct Overrides {
    /// Also allow this host: HOST, *.DOMAIN, either with :PORT
    #[arg(long, value_name = "HOST")]
    pub allow: Vec<HostPattern>,
    /// End the run after this long, such as 30m
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Span>,
    /// Show this port of the sandbox on the host's loopback
    #[arg(long, value_name = "PORT")]
    pub publish: Vec<NonZeroU16>,
    /// Let this port of the host's loopback into the sandbox
    #[arg(long, value_name = "PORT")]
    pub host_port: Vec<NonZeroU16>,
}

#[derive(Args)]
pub struct Run {
    /// The ticket, made on first use [default: a new one]
    pub key: Option<String>,
    /// What the agent is to do [default: open its own interface]
    #[arg(requires = "agent", value_parser = not_blank)]
    pub prompt: Option<String>,
    #[command(flatten)]
    pub overrides: Overrides,
    /// plan, implement, fix or review
    #[arg(long, default_value = "implement")]
    pub stage: Stage,
    /// Who is working, for the record [default: the program's name]
    #[arg(long, value_name = "NAME")]
    pub actor: Option<String>,
    /// The command and its arguments
    #[arg(last = true, required_unless_present = "agent", value_name = "COMMAND")]
    pub command: Vec<OsString>,
    /// Return once the checks have passed, and go on in the background
    #[arg(long)]
    pub detach: bool,
    /// Print the run's events as JSON lines. A command's own stdout then goes to stderr
    #[arg(long)]
    pub json: bool,
    /// claude, pi or codex
    #[arg(long, help_heading = "Agents")]
    pub agent: Option<Agent>,
    /// The model [default: the agent's own]
    #[arg(long, requires = "agent", help_heading = "Agents")]
    pub model: Option<String>,
    /// Continue the ticket's last conversation
    #[arg(long, requires_all = ["agent", "key"], help_heading = "Agents")]
    pub resume: bool,
    /// Read the prompt from a file, or with - from stdin
    #[arg(
        long,
        requires = "agent",
        conflicts_with = "prompt",
        value_name = "FILE",
        help_heading = "Agents"
    )]
    pub prompt_file: Option<PathBuf>,
    /// Take the prompt from the Jira issue KEY, and comment the outcome there
    #[arg(long, requires_all = ["agent", "key"], help_heading = "Agents")]
    pub from_tracker: bool,
    /// Run in a container: local, ssh://USER@HOST[:PORT] or kube://CONTEXT/NAMESPACE
    #[arg(long, requires = "image", conflicts_with_all = ["resume", "publish", "host_port"], help_heading = "On an engine")]
    pub host: Option<Target>,
    /// The container's image, with git, the project's tools and the agent
    #[arg(long, requires = "host", help_heading = "On an engine")]
    pub image: Option<ImageName>,
    /// Orion built for the engine's system, or a checkout of its sources to build there
    #[arg(long, requires = "host", value_name = "PATH", help_heading = "On an engine")]
    pub linux_binary: Option<PathBuf>,
}

#[derive(Args)]
pub struct Review {
    /// The ticket
    pub key: String,
    /// Show the patch too
    #[arg(long)]
    pub diff: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Take {
    /// The ticket
    #[arg(required_unless_present = "integrated")]
    pub key: Option<String>,
    /// Take the integration branch instead
    #[arg(long, conflicts_with_all = ["key", "wip"])]
    pub integrated: bool,
    /// Commit the ticket's uncommitted work first
    #[arg(long)]
    pub wip: bool,
    /// Take it although it changes protected paths
    #[arg(long)]
    pub accept_protected: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Integrate {
    /// The tickets, in the order of merging
    #[arg(required = true, value_name = "KEY")]
    pub keys: Vec<String>,
    /// The agent that mends failures [default: the tickets' last]
    #[arg(long)]
    pub agent: Option<Agent>,
    /// Push the verified ticket and open a pull request with gh, instead of advancing the integration branch
    #[arg(long)]
    pub pr: bool,
    /// Push although it changes protected paths
    #[arg(long, requires = "pr")]
    pub accept_protected: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Report {
    /// The ticket, the mission, or a mission's archive
    #[arg(value_name = "KEY|NAME|ARCHIVE")]
    pub key: String,
    #[command(flatten)]
    pub place: mission::Place,
    /// Where to write it, or - for stdout [default: under ORION_HOME]
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Subcommand)]
pub enum SandboxCommand {
    /// Remove tickets that are idle, clean and merged
    #[command(after_help = "Examples:\n  orion sandbox prune --dry-run\n  orion sandbox prune PAY-12 --force")]
    Prune(Prune),
}

#[derive(Args)]
pub struct Prune {
    /// Only this ticket
    pub key: Option<String>,
    /// Only print the decisions
    #[arg(long)]
    pub dry_run: bool,
    /// Discard the ticket whatever it holds, after saving a recovery ref and an archive
    #[arg(long, requires = "key")]
    pub force: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Key {
    /// The ticket
    pub key: String,
}

#[derive(Args)]
pub struct Approve {
    /// The ticket
    pub key: String,
    /// The id that the run's summary printed
    pub id: String,
}

#[derive(Args)]
pub struct Login {
    /// anthropic, claude-subscription or openai [default: told from the key]
    #[arg(long)]
    pub kind: Option<CredentialKind>,
    /// Forget the stored credential of this kind
    #[arg(long, requires = "kind")]
    pub remove: bool,
}

#[derive(Args)]
pub struct Why {
    /// A host or URL, or a path. Start a path with ./ if it could be taken for a host
    #[arg(value_name = "HOST[:PORT]|PATH")]
    pub subject: String,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Plan {
    /// What the project is for
    #[arg(value_parser = not_blank)]
    pub idea: String,
    /// The repository to work on [default: a new, empty one]
    #[arg(long, value_name = "PATH|URL")]
    pub repo: Option<OsString>,
    #[command(flatten)]
    pub format: Format,
}

pub fn not_blank(text: &str) -> Result<String, &'static str> {
    Some(text.to_owned())
        .filter(|text| !text.trim().is_empty())
        .ok_or("it is empty")
}

#[derive(Args)]
pub struct Sandbox {
    #[command(subcommand)]
    pub command: Option<SandboxCommand>,
    /// The ticket to show
    pub key: Option<String>,
    /// Open a shell in the worktree, inside the sandbox
    #[arg(long, group = "action", requires = "key")]
    pub shell: bool,
    /// Open the worktree in VS Code
    #[arg(long, group = "action", requires = "key")]
    pub code: bool,
    /// Print the path of the worktree, or without KEY of the clone
    #[arg(long, group = "action")]
    pub path: bool,
    /// Print JSON
    #[arg(long, group = "action")]
    pub json: bool,
    #[command(flatten, next_help_heading = "With --shell")]
    pub overrides: Overrides,
}

#[derive(Args)]
pub struct Log {
    /// Only this ticket
    pub key: Option<String>,
    /// Keep printing events as they happen, until the ticket's run ends
    #[arg(long, short)]
    pub follow: bool,
    /// Only refusals
    #[arg(long)]
    pub denied: bool,
    /// Check the record for damage, and exit 1 if there is any
    #[arg(long, conflicts_with_all = ["follow", "denied"])]
    pub verify: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Allow {
    /// HOST or *.DOMAIN, either with :PORT. Without a port, 80 and 443
    #[arg(required = true, value_name = "HOST[:PORT]")]
    pub hosts: Vec<HostPattern>,
    /// Take the grant back, from the next run on
    #[arg(long)]
    pub remove: bool,
}

#[derive(Args)]
pub struct Trust {
    /// Do not ask at a terminal
    #[arg(long, short)]
    pub yes: bool,
    /// Take the trust back
    #[arg(long, conflicts_with = "yes")]
    pub revoke: bool,
}

#[derive(Args)]
pub struct Policy {
    /// Print the JSON Schema of orion.json and config.json instead
    #[arg(long, conflicts_with = "json")]
    pub schema: bool,
    #[command(flatten)]
    pub format: Format,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_has_an_example_that_parses() {
        let mut commands = vec![Cli::command()];
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<&str> = help
                .lines()
                .filter_map(|line| line.split(['|', '>']).find(|part| part.trim().starts_with("orion ")))
                .collect();
            assert!(!examples.is_empty(), "{} has no example", command.get_name());
            for example in examples {
                assert!(Cli::try_parse_from(shlex::split(example).unwrap()).is_ok(), "{example}");
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
