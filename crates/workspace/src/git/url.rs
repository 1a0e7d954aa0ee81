//! The addresses of remote repositories.

use url::Url;

/// `url` without the user name or token that an HTTP URL may carry, or the password of any other.
pub fn without_login(url: &str) -> String {
    let Some(mut parsed) = Url::parse(url).ok().filter(Url::has_host) else {
        return url.to_owned();
    };
    // These setters fail only for a URL that cannot have a login.
    let _ = parsed.set_password(None);
    if parsed.scheme().starts_with("http") {
        let _ = parsed.set_username("");
        parsed.set_query(None);
    }
    parsed.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_taken_out_of_urls() {
        for (url, expected) in [
            ("https://token@forge.test/a.git", "https://forge.test/a.git"),
            ("ssh://git:pw@forge.test/a.git", "ssh://git@forge.test/a.git"),
            ("git@forge.test:a.git", "git@forge.test:a.git"),
        ] {
            assert_eq!(without_login(url), expected);
        }
    }
}
