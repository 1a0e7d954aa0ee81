//! `orion plan`.

use std::{ffi::OsStr, path::Path};

use crate::error::Result;
use orion_context::Context;
use orion_context::Scope;
use orion_host::Operator;
use orion_journal::{Stage, Status};
use orion_workspace::{Error, Project};

use crate::{
    cli::Plan,
    output::{Card, print, print_json, talk},
};

pub fn command(arguments: &Plan) -> Result<u8> {
    let (context, idea) = (
        Context::unconfigured(Operator::current()?, None, talk()),
        &arguments.idea,
    );
    let home = &context.operator.orion_home;
    let project = match arguments.repo.as_deref().map(|repo| (Path::new(repo), url(repo))) {
        None => Project::start_new(home, &context.git, idea)?,
        Some((_, Some(url))) => Project::clone_url(home, &context.git, idea, url)?,
        Some((path, None)) => {
            let scope = path
                .canonicalize()
                .ok()
                .map(|dir| Scope::at(&context.operator, &dir))
                .transpose()?
                .flatten();
            let scope = scope.ok_or_else(|| Error::NotARepository(path.to_owned()))?;
            context.ensure_workspace(&scope)?;
            scope.project
        }
    };
    project.update_task(|task| {
        task.idea = Some(idea.clone());
        if !task.runs.iter().any(|run| run.status.is_live()) {
            (task.stage, task.status) = (Stage::Plan, Status::Queued);
        }
    })?;

    let (name, repo) = (project.name(), project.repo());
    if arguments.format.json {
        print_json(
            &serde_json::json!({"project": name, "idea": idea, "path": project.dir().to_string_lossy(), "repo": repo.to_string_lossy()}),
        )?;
    } else {
        let mut card = Card::new(format!("{name}: {idea}"));
        card.row("clone", repo.display());
        card.row("next", format!("orion run --project {name} KEY -- COMMAND"));
        print(card.text())?;
    }
    Ok(0)
}

/// As git tells them: a URL has a colon before any slash.
fn url(repo: &OsStr) -> Option<&str> {
    repo.to_str()
        .filter(|text| text.split('/').next().is_some_and(|first| first.contains(':')) && !Path::new(text).exists())
}
