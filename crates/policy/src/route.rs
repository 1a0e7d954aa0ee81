//! A configured credential route, and which requests it lets through.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{environment::VariableName, text::fits};

/// A private registry or API. Inside, the variable that names the route holds a local URL for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CredentialRoute {
    /// Its base URL.
    pub upstream: Upstream,
    /// The operator's variable that holds the token.
    pub token_variable: VariableName,
    /// The header that carries the token, which stands for {token}.
    #[serde(default = "bearer")]
    pub header: HeaderTemplate,
    /// The methods that a run may use.
    #[serde(default = "reading")]
    pub methods: Vec<Method>,
    /// The paths below the upstream that a run may use. A * matches any text.
    #[serde(default = "everything")]
    pub paths: Vec<String>,
}

crate::word_enum! {
    #[derive(JsonSchema)]
    Method { Get = "GET", Head = "HEAD", Post = "POST", Put = "PUT", Patch = "PATCH", Delete = "DELETE" }
}

fn bearer() -> HeaderTemplate {
    HeaderTemplate {
        name: "Authorization".to_owned(),
        value: "Bearer {token}".to_owned(),
    }
}

fn reading() -> Vec<Method> {
    vec![Method::Get, Method::Head]
}

fn everything() -> Vec<String> {
    vec!["/*".to_owned()]
}

impl CredentialRoute {
    /// `path` is the whole path of the request, with its escapes decoded.
    pub fn permits(&self, method: &str, path: &str) -> bool {
        // Servers differ in which of these they resolve, so any could lead out of an allowed directory.
        let climbs =
            path.split(['/', '\\']).any(|part| part.split(';').next() == Some("..")) || path.contains(['%', '\0']);
        let below = path
            .strip_prefix(self.upstream.0.path().trim_end_matches('/'))
            .map(|below| if below.is_empty() { "/" } else { below });
        let listed =
            below.is_some_and(|below| below.starts_with('/') && self.paths.iter().any(|pattern| fits(pattern, below)));
        listed && !climbs && self.methods.iter().any(|allowed| allowed.as_str() == method)
    }
}

/// Everything that decides where the token goes, for `orion trust` to show and hash.
impl fmt::Display for CredentialRoute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let methods: Vec<&str> = self.methods.iter().map(|method| method.as_str()).collect();
        write!(
            f,
            "sends ${} to {} as \"{}\" for {} {:?}",
            self.token_variable,
            self.upstream,
            self.header,
            methods.join(","),
            self.paths
        )
    }
}

/// An http or https URL with no login, query or fragment.
#[derive(Debug, Clone, PartialEq)]
pub struct Upstream(pub url::Url);

impl FromStr for Upstream {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = url::Url::parse(text.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && crate::Endpoint::of_url(url).is_some());
        let plain = url.filter(|url| {
            url.username().is_empty() && url.password().is_none() && url.query().or(url.fragment()).is_none()
        });
        plain
            .map(Self)
            .ok_or("this is not a base URL. Write one such as https://api.example.com/v2, with no login or query")
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct HeaderTemplate {
    pub name: String,
    pub value: String,
}

impl FromStr for HeaderTemplate {
    type Err = &'static str;

    /// A name alone carries the bare token.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text
            .split_once(':')
            .map_or((text.trim(), "{token}"), |(name, value)| (name.trim(), value.trim()));
        let valid = !name.is_empty()
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            && value.contains("{token}");
        valid
            .then(|| Self {
                name: name.to_owned(),
                value: value.to_owned(),
            })
            .ok_or("this is not a header. Write one such as \"Authorization: Bearer {token}\"")
    }
}

impl fmt::Display for HeaderTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.value)
    }
}

crate::string_form!(Upstream);
crate::string_form!(HeaderTemplate);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_methods_and_paths_below_the_upstream_pass() {
        let json = r#"{"upstream": "https://api.test/v2/", "token_variable": "T", "paths": ["/items/*", "/ping"]}"#;
        let route: CredentialRoute = serde_json::from_str(json).unwrap();
        assert!(route.permits("GET", "/v2/items/7/parts") && route.permits("HEAD", "/v2/ping"));
        for path in [
            "/v2/pings",
            "/v20/items/7",
            "/items/7",
            "/v2/items/../admin",
            "/v2/items/..;/admin",
            "/v2/items/%2e%2e/x",
            "/v2/items/..\\x",
        ] {
            assert!(!route.permits("GET", path), "{path}");
        }
        assert!(!route.permits("DELETE", "/v2/items/7"));
    }
}
