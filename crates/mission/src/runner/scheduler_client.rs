//! The runner's requests to the scheduler. Each is repeated until it is answered, across any restart of the gateway.

use std::{
    io::{self, BufReader},
    net::{Ipv4Addr, TcpStream},
    thread,
    time::Duration,
};

use orion_control::{Answer, json_lines};
use serde::de::DeserializeOwned;

use crate::protocol::{SCHEDULER_PORT, Schedule, SchedulerRequest};

const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// Longer than the scheduler holds a request for the schedule.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(40);

/// Returns when the schedule differs from the known one, or after a while if it does not.
pub fn next_schedule(known_version: String) -> Schedule {
    ask(&SchedulerRequest::Schedule { version: known_version })
}

/// Returns once the scheduler has taken it.
pub fn report(request: &SchedulerRequest) {
    ask::<()>(request);
}

fn ask<T: DeserializeOwned>(request: &SchedulerRequest) -> T {
    loop {
        if let Ok(Ok(answer)) = ask_once(request) {
            return answer;
        }
        thread::sleep(RETRY_PAUSE);
    }
}

fn ask_once<T: DeserializeOwned>(request: &SchedulerRequest) -> io::Result<Answer<T>> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, SCHEDULER_PORT))?;
    stream.set_read_timeout(Some(ANSWER_TIMEOUT))?;
    json_lines::write(&mut stream, request)?;
    json_lines::read(&mut BufReader::new(stream))
}
