//! Resolves a key or a header's value as Pi would, but on the operator's machine.

use std::{
    process::{Command, Stdio},
    sync::LazyLock,
};

use orion_host::Operator;
use regex_lite::Regex;
use serde_json::Value;

use super::error::ModelError;

/// `$$` and `$!` stand for their second character, and `${NAME}` and `$NAME` for a variable.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$(?:(?<escaped>[$!])|\{(?<braced>\w+)\}|(?<bare>[A-Za-z_]\w*))").expect("the pattern is valid")
});

pub struct Resolver<'a> {
    pub operator: &'a Operator,
    /// The `env` object of the provider's login, whose variables come before the operator's.
    pub login_variables: &'a Value,
}

impl Resolver<'_> {
    /// A text that begins with `!` is a shell command, and its output is the value.
    pub fn resolve(&self, text: &str) -> Result<String, ModelError> {
        match text.strip_prefix('!') {
            Some(command) => self.output_of(command),
            None => self.expand(text.trim()),
        }
    }

    fn output_of(&self, command: &str) -> Result<String, ModelError> {
        let output = Command::new("/bin/sh")
            .args(["-c", command])
            .current_dir(&self.operator.home)
            .stdin(Stdio::null())
            .stderr(Stdio::inherit())
            .output()?;
        let value = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        if !output.status.success() || value.is_empty() {
            return Err(ModelError::KeyCommandFailed);
        }
        Ok(value)
    }

    fn expand(&self, text: &str) -> Result<String, ModelError> {
        let mut expanded = String::new();
        let mut copied_up_to = 0;
        for (placeholder, parts) in PLACEHOLDER.find_iter(text).zip(PLACEHOLDER.captures_iter(text)) {
            expanded.push_str(&text[copied_up_to..placeholder.start()]);
            match parts.name("braced").or(parts.name("bare")) {
                Some(name) => expanded.push_str(self.variable(name.as_str())?),
                None => expanded.push_str(&parts["escaped"]),
            }
            copied_up_to = placeholder.end();
        }
        expanded.push_str(&text[copied_up_to..]);
        Ok(expanded)
    }

    fn variable(&self, name: &str) -> Result<&str, ModelError> {
        let value = self.login_variables[name].as_str().or(self.operator.text(name));
        value.ok_or_else(|| ModelError::MissingVariable { name: name.to_owned() })
    }
}
