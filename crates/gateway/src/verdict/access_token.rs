//! Whether a client belongs to the run, on a loopback interface that other processes share.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::Uri;
use sha2::{Digest, Sha256};

/// The secret that a client must present to use a run's proxy, routes and hooks.
#[derive(Clone)]
pub struct AccessToken(Arc<str>);

impl AccessToken {
    pub(crate) fn new(token: &str) -> Self {
        Self(token.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Compares hashes, so that the time taken reveals nothing about the token.
    pub fn matches(&self, presented: &[u8]) -> bool {
        Sha256::digest(presented) == Sha256::digest(self.as_str())
    }

    /// Whether the value of a `Proxy-Authorization` header has the token as its password.
    pub(crate) fn is_password_in(&self, header: &[u8]) -> bool {
        let encoded_login = after_last(b' ', header);
        let login = BASE64_STANDARD.decode(encoded_login).unwrap_or_default();
        self.matches(after_last(b':', &login))
    }

    /// Turns `/TOKEN/rest` into `/rest`. Returns `None` if the path does not start with the token.
    pub(crate) fn strip_from_path(&self, uri: &Uri) -> Option<Uri> {
        let path = uri.path_and_query()?.as_str().strip_prefix('/')?;
        let (presented, rest) = path.split_once('/')?;
        if !self.matches(presented.as_bytes()) {
            return None;
        }
        format!("/{rest}").parse().ok()
    }
}

/// Returns all of `bytes` if there is no separator in it.
fn after_last(separator: u8, bytes: &[u8]) -> &[u8] {
    bytes.rsplit(|byte| *byte == separator).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token() -> AccessToken {
        AccessToken::new("s3cret")
    }

    #[test]
    fn only_the_exact_token_matches() {
        assert!(token().matches(b"s3cret"));
        for other in ["", "s3cre", "s3cret ", "S3CRET"] {
            assert!(!token().matches(other.as_bytes()), "{other:?}");
        }
    }

    #[test]
    fn a_proxy_login_must_have_the_token_as_its_password() {
        let basic = |login: &str| format!("Basic {}", BASE64_STANDARD.encode(login));
        let cases = [
            (basic("orion:s3cret"), true),
            (basic("anyone:s3cret"), true),
            (basic("orion:wrong"), false),
            (basic("s3cret:"), false),
            ("Basic orion:s3cret".to_owned(), false),
            (String::new(), false),
        ];

        for (header, expected) in cases {
            assert_eq!(token().is_password_in(header.as_bytes()), expected, "{header}");
        }
    }

    #[test]
    fn a_path_must_have_the_token_as_its_first_segment() {
        let cases = [
            ("/s3cret/v1/messages?beta=true", Some("/v1/messages?beta=true")),
            ("/s3cret/", Some("/")),
            ("/s3cret", None),
            ("/wrong/v1/messages", None),
            ("/v1/s3cret/messages", None),
            ("*", None),
        ];

        for (path, expected) in cases {
            let stripped = token().strip_from_path(&Uri::from_static(path));

            assert_eq!(stripped, expected.map(Uri::from_static), "{path}");
        }
    }
}
