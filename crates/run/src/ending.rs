//! The status and exit status that the end of a process amounts to.

use orion_jail::Ending;
use orion_journal::{End, Status};
use orion_policy::{Limits, text::one_line};
use rustix::process::Signal;

use crate::{
    EXIT_LIMIT, EXIT_REFUSED, Error,
    session::{Cut, Finished},
};

pub fn end(status: Status, exit: u8, reason: impl Into<Option<String>>) -> End {
    End {
        status,
        exit: Some(exit),
        reason: reason.into(),
    }
}

pub fn refusal(error: &Error) -> End {
    end(Status::Failed, EXIT_REFUSED, error.to_string())
}

pub fn stopped(by: Option<Signal>) -> End {
    let reason = by.map_or_else(
        || "orion stop ended it".to_owned(),
        |signal| format!("Orion got signal {}", signal.as_raw()),
    );
    end(
        Status::Interrupted,
        128 + by.unwrap_or(Signal::TERM).as_raw() as u8,
        reason,
    )
}

pub fn over_memory(limits: &Limits) -> String {
    format!(
        "it needed more than {} of memory. To give it more, raise limits.memory",
        limits.memory.value
    )
}

/// What Orion or a limit did to the process, if that is what ended it.
pub fn imposed(finished: &Finished, limits: &Limits) -> Option<End> {
    let tripped = |reason| Some(end(Status::Tripped, EXIT_LIMIT, reason));
    let over_processes = || {
        format!(
            "it needed more than {} processes and threads. To give it more, raise limits.processes",
            limits.processes.value
        )
    };
    match (&finished.cut, &finished.ending) {
        (Some(Cut::Timeout), _) => tripped(format!(
            "it ran for its whole {}. To give it longer, pass --timeout or raise limits.timeout",
            limits.timeout.value
        )),
        (Some(Cut::Unrecorded(reason)), _) => Some(end(Status::Failed, EXIT_REFUSED, reason.clone())),
        (Some(Cut::Stopped), _) => Some(stopped(finished.interrupted)),
        (Some(Cut::Tripped(reason)), _) => tripped(reason.clone()),
        (Some(Cut::Limited(_) | Cut::Lingering), _) | (_, Ending::Exited(0)) => None,
        (_, Ending::OverMemory) => tripped(over_memory(limits)),
        (_, Ending::OverProcesses) => tripped(over_processes()),
        (_, Ending::Lost(cause)) => Some(end(
            Status::Failed,
            EXIT_REFUSED,
            format!("the sandbox ended unexpectedly ({cause}). Run again"),
        )),
        _ if finished.interrupted.is_some() => None,
        _ if finished.limit_hits.killed_for_memory > 0 => tripped(over_memory(limits)),
        _ if finished.limit_hits.forks_refused > 0 => tripped(over_processes()),
        _ => None,
    }
}

/// A plain command's end, where its own exit status stands.
pub fn of_command(finished: &Finished, program: &str, limits: &Limits) -> End {
    let by_key = finished.ending == Ending::Signalled(Signal::INT.as_raw());
    let unfinished = if finished.interrupted.is_some() || by_key {
        Status::Interrupted
    } else {
        Status::Failed
    };
    let program = one_line(program, 80);
    imposed(finished, limits).unwrap_or_else(|| match &finished.ending {
        Ending::Exited(0) => end(Status::Done, 0, None),
        Ending::Exited(code) => end(unfinished, *code, None),
        Ending::Signalled(signal) => end(unfinished, 128 + *signal as u8, format!("signal {signal} ended it")),
        Ending::NotExecutable(cause) => end(Status::Failed, 126, format!("{program}: {cause}")),
        _ => {
            let advice = "The sandbox has the system, the toolchains on your PATH and committed files; add more with filesystem.read";
            end(Status::Failed, 127, format!("{program}: command not found. {advice}"))
        }
    })
}
