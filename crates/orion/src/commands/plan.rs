//! `orion plan`.

use std::{borrow::Cow, path::Path};

use orion_context::{Context, Scope};
use orion_journal::{Stage, Status};
use orion_workspace::Project;
use serde::Serialize;

use super::context::unconfigured_context;
use crate::{
    cli::Plan,
    error::{Result, UsageError},
    exit,
    output::{Card, print, print_json},
};

#[derive(Serialize)]
struct PlanJson<'a> {
    project: &'a str,
    idea: &'a str,
    path: Cow<'a, str>,
    repo: Cow<'a, str>,
}

pub fn command(project_flag: Option<&str>, arguments: &Plan) -> Result<u8> {
    if project_flag.is_some() {
        return Err(UsageError::PlanWithProject.into());
    }
    let idea = &arguments.idea;
    let project = make_or_find_project(&unconfigured_context(None)?, arguments)?;
    project.update_task(|task| {
        task.idea = Some(idea.clone());
        if !task.runs.iter().any(|run| run.status.is_live()) {
            task.stage = Stage::Plan;
            task.status = Status::Queued;
        }
    })?;

    let name = project.name();
    let repo = project.repo();
    if arguments.format.json {
        print_json(&PlanJson {
            project: &name,
            idea,
            path: project.dir().to_string_lossy(),
            repo: repo.to_string_lossy(),
        })?;
    } else {
        let mut card = Card::new(format!("{name}: {idea}"));
        card.row("clone", repo.display());
        card.row("next", format!("orion run --project {name} KEY -- COMMAND"));
        print(card.text())?;
    }
    Ok(exit::SUCCESS)
}

fn make_or_find_project(context: &Context, arguments: &Plan) -> Result<Project> {
    let home = &context.operator.orion_home;
    let Some(repo) = &arguments.repo else {
        return Ok(Project::start_new(home, &context.git, &arguments.idea)?);
    };
    match repo.to_str() {
        Some(url) if is_url(url) => Ok(Project::clone_url(home, &context.git, &arguments.idea, url)?),
        _ => project_of_checkout(context, Path::new(repo)),
    }
}

/// As git tells them apart: a URL has a colon before any slash.
fn is_url(repo: &str) -> bool {
    let before_slash = repo.split('/').next().unwrap_or_default();
    before_slash.contains(':') && !Path::new(repo).exists()
}

fn project_of_checkout(context: &Context, path: &Path) -> Result<Project> {
    if let Ok(dir) = path.canonicalize()
        && let Some(scope) = Scope::at(&context.operator, &dir)?
    {
        context.ensure_workspace(&scope)?;
        return Ok(scope.project);
    }
    Err(orion_workspace::Error::NotARepository(path.to_owned()).into())
}
