//! Pi's files. What a conversation has been told is read from the conversation itself, so nothing is said twice or lost.

use std::{
    io::{self, BufRead},
    path::{Path, PathBuf},
};

use fs_err as fs;
use orion_engine::{CONFIG, WORKSPACE};
use serde_json::Value;

use super::PI_FILES;

pub const PI_DIR: &str = "/root/.pi/agent";

pub fn directory() -> PathBuf {
    Path::new(WORKSPACE).join(".conversations")
}

/// A login that Pi has refreshed is kept, for as long as the operator's copy is the one that it came from.
pub fn configure_pi() -> io::Result<()> {
    fs::create_dir_all(PI_DIR).and_then(|()| fs::create_dir_all(directory()))?;
    let origin = Path::new(PI_DIR).join(".auth-origin");
    for name in PI_FILES {
        let (content, to) = (fs::read(Path::new(CONFIG).join(name))?, Path::new(PI_DIR).join(name));
        let hash = crate::store::hash(&content);
        let is_login = name == "auth.json";
        let is_current = if is_login {
            to.exists() && fs::read_to_string(&origin).is_ok_and(|old| old == hash)
        } else {
            fs::read(&to).is_ok_and(|old| old == content)
        };
        if !is_current {
            let mut draft = tempfile::NamedTempFile::new_in(PI_DIR)?;
            io::Write::write_all(&mut draft, &content)?;
            draft.persist(&to)?;
            is_login.then(|| fs::write(&origin, hash)).transpose()?;
        }
    }
    Ok(())
}

/// The text blocks of a message.
pub fn text_of(content: &Value) -> String {
    let blocks = content
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|block| block["text"].as_str());
    content
        .as_str()
        .into_iter()
        .chain(blocks)
        .collect::<Vec<_>>()
        .join("\n")
}

/// The messages of one role, or with an empty name of any.
fn messages(conversation: &str, role: &str) -> impl Iterator<Item = Value> {
    let (ending, mark) = (format!("_{conversation}.jsonl"), format!(r#""role":"{role}"#));
    let files = fs::read_dir(directory()).into_iter().flatten().flatten();
    let files = files
        .filter(move |entry| entry.file_name().to_string_lossy().ends_with(&ending))
        .filter_map(|entry| fs::File::open(entry.path()).ok());
    let lines = files
        .flat_map(|file| io::BufReader::new(file).lines().map_while(Result::ok))
        .filter(move |line| line.contains(&mark));
    lines.filter_map(|line| Some(serde_json::from_str::<Value>(&line).ok()?.get_mut("message")?.take()))
}

/// For each of `texts`, whether a prompt of the conversation holds it.
pub fn has_had(conversation: &str, texts: &[&str]) -> Vec<bool> {
    let mut found = vec![false; texts.len()];
    for message in messages(conversation, "user").filter(|message| message["role"] == "user") {
        let prompt = text_of(&message["content"]);
        found
            .iter_mut()
            .zip(texts)
            .for_each(|(found, text)| *found |= prompt.contains(text.trim()));
    }
    found
}

/// Whether it ends in a tool call that has no result.
pub fn was_cut_short(conversation: &str) -> bool {
    messages(conversation, "")
        .last()
        .is_some_and(|message| message["stopReason"] == "toolUse")
}
