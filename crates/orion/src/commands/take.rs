//! `orion take`, `orion integrate` and `orion sandbox prune`.

use crate::error::Result;
use orion_context::{Context, Scope};
use orion_delivery::{
    INTEGRATION_BRANCH,
    integrate::{self, Integration, IntegrationRequest},
    prune::{self, Decision, PruneOptions},
    take::{self, TakeOptions},
};
use orion_host::Operator;
use orion_policy::{TicketKey, config::Config, text::count};
use orion_ticket::keys::INTEGRATING;
use orion_workspace::Project;
use serde_json::json;

use super::{open, parse_key, usage};
use crate::{
    cli::{Integrate, Prune, Take},
    live,
    output::{Card, print, print_json, table, talk},
};

pub fn take(project: Option<&str>, arguments: &Take) -> Result<u8> {
    let key = parse_key(arguments.key.as_deref())?;
    let (context, scope) = open(project, key.as_ref(), Config::default())?;
    let options = TakeOptions {
        wip: arguments.wip,
        accept_protected: arguments.accept_protected,
    };
    let taken = match key {
        Some(key) => take::take_ticket(&context, &scope, &key, options)?,
        None => take::take_integration(&context, &scope, options)?,
    };
    if arguments.format.json {
        return print_json(&taken).map(|()| 0);
    }
    let mut card = Card::new(format!(
        "{} is in {}, with {}",
        taken.branch,
        taken.repository,
        count(taken.commits, "commit")
    ));
    let is_here = std::env::current_dir().is_ok_and(|dir| dir.starts_with(&taken.repository));
    let place = shlex::try_quote(&taken.repository)
        .ok()
        .filter(|_| !is_here)
        .map(|dir| format!(" -C {dir}"))
        .unwrap_or_default();
    card.row("next", format!("git{place} merge {}", taken.branch));
    print(card.text()).map(|()| 0)
}

pub fn integrate(project: Option<&str>, arguments: &Integrate) -> Result<u8> {
    let keys = arguments
        .keys
        .iter()
        .map(|key| key.parse())
        .collect::<Result<Vec<TicketKey>, _>>()?;
    if arguments.pr && keys.len() > 1 {
        usage("--pr opens the pull request of one ticket; run it once for each");
    }
    let (mut context, scope) = open(project, keys.first(), Config::default())?;
    let order = IntegrationRequest {
        keys,
        agent: arguments.agent,
        pull_request: arguments.pr,
        accept_protected: arguments.accept_protected,
        observe_fix: live::steps,
    };
    let (status, heading, next, described) = match integrate::integrate(&mut context, &scope, &order)? {
        Integration::Advanced {
            tip,
            fix_attempts: attempts,
        } => {
            let heading = format!(
                "{INTEGRATION_BRANCH} is verified at {}, after {}",
                tip.short(),
                count(attempts.into(), "fix run")
            );
            (
                0,
                heading,
                "orion take --integrated".to_owned(),
                json!({"integrated": true, "branch": INTEGRATION_BRANCH, "tip": tip, "attempts": attempts}),
            )
        }
        Integration::PullRequest(url) => (
            0,
            "The branch is verified and pushed".to_owned(),
            url.clone(),
            json!({"integrated": true, "pull_request": url}),
        ),
        Integration::Stopped(reason) => (
            1,
            format!("Nothing was integrated: {reason}"),
            format!("orion sandbox {INTEGRATING} --shell"),
            json!({"integrated": false, "reason": reason.to_string()}),
        ),
    };
    let mut card = Card::new(heading);
    card.row("next", next);
    if arguments.format.json {
        print_json(&described)
    } else {
        print(card.text())
    }
    .map(|()| status)
}

pub fn prune(project: Option<&str>, arguments: &Prune) -> Result<u8> {
    let (operator, key) = (Operator::current()?, parse_key(arguments.key.as_deref())?);
    let scopes = match (&key, Scope::chosen(&operator, project)?) {
        (Some(key), _) => vec![Scope::find(&operator, project, Some(key))?],
        (None, Some(scope)) => vec![scope],
        (None, None) => Project::all(&operator.orion_home)?
            .into_iter()
            .map(Scope::of)
            .collect::<Result<_, _>>()?,
    };
    let mut decisions: Vec<Decision> = Vec::new();
    for scope in &scopes {
        let context = Context::load(Operator::current()?, Some(scope), Config::default(), talk())?;
        let tickets = key
            .as_ref()
            .map_or_else(|| scope.tickets(), |key| Ok(vec![scope.ticket(key)?]))?;
        decisions.extend(tickets.iter().map(|ticket| {
            prune::prune(
                &context,
                scope,
                ticket.key(),
                PruneOptions {
                    force: arguments.force,
                    dry_run: arguments.dry_run,
                },
            )
        }));
    }
    let status = u8::from(arguments.force && decisions.iter().any(|decision| !decision.removed));
    if arguments.format.json {
        return print_json(&decisions).map(|()| status);
    }
    let row = |decision: &Decision| {
        let verb = if !decision.removed {
            "kept"
        } else if arguments.dry_run {
            "would remove"
        } else {
            "removed"
        };
        let saved = decision
            .archive
            .iter()
            .zip(&decision.recovery_ref)
            .map(|(archive, name)| format!("; saved as {name} and {}", archive.display()));
        vec![
            decision.key.to_string(),
            verb.to_owned(),
            decision.reason.clone() + &saved.collect::<String>(),
        ]
    };
    print(&if decisions.is_empty() {
        "There are no tickets.".to_owned()
    } else {
        table(&decisions.iter().map(row).collect::<Vec<_>>(), "")
    })
    .map(|()| status)
}
