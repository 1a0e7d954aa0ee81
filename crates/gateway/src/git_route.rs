//! The route to a project's origin: a run can fetch it, and push its own branch and nothing else.

use std::sync::Arc;

use base64::Engine;
use hyper::{Method, Request, body::Incoming, header};
use orion_policy::{route::Upstream, text::one_line};

use crate::{
    Client, RoutePort,
    http::{self, Body},
    route::{Credential, Guard, Objection, Pending, Route, RouteError, hold},
};

/// The repository's path inside. The real one is not the run's to choose.
const PATH: &str = "/origin.git";

struct Origin {
    path: String,
    branch: String,
}

/// Returns the route and the repository's URL inside.
pub fn open(
    slot: RoutePort,
    upstream: &Upstream,
    (user, password): (String, String),
    branch: &str,
    client: Arc<Client>,
) -> Result<(Arc<Route>, String), RouteError> {
    let secret = base64::engine::general_purpose::STANDARD
        .encode(format!("{user}:{password}"))
        .into();
    let credential = Credential {
        header: "authorization".to_owned(),
        template: "Basic {token}".to_owned(),
        secret,
        others: Vec::new(),
    };
    let guard = Origin {
        path: upstream.0.path().trim_end_matches('/').to_owned(),
        branch: format!("refs/heads/{branch}"),
    };
    let route = Route::new(slot, upstream, credential, Box::new(guard), client)?;
    let url = route.origin() + PATH;
    Ok((route, url))
}

impl Guard for Origin {
    fn admit(&self, request: Request<Incoming>) -> Pending<'_, Result<Request<Body>, Objection>> {
        Box::pin(async move {
            let refuse = |rule, problem: &str| {
                Objection::forbidden(
                    rule,
                    format!("{problem}. A run can only fetch origin and push {}", self.branch),
                )
            };
            let (mut head, body) = request.into_parts();
            let asked = head
                .uri
                .path_and_query()
                .and_then(|path| path.as_str().strip_prefix(PATH))
                .unwrap_or_default()
                .to_owned();
            let body = match (&head.method, asked.as_str()) {
                (&Method::GET, "/info/refs?service=git-upload-pack" | "/info/refs?service=git-receive-pack")
                | (&Method::POST, "/git-upload-pack") => http::boxed(body),
                (&Method::POST, "/git-receive-pack") if !head.headers.contains_key(header::CONTENT_ENCODING) => {
                    let push = hold(http::boxed(body))
                        .await
                        .ok_or_else(|| refuse("git-push", "the push is larger than 64 MiB"))?;
                    check_push(&push, &self.branch).map_err(|problem| refuse("git-push", &problem.to_string()))?;
                    head.headers.remove(header::TRANSFER_ENCODING);
                    http::full(push)
                }
                _ => {
                    return Err(refuse(
                        "git-repository",
                        &format!(
                            "{} is not part of this project's origin",
                            one_line(head.uri.path(), 100)
                        ),
                    ));
                }
            };
            head.uri = format!("{}{asked}", self.path)
                .parse()
                .map_err(|_| refuse("git-repository", "origin's URL is malformed"))?;
            Ok(Request::from_parts(head, body))
        })
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PushRefusal {
    #[error("the push cannot be read")]
    Unreadable,
    #[error("the push has push options")]
    PushOptions,
    #[error("the push deletes {}", one_line(name, 100))]
    Deletes { name: String },
    #[error("the push changes {}", one_line(name, 100))]
    ChangesOtherRef { name: String },
}

/// Reads the ref updates at the start of a push (gitprotocol-pack), and accepts only a new value for `branch`.
pub fn check_push(mut push: &[u8], branch: &str) -> Result<(), PushRefusal> {
    let unreadable = || PushRefusal::Unreadable;
    let is_oid = |text: &str| matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    loop {
        let digits = push
            .get(..4)
            .filter(|digits| digits.iter().all(u8::is_ascii_hexdigit))
            .and_then(|digits| str::from_utf8(digits).ok());
        let length = digits
            .and_then(|digits| usize::from_str_radix(digits, 16).ok())
            .ok_or_else(unreadable)?;
        if length == 0 {
            return if push.len() == 4 || push[4..].starts_with(b"PACK") {
                Ok(())
            } else {
                Err(unreadable())
            };
        }
        let line = push
            .get(4..length)
            .and_then(|line| str::from_utf8(line).ok())
            .ok_or_else(unreadable)?;
        let (command, capabilities) = line
            .split_once('\0')
            .unwrap_or((line.strip_suffix('\n').unwrap_or(line), ""));
        match command.split(' ').collect::<Vec<_>>()[..] {
            // With these, forges open and merge requests on the pusher's behalf.
            _ if capabilities.contains("push-options") => return Err(PushRefusal::PushOptions),
            ["shallow", commit] if is_oid(commit) => {}
            [old, new, name] if is_oid(old) && is_oid(new) => match new.bytes().all(|digit| digit == b'0') {
                true => return Err(PushRefusal::Deletes { name: name.to_owned() }),
                false if name != branch => return Err(PushRefusal::ChangesOtherRef { name: name.to_owned() }),
                false => {}
            },
            _ => return Err(unreadable()),
        }
        push = &push[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_update_in_a_push_must_be_the_tickets_branch() {
        let (zero, one) = ("0".repeat(40), "1".repeat(40));
        let check = |lines: &[String], tail: &str| {
            check_push(
                (lines
                    .iter()
                    .map(|line| format!("{:04x}{line}", line.len() + 4))
                    .collect::<String>()
                    + tail)
                    .as_bytes(),
                "refs/heads/orion/T",
            )
            .is_ok()
        };
        let own = format!("{zero} {one} refs/heads/orion/T\0 report-status");
        assert!(check(&[], "0000") && check(&[format!("shallow {one}\n"), own.clone()], "0000PACK"));
        for other in [
            "refs/heads/main",
            "refs/tags/orion/T",
            "refs/heads/orion/T2",
            "refs/heads/orion/T\nx",
            "refs/heads/orion/T x",
        ] {
            assert!(
                !check(&[own.clone(), format!("{zero} {one} {other}")], "0000PACK"),
                "{other}"
            );
        }
        for line in [
            format!("{one} {zero} refs/heads/orion/T"),
            format!("{own} push-options"),
            "push-cert\0".to_owned(),
        ] {
            assert!(!check(&[line], "0000PACK"));
        }
        assert!(
            ["", "0001", "+004", "ffff", "00000030x"]
                .iter()
                .all(|tail| !check(std::slice::from_ref(&own), tail))
        );
    }
}
