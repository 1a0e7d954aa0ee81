//! Reads the conversations that Pi has saved. Whatever cannot be read counts as not having been said.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::message::text_content;

pub struct SavedSession {
    files: Vec<PathBuf>,
}

impl SavedSession {
    /// A session that has not been saved yet is empty.
    pub fn find(session_dir: &Path, session_id: &str) -> Self {
        let suffix = format!("_{session_id}.jsonl");
        let mut files = Vec::new();
        if let Ok(entries) = fs::read_dir(session_dir) {
            for entry in entries.flatten() {
                if entry.file_name().to_string_lossy().ends_with(&suffix) {
                    files.push(entry.path());
                }
            }
        }
        Self { files }
    }

    /// The texts of the prompts that the model has been given.
    pub fn prompts(&self) -> impl Iterator<Item = String> {
        self.messages_on_lines_with(r#""role":"user"#)
            .filter(|message| message["role"] == "user")
            .map(|message| text_content(&message))
    }

    /// Whether the conversation ends in a tool call that has no result.
    pub fn ends_in_a_tool_call(&self) -> bool {
        let last = self.messages_on_lines_with(r#""role":""#).last();
        last.is_some_and(|message| message["stopReason"] == "toolUse")
    }

    /// A conversation can be long, so only the lines that contain `marker` are parsed.
    fn messages_on_lines_with(&self, marker: &'static str) -> impl Iterator<Item = Value> {
        self.files
            .iter()
            .filter_map(|path| File::open(path).ok())
            .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok))
            .filter(move |line| line.contains(marker))
            .filter_map(|line| message_on(&line))
    }
}

fn message_on(line: &str) -> Option<Value> {
    let mut entry: Value = serde_json::from_str(line).ok()?;
    entry.get_mut("message").map(Value::take)
}
