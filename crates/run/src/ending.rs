//! The status and exit status that the end of a process amounts to.

use orion_jail::{Ending, LimitHits};
use orion_journal::{End, Status};
use orion_policy::{Limits, text::one_line};
use rustix::process::Signal;

/// Orion's exit status when a limit ended the run.
pub const EXIT_LIMIT: u8 = 124;
/// Orion's exit status when it refused or failed.
pub const EXIT_REFUSED: u8 = 125;
// These three are the shell's conventions.
const EXIT_NOT_EXECUTABLE: u8 = 126;
const EXIT_NOT_FOUND: u8 = 127;
const EXIT_SIGNAL_BASE: u8 = 128;

const MAX_PROGRAM_SHOWN: usize = 80;
const NOT_FOUND_ADVICE: &str =
    "The sandbox has the system, the toolchains on your PATH and committed files; add more with filesystem.read";

/// Why Orion ended a command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum StopReason {
    Timeout,
    /// The journal cannot be written, for this reason.
    Unrecorded(String),
    /// By a request on the control socket, or by a signal while an agent works unattended.
    Requested,
    /// The breaker tripped, for this reason.
    Tripped(String),
    /// The agent has met the provider's usage limit.
    UsageLimit,
    /// The agent said that it had finished, and did not exit.
    Lingering,
}

/// How one command in one sandbox ended.
pub(crate) struct Finished {
    pub ending: Ending,
    pub stop_reason: Option<StopReason>,
    /// The signal by which Orion was asked to end.
    pub interrupted_by: Option<Signal>,
    pub limit_hits: LimitHits,
}

pub(crate) fn done() -> End {
    End {
        status: Status::Done,
        exit: Some(0),
        reason: None,
    }
}

pub(crate) fn failed(exit: u8, reason: String) -> End {
    End {
        status: Status::Failed,
        exit: Some(exit),
        reason: Some(reason),
    }
}

pub(crate) fn tripped(reason: String) -> End {
    End {
        status: Status::Tripped,
        exit: Some(EXIT_LIMIT),
        reason: Some(reason),
    }
}

/// The end of a run that Orion refused to go on with.
pub fn refused(error: &dyn std::error::Error) -> End {
    failed(EXIT_REFUSED, error.to_string())
}

/// The end of a run whose supervisor is gone, and which therefore has no exit status.
pub fn lost(reason: impl Into<String>) -> End {
    End {
        status: Status::Interrupted,
        exit: None,
        reason: Some(reason.into()),
    }
}

/// The end of a run that a signal ended, or else `orion stop`.
pub fn stopped(by: Option<Signal>) -> End {
    let reason = match by {
        Some(signal) => format!("Orion got signal {}", signal.as_raw()),
        None => "orion stop ended it".to_owned(),
    };
    End {
        status: Status::Interrupted,
        exit: Some(exit_status_for(by.unwrap_or(Signal::TERM).as_raw())),
        reason: Some(reason),
    }
}

fn exit_status_for(signal: i32) -> u8 {
    EXIT_SIGNAL_BASE.wrapping_add(signal as u8)
}

pub(crate) fn over_memory(limits: &Limits) -> String {
    let memory = limits.memory.value;
    format!("it needed more than {memory} of memory. To give it more, raise limits.memory")
}

fn over_processes(limits: &Limits) -> String {
    let processes = limits.processes.value;
    format!("it needed more than {processes} processes and threads. To give it more, raise limits.processes")
}

fn over_time(limits: &Limits) -> String {
    let timeout = limits.timeout.value;
    format!("it ran for its whole {timeout}. To give it longer, pass --timeout or raise limits.timeout")
}

impl Finished {
    /// The run's end, if Orion or a limit is what ended the process.
    pub fn imposed_end(&self, limits: &Limits) -> Option<End> {
        match &self.stop_reason {
            Some(StopReason::Timeout) => Some(tripped(over_time(limits))),
            Some(StopReason::Unrecorded(reason)) => Some(failed(EXIT_REFUSED, reason.clone())),
            Some(StopReason::Requested) => Some(stopped(self.interrupted_by)),
            Some(StopReason::Tripped(reason)) => Some(tripped(reason.clone())),
            // The agent's stream decides in these two cases.
            Some(StopReason::UsageLimit | StopReason::Lingering) => None,
            None => self.end_by_the_sandbox(limits),
        }
    }

