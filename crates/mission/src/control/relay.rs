//! The `control` role, which the operator's side runs beside the gateway's volume for each request.

use std::{
    io::{self, Write},
    thread,
    time::Duration,
};

use orion_control::{Answer, Client, ControlRequest, json_lines};
use orion_engine::STATE;

use super::{
    apply::apply,
    request::{MissionRequest, Request},
};
use crate::{
    scheduler::Scheduler,
    status::Status,
    store::{Store, StoreError},
};

/// A gateway that is starting or ending holds the record but has no socket, so both are tried for a minute.
const ATTEMPTS: u32 = 600;
const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum RelayError {
    #[error("the gateway does not answer")]
    NoAnswer,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub fn main() -> Result<(), RelayError> {
    let request = json_lines::read(&mut io::stdin().lock())?;
    deliver(&Store::new(STATE), request, &mut io::stdout().lock())
}

/// Passes a request to the gateway's process or, if there is none, carries it out on the files.
pub fn deliver(store: &Store, request: Request, answers: &mut impl Write) -> Result<(), RelayError> {
    let needs_the_gateway = matches!(request, Request::Mission(MissionRequest::Open));
    for _ in 0..ATTEMPTS {
        if let Ok(client) = Client::connect(&store.control_socket()) {
            return Ok(client.relay(&request, answers)?);
        }
        if !needs_the_gateway && let Some(scheduler) = Scheduler::open(store)? {
            return Ok(answer_from_files(scheduler, request, answers)?);
        }
        thread::sleep(RETRY_PAUSE);
    }
    Err(RelayError::NoAnswer)
}

fn answer_from_files(mut scheduler: Scheduler, request: Request, answers: &mut impl Write) -> io::Result<()> {
    let subscribed_from = match request {
        Request::Common(ControlRequest::Subscribe { from }) => Some(from),
        _ => None,
    };
    let answer: Answer<Status> = match apply(&mut scheduler, request) {
        Ok(()) => Ok(scheduler.status()),
        Err(error) => Err(error.to_string()),
    };
    let feed = scheduler.writer().feed();
    // Unlock the record before writing, so that a slow reader cannot keep the gateway from starting.
    drop(scheduler);
    json_lines::write(answers, &answer)?;

    let Some(from) = subscribed_from else {
        return Ok(());
    };
    // With no gateway nothing more will happen, so the subscription ends after the lines that exist.
    for line in feed.lines()? {
        let line = line?;
        if line.number > from {
            answers.write_all(&line.bytes)?;
            answers.write_all(b"\n")?;
        }
    }
    answers.flush()
}
