//! A sandbox of bubblewrap or Seatbelt as an [`Enclosure`].

use std::{
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::Arc,
};

use orion_jail::{Control, Job, LimitHits, ProcessEvent, Root, Sandbox, Sockets, Stdio};
use rustix::process::Signal;

use super::{Enclosure, Files, Steering};
use crate::Result;

struct Inside(Arc<Sockets>);

impl orion_gateway::NetworkNamespace for Inside {
    fn socket(&self, kind: orion_gateway::SocketKind) -> io::Result<OwnedFd> {
        self.0.make(match kind {
            orion_gateway::SocketKind::Tcp => orion_jail::SocketKind::Tcp,
            orion_gateway::SocketKind::Tcp6 => orion_jail::SocketKind::Tcp6,
            orion_gateway::SocketKind::Udp => orion_jail::SocketKind::Udp,
        })
    }
}

impl Enclosure for Sandbox {
    fn found(&self) -> orion_journal::Boundary {
        let (report, enforcement) = (self.report(), self.enforcement());
        let names = |failed: bool| {
            report
                .checks
                .iter()
                .filter(|check| check.problem.is_some() == failed)
                .map(|check| check.name.clone())
                .collect()
        };
        orion_journal::Boundary {
            passed: names(false),
            failed: names(true),
            landlock: report.landlock,
            memory: enforcement.memory.to_owned(),
            processes: enforcement.processes.to_owned(),
        }
    }

    fn verdict(&self) -> Result<()> {
        Ok(self.verdict()?)
    }

    fn network(&self) -> Option<Arc<dyn orion_gateway::NetworkNamespace>> {
        Some(Arc::new(Inside(self.sockets()?)))
    }

    fn files(&self) -> Arc<dyn Files> {
        self.root()
    }

    fn run(&self, job: Job, stdio: Stdio) -> Result<Arc<dyn Steering>> {
        Ok(Arc::new(self.run(job, stdio)?))
    }

    fn limit_hits(&self) -> LimitHits {
        self.limit_hits()
    }
}

impl Files for Root {
    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.read_link(path)
    }

    fn read_start(&self, path: &Path) -> Option<String> {
        self.read_start(path)
    }
}

impl Steering for Control {
    fn next(&self) -> (ProcessEvent, Option<OwnedFd>) {
        self.next()
    }

    fn signal(&self, signal: Signal) {
        self.signal(signal);
    }

    fn signal_all(&self, signal: Signal) {
        self.signal_all(signal);
    }

    fn kill(&self) {
        self.kill();
    }
}
