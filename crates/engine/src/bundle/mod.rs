//! Orion's own Linux binary, packed so that it runs in an empty image and in any other.

mod from_sources;
mod linkage;

use std::{
    io,
    path::{Path, PathBuf},
};

pub(crate) use from_sources::BINARY_IMAGE;
use fs_err as fs;
use linkage::Linkage;

use crate::{
    archive::Archive,
    engine::Engine,
    error::{BundleError, Result},
    layout::{ARGUMENT, BUNDLE, BUNDLE_VOLUME, GATEWAY_USER, PROGRAM, PROJECT, SECRETS, STATE},
    recipe::{Recipe, Steps},
};

pub struct RuntimeBundle {
    /// The gateway's image.
    pub recipe: Recipe,
    /// The command line that runs Orion in the agent's container, whatever C library that has.
    launcher: Vec<String>,
}

impl RuntimeBundle {
    /// Packs the binary that `named` gives, else this one, else one shipped beside it, else one built on the engine.
    pub fn find(engine: &dyn Engine, named: Option<&Path>, say: &dyn Fn(&str)) -> Result<Self> {
        let path = match named {
            Some(named) => named.to_owned(),
            None => default_binary_or_sources(engine)?,
        };
        let binary = if path.is_dir() {
            from_sources::build(engine, &path, say)?
        } else {
            fs::read(&path)?
        };

        let linkage = Linkage::of(&binary, &path, engine.architecture())?;
        Ok(Self::pack(&binary, &linkage)?)
    }

    fn pack(binary: &[u8], linkage: &Linkage) -> io::Result<Self> {
        let mut archive = Archive::default();
        // A new volume takes the owner and mode of the directory that it is mounted on.
        archive.directory(STATE, 0o700, GATEWAY_USER)?;
        archive.directory(SECRETS, 0o700, GATEWAY_USER)?;
        archive.directory(BUNDLE_VOLUME, 0o755, GATEWAY_USER)?;
        archive.link(PROJECT, STATE)?;
        archive.file(PROGRAM, binary)?;

        let library_dir = format!("{BUNDLE}/lib");
        let mut launcher = Vec::new();
        if let Linkage::Dynamic { loader, libraries } = linkage {
            for library in libraries {
                archive.file(&format!("{library_dir}/{}", library.name), fs::read(&library.path)?)?;
            }
            // The agent's container runs the loader from the bundle. In the gateway's image the kernel runs it, from
            // the path that the binary names.
            let bundled_loader = format!("{library_dir}/loader");
            let loader_content = fs::read(loader)?;
            archive.file(&bundled_loader, &loader_content)?;
            archive.file(loader, &loader_content)?;
            launcher.extend([bundled_loader, "--library-path".to_owned(), library_dir.clone()]);
        }
        launcher.push(PROGRAM.to_owned());

        let recipe = Recipe {
            name: "orion-gateway",
            steps: Steps::Import(vec![
                format!("ENV LD_LIBRARY_PATH={library_dir}"),
                format!("USER {GATEWAY_USER}:{GATEWAY_USER}"),
            ]),
            archive: archive.finish()?,
        };
        Ok(Self { recipe, launcher })
    }

    /// A script that runs Orion in the agent's container.
    pub fn script(&self) -> String {
        format!("#!/bin/sh\nexec {} \"$@\"\n", self.launcher.join(" "))
    }

    /// The command line that runs Orion in the agent's container. `words` are a role and its arguments.
    pub fn role_argv(&self, words: &[&str]) -> Vec<String> {
        let mut argv = self.launcher.clone();
        argv.push(ARGUMENT.to_owned());
        argv.extend(words.iter().map(ToString::to_string));
        argv
    }
}

fn default_binary_or_sources(engine: &dyn Engine) -> Result<PathBuf> {
    let architecture = engine.architecture();
    let running = std::env::current_exe()?.canonicalize()?;
    if cfg!(target_os = "linux") && std::env::consts::ARCH == architecture {
        return Ok(running);
    }

    let shipped = running.with_file_name(format!("orion-linux-{architecture}"));
    if shipped.exists() {
        return Ok(shipped);
    }

    // `cargo install` leaves the sources where they were built.
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    if from_sources::is_checkout(&sources) {
        return Ok(sources);
    }

    Err(BundleError::NoBinary {
        engine: engine.target().describe(),
        architecture: architecture.to_owned(),
    }
    .into())
}