    fn end_by_the_sandbox(&self, limits: &Limits) -> Option<End> {
        match &self.ending {
            Ending::Exited(0) => None,
            Ending::OverMemory => Some(tripped(over_memory(limits))),
            Ending::OverProcesses => Some(tripped(over_processes(limits))),
            Ending::Lost(cause) => {
                let reason = format!("the sandbox ended unexpectedly ({cause}). Run again");
                Some(failed(EXIT_REFUSED, reason))
            }
            _ if self.interrupted_by.is_some() => None,
            _ if self.limit_hits.killed_for_memory > 0 => Some(tripped(over_memory(limits))),
            _ if self.limit_hits.forks_refused > 0 => Some(tripped(over_processes(limits))),
            _ => None,
        }
    }

    /// The end of a plain command, whose own exit status stands.
    pub fn end_of_command(&self, program: &str, limits: &Limits) -> End {
        if let Some(imposed) = self.imposed_end(limits) {
            return imposed;
        }

        // On a terminal, Ctrl-C goes to the command and not to Orion.
        let got_ctrl_c = self.ending == Ending::Signalled(Signal::INT.as_raw());
        let was_interrupted = self.interrupted_by.is_some() || got_ctrl_c;
        let status = if was_interrupted {
            Status::Interrupted
        } else {
            Status::Failed
        };
        let program = one_line(program, MAX_PROGRAM_SHOWN);
        match &self.ending {
            Ending::Exited(0) => done(),
            Ending::Exited(code) => End {
                status,
                exit: Some(*code),
                reason: None,
            },
            Ending::Signalled(signal) => End {
                status,
                exit: Some(exit_status_for(*signal)),
                reason: Some(format!("signal {signal} ended it")),
            },
            Ending::NotExecutable(cause) => failed(EXIT_NOT_EXECUTABLE, format!("{program}: {cause}")),
            _ => failed(
                EXIT_NOT_FOUND,
                format!("{program}: command not found. {NOT_FOUND_ADVICE}"),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use orion_policy::Policy;

    use super::*;

    fn finished(ending: Ending) -> Finished {
        Finished {
            ending,
            stop_reason: None,
            interrupted_by: None,
            limit_hits: LimitHits::default(),
        }
    }

    fn status_and_exit(finished: &Finished) -> (Status, Option<u8>) {
        let end = finished.end_of_command("make", &Policy::default().limits);
        (end.status, end.exit)
    }

    #[test]
    fn a_commands_own_ending_gives_the_shells_exit_status() {
        for (ending, status, exit) in [
            (Ending::Exited(0), Status::Done, 0),
            (Ending::Exited(3), Status::Failed, 3),
            (Ending::Signalled(9), Status::Failed, 137),
            (Ending::Signalled(2), Status::Interrupted, 130),
            (Ending::NotExecutable("no".into()), Status::Failed, 126),
            (Ending::NotFound, Status::Failed, 127),
            (Ending::OverMemory, Status::Tripped, 124),
            (Ending::Lost("gone".into()), Status::Failed, 125),
        ] {
            assert_eq!(
                status_and_exit(&finished(ending.clone())),
                (status, Some(exit)),
                "{ending:?}"
            );
        }
    }

    #[test]
    fn a_command_that_exits_0_when_it_is_stopped_is_not_done() {
        for (reason, status, exit) in [
            (StopReason::Timeout, Status::Tripped, 124),
            (StopReason::Requested, Status::Interrupted, 143),
            (StopReason::Unrecorded("full".into()), Status::Failed, 125),
        ] {
            let mut stopped = finished(Ending::Exited(0));
            stopped.stop_reason = Some(reason);

            assert_eq!(status_and_exit(&stopped), (status, Some(exit)));
        }
    }

    #[test]
    fn a_limit_hit_explains_a_failure_but_does_not_undo_a_success() {
        let after_a_kill = |ending| {
            let mut finished = finished(ending);
            finished.limit_hits.killed_for_memory = 1;
            status_and_exit(&finished)
        };

        assert_eq!(after_a_kill(Ending::Exited(1)), (Status::Tripped, Some(124)));
        assert_eq!(after_a_kill(Ending::Exited(0)), (Status::Done, Some(0)));
    }
}
