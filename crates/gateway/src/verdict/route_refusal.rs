//! Why a route of any kind refuses a request.

use hyper::StatusCode;

use super::{credential_request::CredentialRefusal, git_request::GitRefusal, model_refusal::ModelRefusal};

#[derive(Debug, thiserror::Error)]
pub enum RouteRefusal {
    #[error(transparent)]
    Credential(#[from] CredentialRefusal),
    #[error("{refusal}. A run can only fetch origin and push {branch}")]
    Git { refusal: GitRefusal, branch: String },
    #[error(transparent)]
    Model(#[from] ModelRefusal),
}

impl RouteRefusal {
    /// The rule's code, as the journal stores it.
    pub fn rule(&self) -> &'static str {
        match self {
            Self::Credential(refusal) => refusal.rule(),
            Self::Git { refusal, .. } => refusal.rule(),
            Self::Model(refusal) => refusal.rule(),
        }
    }

    /// The status of the answer that the client gets.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Credential(_) | Self::Git { .. } => StatusCode::FORBIDDEN,
            Self::Model(refusal) => refusal.status(),
        }
    }
}

#[cfg(test)]
mod tests {
    use hyper::Method;

    use super::*;
    use crate::verdict::git_push::PushRefusal;

    fn git(refusal: GitRefusal) -> RouteRefusal {
        let branch = "refs/heads/orion/T".to_owned();
        RouteRefusal::Git { refusal, branch }
    }

    #[test]
    fn each_refusal_has_its_rule_code_and_status() {
        let outside_route = CredentialRefusal::OutsideRoute {
            route_name: "API_URL".to_owned(),
            method: Method::GET,
            path: "/x".to_owned(),
        };
        let not_inference = ModelRefusal::NotInference {
            method: Method::GET,
            path: "/x".to_owned(),
        };
        let exhausted = ModelRefusal::TokensExhausted {
            explanation: "no tokens are left".to_owned(),
        };
        let cases = [
            (outside_route.into(), "route", 403),
            (git(GitRefusal::NotOrigin { path: "/x".into() }), "git-repository", 403),
            (git(GitRefusal::MalformedOrigin), "git-repository", 403),
            (git(PushRefusal::TooLarge.into()), "git-push", 403),
            (not_inference.into(), "model-endpoint", 403),
            (exhausted.into(), "max-tokens", 402),
            (ModelRefusal::Unreadable.into(), "model-request", 400),
            (ModelRefusal::ContentByUrl.into(), "model-fetch", 400),
        ];

        for (refusal, rule, status) in cases {
            assert_eq!(refusal.rule(), rule, "{refusal}");
            assert_eq!(refusal.status(), status, "{refusal}");
        }
    }

    #[test]
    fn a_git_refusal_says_what_a_run_can_do() {
        let name = "refs/heads/main".to_owned();

        let refusal = git(PushRefusal::ChangesOtherRef { name }.into());

        assert_eq!(
            refusal.to_string(),
            "the push changes refs/heads/main. A run can only fetch origin and push refs/heads/orion/T"
        );
    }
}
