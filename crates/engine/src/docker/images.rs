//! Images on a Docker engine.

use super::Docker;
use crate::{Archive, CELL, CellId, Error, Recipe, Result, recipe::Steps};

/// The end of a tar archive.
const TERMINATOR: usize = 1024;

fn id_of(docker: &Docker, image: &str) -> Result<Option<String>> {
    match docker
        .docker("look for an image", &["image", "inspect", "--format", "{{.Id}}", image])
        .run()
    {
        Err(Error::Refused(message)) if message.contains("No such image") => Ok(None),
        found => found.map(Some),
    }
}

/// Returns the image's id.
pub fn pull(docker: &Docker, image: &str, owner: Option<&CellId>, talk: &dyn Fn(&str)) -> Result<String> {
    if let Some(id) = id_of(docker, image)? {
        return Ok(id);
    }
    talk(&format!("pulling {image}"));
    docker
        .pulled
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
        .extend(owner.map(|owner| (owner.clone(), image.to_owned())));
    docker
        .docker(&format!("pull {image}"), &["pull", "--quiet", image])
        .spawn()?
        .exchange(&[])?;
    Ok(id_of(docker, image)?.unwrap_or_default())
}

pub fn provide(docker: &Docker, recipe: &Recipe, owner: Option<&CellId>, talk: &dyn Fn(&str)) -> Result<String> {
    let shared = recipe.tag(&match &recipe.steps {
        Steps::Import(_) => String::new(),
        Steps::Build { base, .. } => pull(docker, base, owner, talk)?,
    });
    if id_of(docker, &shared)?.is_some() {
        return Ok(shared);
    }
    let (tag, label) = match owner {
        Some(owner) => (format!("{shared}-{}", owner.name), format!("LABEL {CELL}={owner}")),
        None => (shared, format!("LABEL orion.image={}", recipe.name)),
    };
    let doing = format!("build the image {}", recipe.name);
    match &recipe.steps {
        Steps::Import(changes) => {
            let changes = changes.iter().chain([&label]).flat_map(|change| ["--change", change]);
            let arguments: Vec<&str> = ["import"].into_iter().chain(changes).chain(["-", &tag]).collect();
            docker.docker(&doing, &arguments).run_with(&recipe.archive)?;
        }
        Steps::Build { base, instructions } => {
            talk(&format!(
                "building the image {} on {base}, which takes some minutes",
                recipe.name
            ));
            // The label comes first, so that the leftovers of a failed step carry it too.
            let mut dockerfile = Archive::default();
            dockerfile.file("Dockerfile", format!("FROM {base}\n{label}\n{instructions}"))?;
            let context = [
                &recipe.archive[..recipe.archive.len() - TERMINATOR],
                &dockerfile.finish()?,
            ]
            .concat();
            let build = docker.docker(&doing, &["build", "--force-rm", "--tag", &tag, "-"]);
            if let Err(error) = build.spawn()?.exchange(&context) {
                let unfinished = [
                    "image",
                    "prune",
                    "--force",
                    "--filter",
                    &label.replacen("LABEL ", "label=", 1),
                ];
                let _ = crate::interrupt::shielded(|| docker.docker("remove unfinished images", &unfinished).run());
                return Err(error);
            }
        }
    }
    Ok(tag)
}

/// Returns whether there were any.
pub fn remove_owned(docker: &Docker, owner: &CellId) -> Result<bool> {
    let label = format!("{CELL}={owner}");
    let any = !docker.list("image", &label, "{{.ID}}")?.is_empty();
    if any {
        docker
            .docker(
                "remove images",
                &[
                    "image",
                    "prune",
                    "--all",
                    "--force",
                    "--filter",
                    &format!("label={label}"),
                ],
            )
            .run()?;
    }
    Ok(any)
}

pub fn remove_pulled(docker: &Docker, owner: &CellId) {
    for (_, image) in docker
        .pulled
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
        .extract_if(.., |(puller, _)| puller == owner)
    {
        // It stays if something else has come to use it.
        let _ = docker.docker("remove an image", &["image", "rm", &image]).run();
    }
}
