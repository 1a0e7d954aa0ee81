//! `orion run`.

use std::{
    io::{Read, Write},
    path::Path,
};

use crate::error::Error;
use crate::error::Result;
use orion_agents::Agent;
use orion_policy::config::{Config, LimitsConfig, NetworkConfig};
use orion_remote::EngineChoice;
use orion_run::AgentRequest;
use orion_ticket::Outcome;
use orion_ticket::RunKind;
use orion_ticket::RunRequest;
use orion_ticket::keys;

use super::{open, parse_key, usage};
use crate::{
    cli::{Overrides, Run},
    detach, live,
    output::{print, say},
    summary,
};

const MAX_PROMPT: u64 = 8 << 20;
const INTERRUPTED: u8 = 130;

pub fn command(project: Option<&str>, mut arguments: Run) -> Result<u8> {
    if arguments.detach && !detach::is_child() {
        return detach::start_child();
    }
    let mut work = match arguments.agent {
        Some(agent) => RunKind::Agent(assignment(agent, &mut arguments)?),
        None => RunKind::Command(arguments.command),
    };
    let key = parse_key(arguments.key.as_deref())?;
    let (mut context, scope) = open(project, key.as_ref(), arguments.overrides.into())?;
    let key = key.map_or_else(|| keys::make_up().inspect(|key| say(&format!("new ticket {key}"))), Ok)?;

    let Run {
        stage,
        actor,
        json,
        detach,
        from_tracker,
        resume,
        host,
        image,
        linux_binary,
        ..
    } = arguments;
    let engine = host.zip(image).map(|(host, image)| EngineChoice {
        host,
        image,
        linux_binary,
    });
    if let (RunKind::Agent(assignment), true) = (&mut work, from_tracker && !resume) {
        let issue = orion_trackers::prompt_from_issue(&context, &key)?;
        assignment.prompt = Some(
            [issue]
                .into_iter()
                .chain(assignment.prompt.take())
                .collect::<Vec<_>>()
                .join("\n\n"),
        );
    }
    let is_unattended_agent = matches!(&work, RunKind::Agent(assignment) if !assignment.interactive);
    let mut request = RunRequest {
        stage,
        actor,
        engine,
        output_to_stderr: json || detach,
        ..RunRequest::new(key, work)
    };
    match (detach, json) {
        (true, _) => request.detach = Some(Box::new(move |ticket| detach::leave(ticket, json))),
        (false, true) => request.observer = Some(live::json_lines()),
        (false, false) => request.observer = is_unattended_agent.then(live::steps),
    }
    let outcome = orion_ticket::run(&mut context, &scope, request)?;
    let status = conclude(&outcome);
    let words = outcome
        .tally
        .last_words
        .iter()
        .map(|words| format!("\n\nThe agent says: {words}"));
    let message = summary::of_outcome(&outcome).text().to_owned() + &words.collect::<String>();
    let mut failures = Vec::new();
    if from_tracker {
        failures.extend(orion_trackers::report_to_jira(&context, outcome.ticket.key(), &message).err());
    }
    failures.extend(orion_trackers::report_to_slack(&context, &message).err());
    for warning in failures {
        say(&format!("warning: {warning}"));
        // A detached run has no other place to say it.
        let transcript = std::fs::File::options()
            .append(true)
            .open(scope.project.journal().transcript(&outcome.run));
        drop(transcript.and_then(|mut transcript| writeln!(transcript, "[orion: {warning}]")));
    }
    // Nobody may be reading any more, and that must not change the exit status.
    drop(
        outcome
            .tally
            .last_words
            .as_deref()
            .filter(|_| !json && !detach)
            .map(print),
    );
    Ok(status)
}

fn assignment(agent: Agent, arguments: &mut Run) -> Result<AgentRequest> {
    // The words after `--` are a prompt that starts with a dash. A lone argument that is no word is the prompt too.
    let mut prompts: Vec<String> = arguments.prompt.take().into_iter().collect();
    prompts.extend(
        arguments
            .key
            .take_if(|key| prompts.is_empty() && key.contains(char::is_whitespace)),
    );
    let trailing: Vec<_> = arguments.command.iter().map(|word| word.to_string_lossy()).collect();
    prompts.extend((!trailing.is_empty()).then(|| trailing.join(" ")));
    prompts.extend(arguments.prompt_file.as_deref().map(read_prompt).transpose()?);
    if prompts.len() > 1 {
        usage("give the agent one prompt, in quotes or by --prompt-file");
    }
    let (prompt, resume) = (prompts.pop(), arguments.resume);
    let has_prompt = prompt.is_some() || arguments.from_tracker;
    let interactive = !has_prompt
        && !arguments.detach
        && arguments.host.is_none()
        && !arguments.json
        && orion_run::streams::is_interactive();
    if !has_prompt && !interactive && !resume {
        usage("the agent needs a prompt, or a terminal for its own interface: orion run KEY --agent AGENT \"PROMPT\"");
    }
    Ok(AgentRequest {
        agent,
        model: arguments.model.take(),
        prompt,
        resume,
        interactive,
        conflicted: Vec::new(),
    })
}

fn read_prompt(path: &Path) -> Result<String> {
    let unusable = |problem: &dyn std::fmt::Display| {
        Error::Refused(format!(
            "cannot take the prompt from {}: {problem}. Name a UTF-8 text file",
            path.display()
        ))
    };
    let file: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).map_err(|it| unusable(&it))?)
    };
    let mut text = String::new();
    match file
        .take(MAX_PROMPT + 1)
        .read_to_string(&mut text)
        .map_err(|it| unusable(&it))? as u64
    {
        length if length > MAX_PROMPT => Err(unusable(&"it is larger than 8 MiB")),
        _ if text.trim().is_empty() => Err(unusable(&"it is empty")),
        _ => Ok(text.trim_start_matches('\u{feff}').to_owned()),
    }
}

impl From<Overrides> for Config {
    fn from(
        Overrides {
            allow,
            timeout,
            publish,
            host_port,
        }: Overrides,
    ) -> Self {
        Self {
            network: NetworkConfig {
                allow,
                publish,
                host_ports: host_port,
                ..NetworkConfig::default()
            },
            limits: LimitsConfig {
                timeout,
                ..LimitsConfig::default()
            },
            ..Self::default()
        }
    }
}

/// Says what happened, and returns the exit status.
pub fn conclude(outcome: &Outcome) -> u8 {
    say(summary::of_outcome(outcome).text());
    let status = outcome.end.exit.unwrap_or(orion_run::ending::EXIT_REFUSED);
    if status == INTERRUPTED
        && outcome.end.status == orion_journal::Status::Interrupted
        && orion_run::streams::is_interactive()
    {
        orion_jail::die_of_interrupt();
    }
    status
}
