//! The first process of a mission's agent container. It runs the turns that the scheduler asks for, and keeps no state.

mod conversation;
mod turn;

use std::{
    collections::HashMap,
    io,
    net::{Ipv4Addr, TcpStream},
    sync::mpsc,
    thread,
    time::Duration,
};

use orion_cell::{inside, wire};
use rustix::process::{Pid, Signal, WaitOptions};
use serde::de::DeserializeOwned;

use crate::protocol::{Ask, SCHEDULER_PORT, Work};

/// Pi's files in the container's configuration, which are copied to where Pi can take locks beside them.
pub const PI_FILES: [&str; 4] = ["auth.json", "models.json", "settings.json", "AGENTS.md"];
pub const EXTENSION_FILE: &str = "mission.ts";
/// Holds Pi's name for the model.
pub const MODEL_FILE: &str = "model";

const PAUSE: Duration = Duration::from_millis(250);

/// Asks until the scheduler has answered, across any restart of the gateway.
fn ask<T: DeserializeOwned>(ask: &Ask) -> T {
    loop {
        let answer = TcpStream::connect((Ipv4Addr::LOCALHOST, SCHEDULER_PORT)).and_then(|stream| {
            stream.set_read_timeout(Some(Duration::from_secs(40)))?;
            wire::ask(stream, ask)
        });
        if let Ok(Ok(answer)) = answer {
            return answer;
        }
        thread::sleep(PAUSE);
    }
}

pub fn main() -> io::Result<()> {
    inside::start(|| std::process::exit(1), |reached| ask(&Ask::Unconfined { reached }))?;
    // Orphans become this process's children.
    thread::spawn(|| {
        loop {
            if rustix::process::wait(WaitOptions::empty()).is_err() {
                thread::sleep(4 * PAUSE);
            }
        }
    });
    let mut running = HashMap::<u64, (mpsc::SyncSender<turn::Event>, thread::JoinHandle<()>)>::new();
    let (mut work, mut has_worked) = (Work::default(), false);
    loop {
        work = ask(&Ask::Work { version: work.version });
        // A turn stays known for as long as it is asked for, so an answer that was on its way cannot start it twice.
        for (_, (events, thread)) in running.extract_if(|id, _| work.turns.iter().all(|turn| turn.id != *id)) {
            let _ = events.send(turn::Event::Stop);
            let _ = thread.join();
        }
        for turn in &work.turns {
            let (events, _) = running.entry(turn.id).or_insert_with(|| turn::start(turn.clone()));
            let _ = events.send(turn::Event::Notes(turn.notes.clone()));
            has_worked = true;
        }
        if work.over && std::mem::take(&mut has_worked) {
            // This is kill(-1), which ends every process of the container but this one.
            let _ = rustix::process::kill_process_group(Pid::INIT, Signal::KILL);
        }
    }
}
