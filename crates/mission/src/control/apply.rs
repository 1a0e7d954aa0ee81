//! What each request does to a mission's record, whether the gateway's process runs or not.

use jiff::Timestamp;
use orion_control::ControlRequest;
use orion_journal::{WriteError, questions::Subject};
use orion_policy::text::one_line;

use super::request::{MissionRequest, Request};
use crate::{
    record::{Entry, Limits, MAIN_TASK, MissionSpec, Phase, is_usable_text},
    scheduler::{ReachedLimit, Scheduler, SchedulerError},
};

#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("this mission is completed. Start another under a new name")]
    Completed,
    #[error("the mission has no goal. Give one")]
    StartWithoutGoal,
    #[error("the mission has no goal yet. Give one with: orion mission start")]
    NoGoalYet,
    #[error("{0}. Give it more with --timeout or --max-tokens")]
    LimitReached(ReachedLimit),
    #[error("a message needs text, and at most 128 KiB of it")]
    UnusableMessage,
    #[error("only an unconfirmed reply can be accepted, and this mission is {phase}")]
    NothingToAccept { phase: Phase },
    #[error(
        "a mission reaches every public host, so there is none to grant. \
         To change what it reaches, set network.deny or network.private_ranges and start it again"
    )]
    NoGrants,
    #[error(
        "the mission has no open question {}. List its questions with: orion mission status NAME --json",
        one_line(id, 40)
    )]
    NoOpenQuestion { id: String },
    #[error("the question {id} asks for a message. Answer it with: orion mission send")]
    NeedsMessage { id: String },
    #[error(transparent)]
    Scheduler(#[from] SchedulerError),
    #[error(transparent)]
    Journal(#[from] WriteError),
}

pub fn apply(scheduler: &mut Scheduler, request: Request) -> Result<(), RequestError> {
    match request {
        Request::Common(request) => match request {
            ControlRequest::Status | ControlRequest::Subscribe { .. } => Ok(()),
            ControlRequest::Stop => stop(scheduler),
            ControlRequest::Grant { .. } => Err(RequestError::NoGrants),
            ControlRequest::Answer { question } => answer(scheduler, question),
        },
        Request::Mission(request) => match request {
            // It concerns only the gateway's process, and leaves no trace in the record.
            MissionRequest::Open => Ok(()),
            MissionRequest::Start { spec, limits, model } => start(scheduler, spec, limits, model),
            MissionRequest::Send(text) => send(scheduler, text),
            MissionRequest::Recover => recover(scheduler),
            MissionRequest::Accept => accept(scheduler),
        },
    }
}

fn start(
    scheduler: &mut Scheduler,
    spec: Option<MissionSpec>,
    limits: Limits,
    model: String,
) -> Result<(), RequestError> {
    if scheduler.state().phase == Phase::Completed {
        return Err(RequestError::Completed);
    }
    if scheduler.state().spec.is_none() {
        let spec = spec.ok_or(RequestError::StartWithoutGoal)?;
        scheduler.record(Entry::Created(spec))?;
    }
    if let Some(limit) = scheduler.reached_limit(&limits, Timestamp::now()) {
        return Err(RequestError::LimitReached(limit));
    }
    Ok(scheduler.record(Entry::Started { limits, model })?)
}

/// A mission that is not running keeps its phase, which says why it is not.
fn stop(scheduler: &mut Scheduler) -> Result<(), RequestError> {
    if scheduler.state().phase == Phase::Running {
        scheduler.record(Entry::Stopped)?;
    }
    Ok(())
}

fn send(scheduler: &mut Scheduler, text: String) -> Result<(), RequestError> {
    require_open_goal(scheduler)?;
    if !is_usable_text(&text) {
        return Err(RequestError::UnusableMessage);
    }
    Ok(scheduler.record(Entry::Message { text })?)
}

/// A parked mission also goes on, with the limits and the model that it had.
fn recover(scheduler: &mut Scheduler) -> Result<(), RequestError> {
    require_open_goal(scheduler)?;
    scheduler.recover(MAIN_TASK, "the operator asked for it")?;

    let state = scheduler.state();
    if state.phase == Phase::Parked
        && let Some(limits) = state.limits
    {
        let model = state.model.clone();
        scheduler.record(Entry::Started { limits, model })?;
    }
    Ok(())
}

fn accept(scheduler: &mut Scheduler) -> Result<(), RequestError> {
    let phase = scheduler.state().phase;
    if phase != Phase::Unconfirmed {
        return Err(RequestError::NothingToAccept { phase });
    }
    Ok(scheduler.record(Entry::Accepted)?)
}

fn answer(scheduler: &mut Scheduler, id: String) -> Result<(), RequestError> {
    let question = scheduler.state().questions.open().find(|question| question.id == id);
    match question.map(|question| &question.subject) {
        Some(Subject::Reply { .. }) => accept(scheduler),
        Some(_) => Err(RequestError::NeedsMessage { id }),
        None => Err(RequestError::NoOpenQuestion { id }),
    }
}

/// Fails unless the mission has a goal that it has not reached.
fn require_open_goal(scheduler: &Scheduler) -> Result<(), RequestError> {
    let state = scheduler.state();
    if state.phase == Phase::Completed {
        return Err(RequestError::Completed);
    }
    if state.spec.is_none() {
        return Err(RequestError::NoGoalYet);
    }
    Ok(())
}
