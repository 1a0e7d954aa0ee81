//! What a failed turn means, and what is done about it.

use jiff::Timestamp;
use orion_gateway::model::Answer;

use crate::record::Outcome;

const MAX_VAIN_RECOVERIES: u32 = 2;
const MAX_CRASHES: u32 = 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Remedy {
    Retry,
    Recover,
    GiveUp(&'static str),
}

/// Also returns when a usage limit lifts. Pi's message is asked first, as the route cannot tell the tasks apart.
pub fn classify(error: &str, seen: Option<&Answer>, now: Timestamp) -> (Outcome, Option<Timestamp>) {
    let numbers = error
        .get(..error.floor_char_boundary(60))
        .unwrap_or_default()
        .split(|c: char| !c.is_ascii_alphanumeric());
    let stated = numbers
        .filter_map(|word| word.parse::<u16>().ok())
        .find(|status| (400..600).contains(status));
    let lower = error.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    match (stated, seen) {
        (None | Some(429), Some(Answer::Limited(until))) if *until > now => (Outcome::Outage, Some(*until)),
        _ if says(&[
            "credit balance",
            "insufficient_quota",
            "api key not valid",
            "no api key",
            "oauth refresh failed",
        ]) =>
        {
            (Outcome::Denied, None)
        }
        (Some(status), _) | (None, Some(&Answer::Error { status, .. })) => match status {
            401..=404 => (Outcome::Denied, None),
            400 | 413 | 422 => (Outcome::Rejected, None),
            _ => (Outcome::Outage, None),
        },
        _ => (Outcome::Outage, None),
    }
}

/// Seconds before the next turn. It doubles with each turn of a streak.
pub fn pause(outcome: Outcome, streak: u32) -> Option<i64> {
    let (first, longest) = match outcome {
        Outcome::Waiting => return None,
        Outcome::Idle => (2, 3600),
        Outcome::Outage => (5, 900),
        Outcome::Crashed | Outcome::Rejected | Outcome::Denied => (1, 60),
    };
    Some((first << streak.saturating_sub(1).min(20)).min(longest))
}

pub fn remedy(outcome: Outcome, streak: u32, vain_recoveries: u32) -> Remedy {
    match outcome {
        Outcome::Denied if streak >= 2 => Remedy::GiveUp("the provider refuses the login, the bill or the model"),
        Outcome::Rejected if streak >= 2 && vain_recoveries >= MAX_VAIN_RECOVERIES => {
            Remedy::GiveUp("the provider rejects fresh conversations too")
        }
        Outcome::Rejected if streak >= 2 => Remedy::Recover,
        Outcome::Crashed if streak >= MAX_CRASHES => Remedy::GiveUp("Pi keeps failing"),
        _ => Remedy::Retry,
    }
}
