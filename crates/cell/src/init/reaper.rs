//! Reaps every child of this process, and tells whoever started one how it ended.
//!
//! Orphans become children of a container's first process, so it must wait for any child, not for known ones.
//! Children are started and reaped under one lock. That way a child is registered before it can be reaped, and
//! `Command::spawn` can itself wait for a child whose `exec` failed.

use std::{
    collections::HashMap,
    io,
    process::{ChildStderr, ChildStdin, ChildStdout, Command},
    sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError},
    thread,
    time::Duration,
};

use orion_jail::Ending;
use rustix::{
    io::Errno,
    process::{Pid, WaitId, WaitIdOptions, WaitOptions, WaitStatus, wait, waitid},
};

/// While there is no child, how often to look for an orphan of a program that the engine ran in the container.
const ORPHAN_POLL: Duration = Duration::from_secs(1);

/// A process that the container's first process has started. It is reaped whether or not anyone waits for it.
pub struct Child {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    pid: Pid,
    ending: Arc<OnceLock<Ending>>,
}

impl Child {
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Waits until it has ended. The result is `Exited` or `Signalled`.
    pub fn wait(&self) -> Ending {
        self.ending.wait().clone()
    }
}

/// For each started child that has not been reaped, where to put how it ended.
type Endings = HashMap<Pid, Arc<OnceLock<Ending>>>;

#[derive(PartialEq)]
enum Children {
    SomeRunning,
    NoneLeft,
}

#[derive(Default)]
pub(super) struct Reaper {
    endings: Mutex<Endings>,
    /// Notified when a child is started or reaped.
    children_changed: Condvar,
}

impl Reaper {
    pub fn reap_in_background(self: &Arc<Self>) -> io::Result<()> {
        let reaper = Arc::clone(self);
        thread::Builder::new().spawn(move || reaper.reap_forever())?;
        Ok(())
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut endings = self.lock();
        let child = command.spawn()?;
        let pid = Pid::from_child(&child);
        let ending = Arc::new(OnceLock::new());
        endings.insert(pid, Arc::clone(&ending));
        self.children_changed.notify_all();

        Ok(Child {
            stdin: child.stdin,
            stdout: child.stdout,
            stderr: child.stderr,
            pid,
            ending,
        })
    }

    pub fn wait_until_no_child_is_left(&self) {
        let mut endings = self.lock();
        while self.reap_ended(&mut endings) == Children::SomeRunning {
            endings = self
                .children_changed
                .wait(endings)
                .unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn reap_forever(&self) {
        loop {
            // This only sleeps until a child has ended, and leaves it to be reaped under the lock. An error means a
            // signal or that there is no child, and the next step deals with both.
            let _ = waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);

            let mut endings = self.lock();
            if self.reap_ended(&mut endings) == Children::NoneLeft {
                let _relocked = self.children_changed.wait_timeout(endings, ORPHAN_POLL);
            }
        }
    }

    /// Reaps the children that have ended, without blocking.
    fn reap_ended(&self, endings: &mut Endings) -> Children {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) => {
                    if let Some(ending) = endings.remove(&pid) {
                        ending.get_or_init(|| ending_of(status));
                    }
                    self.children_changed.notify_all();
                }
                Ok(None) => return Children::SomeRunning,
                Err(Errno::INTR) => {}
                Err(_) => return Children::NoneLeft,
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, Endings> {
        self.endings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn ending_of(status: WaitStatus) -> Ending {
    match status.terminating_signal() {
        Some(signal) => Ending::Signalled(signal),
        None => Ending::Exited(status.exit_status().unwrap_or(1) as u8),
    }
}

#[cfg(test)]
mod tests {
    use std::{os::unix::process::CommandExt, process::Stdio, sync::LazyLock};

    use rustix::process::{Signal, test_kill_process};

    use super::*;

    /// A process can have only one. No other unit test of this crate may start a child, as this would reap it.
    static REAPER: LazyLock<Arc<Reaper>> = LazyLock::new(|| {
        let reaper = Arc::new(Reaper::default());
        reaper.reap_in_background().unwrap();
        reaper
    });

    fn shell(script: &str) -> Child {
        let mut command = Command::new("sh");
        command.args(["-c", script]).stdout(Stdio::piped());
        REAPER.spawn(&mut command).unwrap()
    }

    #[test]
    fn each_child_gets_its_own_exit_status() {
        let children: Vec<Child> = (0..20).map(|status| shell(&format!("exit {status}"))).collect();

        let endings: Vec<Ending> = children.iter().map(Child::wait).collect();

        assert_eq!(endings, (0..20).map(Ending::Exited).collect::<Vec<_>>());
    }

    #[test]
    fn a_killed_child_ends_with_its_signal() {
        let child = shell("kill -KILL $$");

        assert_eq!(child.wait(), Ending::Signalled(Signal::KILL.as_raw()));
    }

    #[test]
    fn a_childs_output_can_be_read() {
        let mut child = shell("echo hello");

        let output = io::read_to_string(child.stdout.take().unwrap()).unwrap();

        assert_eq!(output, "hello\n");
    }

    #[test]
    fn a_failed_exec_is_reported_while_the_reaper_waits() {
        let _keeps_the_reaper_waiting = shell("sleep 0.3");
        let mut command = Command::new("/no/such/program");
        // With a uid, std forks and then waits for the failed child itself. It panics if that child is gone.
        command.uid(rustix::process::getuid().as_raw());

        for _ in 0..50 {
            let error = REAPER.spawn(&mut command).err().unwrap();

            assert_eq!(error.kind(), io::ErrorKind::NotFound);
        }
    }

    #[test]
    fn waiting_for_all_outlasts_a_child_that_nobody_waits_for() {
        let pid = shell("sleep 0.2").pid();

        REAPER.wait_until_no_child_is_left();

        assert_eq!(test_kill_process(pid), Err(Errno::SRCH));
    }
}
