//! Which redirects Orion follows when it downloads a document for itself.

use hyper::{Response, header};
use url::Url;

#[derive(Debug, PartialEq, Eq)]
pub enum Download {
    Found,
    MovedTo(Url),
    Failed,
}

/// Judges the answer to a request for `url`. A redirect away from HTTPS is a failure.
pub fn judge<B>(url: &Url, response: &Response<B>) -> Download {
    if response.status().is_success() {
        return Download::Found;
    }
    if !response.status().is_redirection() {
        return Download::Failed;
    }
    match location(url, response) {
        Some(next) if next.scheme() == "https" || url.scheme() == "http" => Download::MovedTo(next),
        _ => Download::Failed,
    }
}

fn location<B>(url: &Url, response: &Response<B>) -> Option<Url> {
    let location = response.headers().get(header::LOCATION)?.to_str().ok()?;
    url.join(location).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_is_followed_unless_it_leaves_https() {
        let moved_to = |url: &str| Download::MovedTo(url.parse().unwrap());
        let cases = [
            ("https://a.test/", 200, "/next", Download::Found),
            ("https://a.test/", 404, "/next", Download::Failed),
            ("https://a.test/", 302, "/next", moved_to("https://a.test/next")),
            ("https://a.test/", 301, "https://b.test/", moved_to("https://b.test/")),
            ("https://a.test/", 301, "http://b.test/", Download::Failed),
            ("http://a.test/", 301, "https://b.test/", moved_to("https://b.test/")),
            ("http://a.test/", 301, "http://b.test/", moved_to("http://b.test/")),
            ("http://a.test/", 301, "http://[", Download::Failed),
        ];

        for (url, status, location, expected) in cases {
            let response = Response::builder().status(status).header("location", location);

            let verdict = judge(&url.parse().unwrap(), &response.body(()).unwrap());

            assert_eq!(verdict, expected, "{url} answered {status} {location}");
        }
    }
}
