//! Runs the host's git, on the user's repository and the workspace's clone only.

use std::{
    ffi::{OsStr, OsString},
    fmt,
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use orion_policy::text::one_line;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Set when Orion is started from a git hook or alias. They would point every command at the wrong repository.
const REDIRECTING: [&str; 10] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_QUARANTINE_PATH",
];

const GUARDS: [&str; 4] = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];

/// A full object name, so it can never be read as an option or a revision expression.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Oid(String);

impl Oid {
    pub fn parse(text: &str) -> Option<Self> {
        let valid = matches!(text.len(), 40 | 64) && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        valid.then(|| Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..12]
    }
}

impl TryFrom<String> for Oid {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not a git object name")
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone)]
pub struct Git {
    program: Option<PathBuf>,
    pub(crate) path: OsString,
    prepare: fn(&mut Command),
    reads_operator_settings: bool,
    guarded: bool,
}

pub struct Call<'a> {
    git: &'a Git,
    command: Command,
    doing: &'static str,
    input: Option<Vec<u8>>,
}

impl Git {
    /// `path` is the safe part of PATH, for git's helpers. `prepare` keeps each process from outliving Orion.
    pub fn new(program: Option<PathBuf>, path: OsString, prepare: fn(&mut Command)) -> Self {
        Self {
            program,
            path,
            prepare,
            reads_operator_settings: true,
            guarded: true,
        }
    }

    /// With hooks and monitors as configured, to see what the operator's own git would do.
    pub fn unguarded(&self) -> Self {
        Self {
            guarded: false,
            ..self.clone()
        }
    }

    /// For work on a run's commits, whose attributes could name the operator's filters and merge drivers.
    pub(crate) fn without_operator_settings(&self) -> Self {
        Self {
            reads_operator_settings: false,
            ..self.clone()
        }
    }

    /// A git command in `dir`. `doing` completes "git failed while …".
    pub fn call(&self, dir: &Path, doing: &'static str, arguments: &[&str]) -> Call<'_> {
        let mut command = Command::new(self.program.as_deref().unwrap_or(Path::new("git")));
        command
            .arg("-C")
            .arg(dir)
            .args(if self.guarded { &GUARDS[..] } else { &[] })
            .args(arguments);
        for name in REDIRECTING {
            command.env_remove(name);
        }
        // Without optional locks, `git status` leaves the user's index alone.
        command.env("PATH", &self.path).envs([
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_DEFAULT_REF_FORMAT", "files"),
            ("LC_ALL", "C"),
        ]);
        if !self.reads_operator_settings {
            command.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        }
        command.stdin(Stdio::null());
        (self.prepare)(&mut command);
        Call {
            git: self,
            command,
            doing,
            input: None,
        }
    }

    /// The commit that `revision` names, if any.
    pub fn commit(&self, dir: &Path, revision: &str) -> Result<Option<Oid>> {
        let arguments = [
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ];
        Ok(self
            .call(dir, "reading a ref", &arguments)
            .env("GIT_NO_LAZY_FETCH", "1")
            .answer()?
            .and_then(|text| Oid::parse(&text)))
    }

    pub fn is_ancestor(&self, dir: &Path, older: &Oid, newer: &Oid) -> Result<bool> {
        Ok(self
            .call(
                dir,
                "comparing commits",
                &["merge-base", "--is-ancestor", older.as_str(), newer.as_str()],
            )
            .answer()?
            .is_some())
    }

    pub fn set_ref(&self, dir: &Path, name: &str, to: &Oid) -> Result<()> {
        self.call(dir, "writing a ref", &["update-ref", name, to.as_str()])
            .run()
    }

    /// Commits that `tip` has and none of `others` has.
    pub fn count(&self, dir: &Path, tip: &Oid, others: &[&Oid]) -> Result<u64> {
        let call = self.call(dir, "counting commits", &["rev-list", "--count", tip.as_str(), "--not"]);
        Ok(call
            .args(others.iter().map(|oid| oid.as_str()))
            .text()?
            .parse()
            .unwrap_or(0))
    }
}

impl Call<'_> {
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    pub fn stdin(mut self, file: std::fs::File) -> Self {
        self.command.stdin(file);
        self
    }

    pub fn stdout(mut self, file: std::fs::File) -> Self {
        self.command.stdout(file);
        self
    }

    /// Exit status 1 is "no" rather than a failure, as git's queries use it.
    fn finish(mut self, one_is_no: bool) -> Result<Option<Vec<u8>>> {
        self.git.program.as_ref().ok_or(Error::NoGit)?;
        if let Some(input) = &self.input {
            let mut file = tempfile::tempfile()?;
            file.write_all(input).and_then(|()| file.rewind())?;
            self.command.stdin(file);
        }
        let output = self.command.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout)),
            Some(1) if one_is_no => Ok(None),
            _ => {
                let said = one_line(&String::from_utf8_lossy(&output.stderr), 600);
                Err(Error::Git {
                    doing: self.doing,
                    said: if said.is_empty() {
                        output.status.to_string()
                    } else {
                        said
                    },
                })
            }
        }
    }

    pub fn run(self) -> Result<()> {
        self.finish(false).map(drop)
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        self.finish(false).map(Option::unwrap_or_default)
    }

    /// Empty when git says no.
    pub fn bytes_or_none(self) -> Result<Vec<u8>> {
        self.finish(true).map(Option::unwrap_or_default)
    }

    pub fn text(self) -> Result<String> {
        self.bytes().map(|bytes| text(&bytes))
    }

    /// None when git says no.
    pub fn answer(self) -> Result<Option<String>> {
        Ok(self.finish(true)?.map(|bytes| text(&bytes)))
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end().to_owned()
}

/// The records of `-z` output.
pub fn records(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// One `[section]` of a git config file. `name` may have a subsection after a dot.
pub fn config_section(name: &str, entries: &[(&str, &str)]) -> String {
    let quote = |text: &str| {
        format!(
            "\"{}\"",
            text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
        )
    };
    let header = name
        .split_once('.')
        .map_or_else(|| name.to_owned(), |(section, sub)| format!("{section} {}", quote(sub)));
    entries.iter().fold(format!("[{header}]\n"), |text, (key, value)| {
        format!("{text}\t{key} = {}\n", quote(value))
    })
}

/// `url` without the user name or token that an HTTP URL may carry, or the password of any other.
pub fn without_login(url: &str) -> String {
    let Some(mut parsed) = url::Url::parse(url).ok().filter(url::Url::has_host) else {
        return url.to_owned();
    };
    let _ = parsed.set_password(None);
    if parsed.scheme().starts_with("http") {
        let _ = (parsed.set_username(""), parsed.set_query(None));
    }
    parsed.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_taken_out_of_urls() {
        assert_eq!(
            without_login("https://token@forge.test/a.git"),
            "https://forge.test/a.git"
        );
        assert_eq!(
            without_login("ssh://git:pw@forge.test/a.git"),
            "ssh://git@forge.test/a.git"
        );
        assert_eq!(without_login("git@forge.test:a.git"), "git@forge.test:a.git");
    }
}
