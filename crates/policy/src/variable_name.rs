//! The name of an environment variable.

use std::{fmt, str::FromStr};

use crate::{string_form::string_form, text::one_line};

/// How many characters of a refused name its error repeats.
const QUOTED_LENGTH: usize = 40;

/// A name that an environment variable can have.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct VariableName(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a variable's name. Write one whole name, such as DATABASE_URL")]
pub struct BadVariableName {
    text: String,
}

impl BadVariableName {
    fn new(text: &str) -> Self {
        // The value in a pasted `NAME=value` may be a secret.
        let without_value = match text.split_once('=') {
            Some((name, _value)) => format!("{name}=…"),
            None => text.to_owned(),
        };
        Self {
            text: one_line(&without_value, QUOTED_LENGTH),
        }
    }
}

impl VariableName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for VariableName {
    type Err = BadVariableName;

    fn from_str(text: &str) -> Result<Self, BadVariableName> {
        let is_valid = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_valid {
            return Err(BadVariableName::new(text));
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for VariableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

string_form!(VariableName);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_digits_and_underscores_make_a_name() {
        for text in ["A", "_", "_a1", "DATABASE_URL"] {
            let name: VariableName = text.parse().unwrap();

            assert_eq!(name.as_str(), text);
            assert_eq!(name.to_string(), text);
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "1A", "-A", "A-B", "A B", "AWS_*", "É"] {
            assert!(text.parse::<VariableName>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_pasted_value_is_not_repeated() {
        let error = "KEY=hunter2".parse::<VariableName>().unwrap_err();

        assert_eq!(
            error.to_string(),
            "`KEY=…` is not a variable's name. Write one whole name, such as DATABASE_URL"
        );
    }
}
