//! Sends one request to a control socket.

use std::{
    io::{self, BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    path::Path,
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Answer, ControlRequest, json_lines, long_path::with_short_path};

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// There is no socket, or its run ended before it answered.
    #[error("the run has ended")]
    NotRunning,
    /// The request stays queued, and the run takes it when it goes on.
    #[error("the run does not answer; it may be suspended")]
    NoAnswer,
    /// The run's own message.
    #[error("{message}")]
    Rejected { message: String },
    #[error("cannot talk to the run: {0}")]
    Io(io::Error),
}

impl From<io::Error> for ClientError {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::*;
        match error.kind() {
            NotFound | ConnectionRefused | ConnectionReset | BrokenPipe | UnexpectedEof => Self::NotRunning,
            WouldBlock | TimedOut => Self::NoAnswer,
            _ => Self::Io(error),
        }
    }
}

/// A connection, which carries one request.
pub struct Client {
    stream: BufReader<UnixStream>,
}

/// The lines of a run's log, without their newlines. It ends when the run does.
pub type Subscription = io::Lines<BufReader<UnixStream>>;

impl Client {
    pub fn connect(socket: &Path) -> Result<Self, ClientError> {
        let stream = with_short_path(socket, |path| UnixStream::connect(path))?;
        Ok(Self {
            stream: BufReader::new(stream),
        })
    }

    /// Returns the run's status once it has carried the request out.
    pub fn request<Status: DeserializeOwned>(
        mut self,
        request: &impl Serialize,
        timeout: Duration,
    ) -> Result<Status, ClientError> {
        self.stream.get_ref().set_read_timeout(Some(timeout))?;
        self.exchange(request)
    }

    pub fn subscribe<Status: DeserializeOwned>(mut self, from: u64) -> Result<(Status, Subscription), ClientError> {
        let status = self.exchange(&ControlRequest::Subscribe { from })?;
        Ok((status, self.stream.lines()))
    }

    /// Passes on a request that came through an engine, and copies back whatever the run answers.
    pub fn relay(mut self, request: &impl Serialize, answers: &mut impl Write) -> io::Result<()> {
        json_lines::write(self.stream.get_mut(), request)?;
        io::copy(&mut self.stream, answers)?;
        answers.flush()
    }

    fn exchange<Status: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<Status, ClientError> {
        json_lines::write(self.stream.get_mut(), request)?;
        let answer: Answer<Status> = json_lines::read(&mut self.stream)?;
        answer.map_err(|message| ClientError::Rejected { message })
    }
}
