//! What can be wrong with a configuration file.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use crate::text::{one_line, printable};

/// How many characters of a key or value an error repeats.
const QUOTED_LENGTH: usize = 80;

const LIST_EXAMPLE: &str = r#"{"network": {"allow": ["docs.example.com"]}}"#;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{line}: {}", file.display(), printable(&problem.to_string()))]
pub struct ConfigError {
    file: PathBuf,
    line: usize,
    /// Boxed to keep the errors that wrap this one small.
    problem: Box<Problem>,
}

impl ConfigError {
    pub(super) fn new(file: &Path, line: usize, problem: Problem) -> Self {
        Self {
            file: file.to_owned(),
            line,
            problem: Box::new(problem),
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("this is not UTF-8 text. Save the file as UTF-8")]
    NotUtf8,
    #[error("{cause}. Correct the JSON there")]
    Syntax { cause: String },
    #[error("{cause}. Replace typographic quotes with plain ones")]
    TypographicQuotes { cause: String },
    #[error("the file holds no settings. Write {{}} or remove it")]
    Empty,
    #[error("the file is not a JSON object. Write its settings between {{ and }}")]
    NotAnObject,
    #[error("{key} is set twice. Merge the two")]
    SetTwice { key: Subject },
    #[error("{key} is null. Give a value or remove the key")]
    Null { key: Subject },
    #[error("{subject} cannot be a list. Lists go inside a section, as in {LIST_EXAMPLE}")]
    MisplacedList { subject: Subject },
    #[error("{key} must be an object in braces, not a list")]
    RouteAsList { key: Subject },
    #[error("unknown key {key}. {suggestion}")]
    UnknownKey { key: Subject, suggestion: Suggestion },
    #[error("{key} cannot be `{word}`. {suggestion}")]
    UnknownWord {
        key: Subject,
        word: String,
        suggestion: Suggestion,
    },
    #[error("{subject} must be {expected}, not {found}")]
    WrongType {
        subject: Subject,
        expected: String,
        found: String,
    },
    /// `cause` is the message of the value's own parser, which serde passes on as text.
    #[error("{subject}: {cause}")]
    BadValue { subject: Subject, cause: String },
}

/// A problem with its offset in the file's text.
pub struct ProblemAt {
    pub problem: Problem,
    pub offset: usize,
}

impl Problem {
    pub fn at(self, offset: usize) -> ProblemAt {
        ProblemAt { problem: self, offset }
    }
}

/// The part of a file that a message is about.
#[derive(Debug, PartialEq, Eq)]
pub enum Subject {
    WholeFile,
    Key(String),
}

impl Subject {
    /// `path` is a key's whole path, such as `network.allow`.
    pub fn key(path: &str) -> Self {
        Self::Key(excerpt(path))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WholeFile => f.write_str("the file"),
            Self::Key(path) => write!(f, "`{path}`"),
        }
    }
}

/// What to write in place of an unknown key or word.
#[derive(Debug, PartialEq, Eq)]
pub enum Suggestion {
    Closest(String),
    OneOf(Vec<String>),
}

impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closest(choice) => write!(f, "Did you mean `{choice}`?"),
            Self::OneOf(choices) => write!(f, "Use one of: {}", choices.join(", ")),
        }
    }
}

/// Text from the file, made short and safe enough for a message.
pub fn excerpt(text: &str) -> String {
    one_line(text, QUOTED_LENGTH)
}
