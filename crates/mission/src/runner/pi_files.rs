//! Where Pi keeps its files in the agent's container.

use std::{
    io::{self, Write},
    path::Path,
};

use fs_err as fs;
use orion_agents::pi::{
    self,
    config::{AUTH_FILE, INSTRUCTIONS_FILE, MODELS_FILE, SETTINGS_FILE},
    session::SavedSession,
};
use orion_engine::{CONFIG, WORKSPACE};
use orion_journal::log::hash;

/// Holds the hash of the operator's login as it was when it was last copied.
const LOGIN_ORIGIN_FILE: &str = ".auth-origin";

pub fn config_dir() -> String {
    format!("/root/{}", pi::DESCRIPTION.config_directory)
}

/// It is in the workspace, so that the conversations outlast the container and are part of an export.
pub fn session_dir() -> String {
    format!("{WORKSPACE}/.conversations")
}

pub fn saved_session(conversation: &str) -> SavedSession {
    SavedSession::find(Path::new(&session_dir()), conversation)
}

/// Copies Pi's files from the container's read-only configuration to where Pi can take locks beside them.
pub fn install() -> io::Result<()> {
    let config_dir = config_dir();
    let config_dir = Path::new(&config_dir);
    fs::create_dir_all(config_dir)?;
    fs::create_dir_all(session_dir())?;

    install_login(config_dir)?;
    for name in [MODELS_FILE, SETTINGS_FILE, INSTRUCTIONS_FILE] {
        let content = fs::read(Path::new(CONFIG).join(name))?;
        let is_current = fs::read(config_dir.join(name)).is_ok_and(|installed| installed == content);
        if !is_current {
            replace_file(config_dir, name, &content)?;
        }
    }
    Ok(())
}

/// A login that Pi has refreshed is kept, for as long as the operator's copy is the one that it came from.
fn install_login(config_dir: &Path) -> io::Result<()> {
    let login = fs::read(Path::new(CONFIG).join(AUTH_FILE))?;
    let login_hash = hash(&login);
    let origin_file = config_dir.join(LOGIN_ORIGIN_FILE);

    let has_same_origin = fs::read_to_string(&origin_file).is_ok_and(|origin| origin == login_hash);
    if has_same_origin && config_dir.join(AUTH_FILE).exists() {
        return Ok(());
    }
    replace_file(config_dir, AUTH_FILE, &login)?;
    fs::write(origin_file, login_hash)
}

/// In one step, because another task's Pi may be reading the file.
fn replace_file(dir: &Path, name: &str, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    draft.write_all(content)?;
    draft.persist(dir.join(name))?;
    Ok(())
}
