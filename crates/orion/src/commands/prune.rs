//! `orion sandbox prune`.

use orion_context::Scope;
use orion_delivery::prune::{self, Decision, PruneOptions};
use orion_host::Operator;
use orion_policy::TicketKey;
use orion_workspace::Project;

use super::{
    context::{load_context, parse_key},
    listing::{usable_tickets, warn_about_project},
};
use crate::{
    cli::Prune,
    error::Result,
    exit,
    output::{print, print_json, table},
};

pub fn command(project: Option<&str>, arguments: &Prune) -> Result<u8> {
    let operator = Operator::current()?;
    let options = PruneOptions {
        force: arguments.force,
        dry_run: arguments.dry_run,
    };
    let decisions = if let Some(key) = parse_key(arguments.key.as_deref())? {
        let scope = Scope::find(&operator, project, Some(&key))?;
        vec![prune_ticket(&scope, &key, options)?]
    } else if let Some(scope) = Scope::chosen(&operator, project)? {
        prune_project(&scope, options)?
    } else {
        prune_every_project(&operator, options)?
    };

    if arguments.format.json {
        print_json(&decisions)?;
    } else if decisions.is_empty() {
        print("There are no tickets.")?;
    } else {
        let rows: Vec<Vec<String>> = decisions.iter().map(|decision| columns(decision, options)).collect();
        print(&table(&rows, ""))?;
    }

    // To keep a ticket is a normal decision, unless its removal was forced.
    let force_has_failed = options.force && decisions.iter().any(|decision| !decision.removed);
    Ok(exit::success_if(!force_has_failed))
}

fn prune_ticket(scope: &Scope, key: &TicketKey, options: PruneOptions) -> Result<Decision> {
    let context = load_context(Some(scope))?;
    let ticket = scope.ticket(key)?;
    Ok(prune::prune(&context, scope, ticket.key(), options))
}

fn prune_project(scope: &Scope, options: PruneOptions) -> Result<Vec<Decision>> {
    let context = load_context(Some(scope))?;
    let mut decisions = Vec::new();
    for ticket in usable_tickets(&scope.project)? {
        decisions.push(prune::prune(&context, scope, ticket.key(), options));
    }
    Ok(decisions)
}

fn prune_every_project(operator: &Operator, options: PruneOptions) -> Result<Vec<Decision>> {
    // A fault in the operator's own settings is no project's damage, so it fails the command.
    load_context(None)?;

    let mut decisions = Vec::new();
    for project in Project::all(&operator.orion_home)? {
        match open_and_prune(&project, options) {
            Ok(more) => decisions.extend(more),
            Err(error) => warn_about_project(&project, error),
        }
    }
    Ok(decisions)
}

fn open_and_prune(project: &Project, options: PruneOptions) -> Result<Vec<Decision>> {
    let scope = Scope::of(project.clone())?;
    prune_project(&scope, options)
}

fn columns(decision: &Decision, options: PruneOptions) -> Vec<String> {
    let verb = if !decision.removed {
        "kept"
    } else if options.dry_run {
        "would remove"
    } else {
        "removed"
    };

    let mut reason = decision.reason.clone();
    if let Some(archive) = &decision.archive
        && let Some(recovery_ref) = &decision.recovery_ref
    {
        reason += &format!("; saved as {recovery_ref} and {}", archive.display());
    }
    vec![decision.key.to_string(), verb.to_owned(), reason]
}
