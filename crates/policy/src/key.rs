//! A ticket's name, which becomes a directory and a branch.

use std::{fmt, str::FromStr};

use crate::text::one_line;

const MAX_LENGTH: usize = 64;

/// Safe as one path component and as the end of `orion/<KEY>`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TicketKey(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` cannot be a ticket key. Use up to {MAX_LENGTH} letters, digits, `-`, `_` and single dots, \
     starting with a letter or digit, such as PAY-12"
)]
pub struct BadKey(String);

impl TicketKey {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The spelling under which keys that differ only in case meet.
    pub fn folded(&self) -> String {
        self.0.to_ascii_lowercase()
    }

    pub fn matches(&self, other: &str) -> bool {
        self.0.eq_ignore_ascii_case(other)
    }

    pub fn branch(&self) -> String {
        format!("orion/{self}")
    }
}

impl FromStr for TicketKey {
    type Err = BadKey;

    fn from_str(text: &str) -> Result<Self, BadKey> {
        let fits_a_path = text.len() <= MAX_LENGTH
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'));
        let fits_a_ref = !text.contains("..") && !text.ends_with('.') && !text.to_ascii_lowercase().ends_with(".lock");
        if fits_a_path && fits_a_ref {
            Ok(Self(text.to_owned()))
        } else {
            Err(BadKey(one_line(text, 80)))
        }
    }
}

impl fmt::Display for TicketKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

crate::string_form!(TicketKey);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_fit_a_path_and_a_ref_are_keys() {
        for good in ["PAY-12", "7", "v1.2_fix"] {
            assert_eq!(good.parse::<TicketKey>().unwrap().as_str(), good);
        }
        for bad in [
            "",
            "../x",
            "a/b",
            "-x",
            ".x",
            "a..b",
            "x.",
            "x.lock",
            "a b",
            "é",
            "x@{1}",
            &"a".repeat(65),
        ] {
            assert!(bad.parse::<TicketKey>().is_err(), "{bad}");
        }
    }

    #[test]
    fn keys_match_whole_and_ignoring_case() {
        let key: TicketKey = "PAY-12".parse().unwrap();
        assert!(key.matches("pay-12"));
        assert!(!key.matches("PAY-1"));
    }
}
