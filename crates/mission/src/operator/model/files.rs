//! The directory that holds a mission's model configuration, and its three files.

use std::{
    fs::DirBuilder,
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use orion_agents::pi::{
    self,
    config::{AUTH_FILE, MODELS_FILE, SETTINGS_FILE},
};
use orion_engine::Files;
use orion_host::Operator;
use orion_policy::{config::read_object, target::Target};
use serde_json::{Value, json};

use super::error::ModelError;

const DIRECTORY_VARIABLE: &str = "PI_AGI_SANDBOX_AGENT_DIR";
const MAX_FILE_SIZE: u64 = 1 << 20;

/// The directory that is `named`, or else the one that the variable names, or else the dedicated one.
pub fn directory(operator: &Operator, named: Option<&Path>, target: &Target) -> Result<PathBuf, ModelError> {
    let from_variable = operator.variable(DIRECTORY_VARIABLE).map(Path::new);
    let mut dir = match named.or(from_variable) {
        Some(dir) => dir.to_owned(),
        None => operator.orion_home.join("mission-agent"),
    };
    if let Ok(below_home) = dir.strip_prefix("~") {
        dir = operator.home.join(below_home);
    }
    let dir = std::path::absolute(dir)?;

    if *target == Target::Local && is_own_configuration(operator, &dir) {
        return Err(ModelError::OwnConfiguration { dir });
    }
    Ok(dir)
}

/// Whether `dir` is, or shares a file with, the directory that Pi uses when the operator runs it.
fn is_own_configuration(operator: &Operator, dir: &Path) -> bool {
    let usual_place = pi::DESCRIPTION.config_directory;
    let own_dirs = [
        operator.home.join(usual_place),
        operator.directory(pi::DESCRIPTION.config_variable, usual_place),
    ];
    own_dirs.iter().any(|own| {
        let is_shared = |name| is_same_file(&dir.join(name), &own.join(name));
        is_same_file(dir, own) || [AUTH_FILE, MODELS_FILE, SETTINGS_FILE].into_iter().any(is_shared)
    })
}

/// Compares device and inode too, so that no link, bind mount or spelling of case gets past.
fn is_same_file(first: &Path, second: &Path) -> bool {
    match (first.metadata(), second.metadata()) {
        (Ok(first), Ok(second)) => first.dev() == second.dev() && first.ino() == second.ino(),
        _ => first == second,
    }
}

/// Each field is a JSON object.
pub struct PiConfig {
    pub auth: Value,
    pub models: Value,
    pub settings: Value,
}

impl PiConfig {
    /// A file that does not exist reads as empty.
    pub fn read(dir: &Path) -> Result<Self, ModelError> {
        Ok(Self {
            auth: read_file(dir.join(AUTH_FILE))?,
            models: read_file(dir.join(MODELS_FILE))?,
            settings: read_file(dir.join(SETTINGS_FILE))?,
        })
    }

    pub fn to_files(&self) -> Files {
        let file = |name: &str, value: &Value| (name.to_owned(), format!("{value:#}\n"));
        Files::from([
            file(AUTH_FILE, &self.auth),
            file(MODELS_FILE, &self.models),
            file(SETTINGS_FILE, &self.settings),
        ])
    }

    /// Only the operator can read the files.
    pub fn save(&self, dir: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        for (name, content) in self.to_files() {
            let mut draft = tempfile::NamedTempFile::new_in(dir)?;
            draft.write_all(content.as_bytes())?;
            draft.persist(dir.join(name))?;
        }
        Ok(())
    }
}

fn read_file(path: PathBuf) -> Result<Value, ModelError> {
    match path.metadata() {
        // A link that leads nowhere is a mistake, which reading it reports.
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => return Ok(json!({})),
        Ok(found) if !found.is_file() || found.len() > MAX_FILE_SIZE => return Err(ModelError::UnusableFile { path }),
        _ => {}
    }
    let content = fs_err::read(&path)?;
    Ok(Value::Object(read_object(&path, &content)?))
}
