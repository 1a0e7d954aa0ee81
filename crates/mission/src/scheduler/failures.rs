//! What a failed turn means, and what is done about it.

use jiff::{SignedDuration, Timestamp};
use orion_gateway::model::Answer;

use crate::{record::TurnOutcome, state::Streak};

/// A provider's refusal is believed once it has come this many times in a row.
const REFUSALS_TO_BELIEVE: u32 = 2;
const MAX_FAILED_RECOVERIES: u32 = 2;
const MAX_CRASHES: u32 = 10;
/// Every pause has reached its longest by then, and more doublings could overflow.
const MAX_DOUBLINGS: u32 = 20;

/// An HTTP status stands within this many bytes of the start of Pi's error. A later number is part of the message.
const STATUS_SEARCH_LENGTH: usize = 60;
const TOO_MANY_REQUESTS: u16 = 429;
/// These mean that the login or the bill is refused, whichever status they come with.
const DENIAL_PHRASES: [&str; 5] = [
    "credit balance",
    "insufficient_quota",
    "api key not valid",
    "no api key",
    "oauth refresh failed",
];

#[derive(Debug, PartialEq, Eq)]
pub struct ProviderFailure {
    pub outcome: TurnOutcome,
    /// When a usage limit ends, if that is the cause.
    pub limit_ends: Option<Timestamp>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Remedy {
    Retry,
    /// Go on in a fresh conversation.
    Recover,
    GiveUp(GiveUpReason),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum GiveUpReason {
    #[error("the provider refuses the login, the bill or the model")]
    Denied,
    #[error("the provider rejects fresh conversations too")]
    RecoveriesFailed,
    #[error("Pi keeps failing")]
    Crashes,
}

/// Pi's `error` counts before the model route's, because the route cannot tell which task a request was for.
pub fn classify(error: &str, route_error: Option<&Answer>, now: Timestamp) -> ProviderFailure {
    let stated_status = status_in(error);
    if let Some(&Answer::Limited(limit_ends)) = route_error
        && limit_ends > now
        && stated_status.is_none_or(|status| status == TOO_MANY_REQUESTS)
    {
        return ProviderFailure {
            outcome: TurnOutcome::Outage,
            limit_ends: Some(limit_ends),
        };
    }

    let route_status = match route_error {
        Some(Answer::Error { status, .. }) => Some(*status),
        _ => None,
    };
    let lower_case = error.to_lowercase();
    let outcome = match stated_status.or(route_status) {
        _ if DENIAL_PHRASES.iter().any(|phrase| lower_case.contains(phrase)) => TurnOutcome::Denied,
        Some(401..=404) => TurnOutcome::Denied,
        Some(400 | 413 | 422) => TurnOutcome::Rejected,
        _ => TurnOutcome::Outage,
    };
    ProviderFailure {
        outcome,
        limit_ends: None,
    }
}

fn status_in(error: &str) -> Option<u16> {
    let start = &error[..error.floor_char_boundary(STATUS_SEARCH_LENGTH)];
    start
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter_map(|word| word.parse().ok())
        .find(|number| (400..600).contains(number))
}

/// When the next turn may begin. The pause doubles with each turn of a streak.
pub fn pause_end(streak: Streak, now: Timestamp) -> Option<Timestamp> {
    let range_in_seconds = match streak.outcome {
        TurnOutcome::Waiting => return None,
        TurnOutcome::Idle => 2..=3600,
        TurnOutcome::Outage => 5..=900,
        TurnOutcome::Crashed | TurnOutcome::Rejected | TurnOutcome::Denied => 1..=60,
    };
    let doublings = streak.length.saturating_sub(1).min(MAX_DOUBLINGS);
    let seconds = i64::min(range_in_seconds.start() << doublings, *range_in_seconds.end());
    now.checked_add(SignedDuration::from_secs(seconds)).ok()
}

pub fn remedy(streak: Streak, failed_recoveries: u32) -> Remedy {
    let is_believed = streak.length >= REFUSALS_TO_BELIEVE;
    match streak.outcome {
        TurnOutcome::Denied if is_believed => Remedy::GiveUp(GiveUpReason::Denied),
        TurnOutcome::Rejected if is_believed && failed_recoveries >= MAX_FAILED_RECOVERIES => {
            Remedy::GiveUp(GiveUpReason::RecoveriesFailed)
        }
        TurnOutcome::Rejected if is_believed => Remedy::Recover,
        TurnOutcome::Crashed if streak.length >= MAX_CRASHES => Remedy::GiveUp(GiveUpReason::Crashes),
        _ => Remedy::Retry,
    }
}
