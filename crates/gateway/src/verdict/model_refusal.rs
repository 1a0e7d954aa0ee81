//! Why the model route refuses a request.

use hyper::{Method, StatusCode};
use orion_policy::text::one_line;

const MAX_QUOTED_REQUEST: usize = 100;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelRefusal {
    #[error(
        "{} is not an inference request, which is all that the model route passes. Do it outside the sandbox",
        one_line(&format!("{method} {path}"), MAX_QUOTED_REQUEST)
    )]
    NotInference { method: Method, path: String },
    /// The run explains this one, because only it knows which limit was reached.
    #[error("{explanation}")]
    TokensExhausted { explanation: String },
    #[error("the request is not a JSON object of at most 64 MiB, so it cannot be checked. Send it as plain JSON")]
    Unreadable,
    #[error("the request has the provider fetch an image or file by URL, past the allowlist. Send its content instead")]
    ContentByUrl,
}

impl ModelRefusal {
    pub fn rule(&self) -> &'static str {
        match self {
            Self::NotInference { .. } => "model-endpoint",
            Self::TokensExhausted { .. } => "max-tokens",
            Self::Unreadable => "model-request",
            Self::ContentByUrl => "model-fetch",
        }
    }

    pub fn status(&self) -> StatusCode {
        match self {
            Self::NotInference { .. } => StatusCode::FORBIDDEN,
            Self::TokensExhausted { .. } => StatusCode::PAYMENT_REQUIRED,
            Self::Unreadable | Self::ContentByUrl => StatusCode::BAD_REQUEST,
        }
    }
}
