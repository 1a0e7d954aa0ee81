//! A server and its clients over a real socket, with a run that only keeps a journal.
#![cfg(test)]

use std::{
    io::{Read, Write},
    os::unix::{fs::PermissionsExt, net::UnixStream},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use orion_control::*;
use orion_journal::{Event, Files, Journal, Kind, WriteError, log::Feed};
use orion_policy::HostPattern;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Records each request as an event. Its status is the number of events.
struct RecordingRun(Journal);

impl Controlled for RecordingRun {
    type Status = u64;
    type ExtraRequest = NoExtraRequests;
    type Error = WriteError;

    fn status(&self) -> Result<u64, WriteError> {
        Ok(self.0.events())
    }

    fn feed(&self) -> Feed {
        self.0.feed()
    }

    fn stop(&self) -> Result<(), WriteError> {
        self.0.record(said("stop"))
    }

    fn grant(&self, hosts: Vec<HostPattern>) -> Result<(), WriteError> {
        self.0.record(said(&format!("grant {}", hosts[0])))
    }

    fn answer(&self, question: &str) -> Result<(), WriteError> {
        self.0.record(said(&format!("answer {question}")))
    }

    fn handle_extra(&self, request: NoExtraRequests) -> Result<(), WriteError> {
        match request {}
    }
}

fn said(text: &str) -> Kind {
    Kind::Said { text: text.to_owned() }
}

struct Fixture {
    journal: Journal,
    socket: PathBuf,
    _dir: tempfile::TempDir,
}

impl Fixture {
    fn new(socket_dir: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let files = Files::new(dir.path());
        std::fs::create_dir(files.logs()).unwrap();
        Self {
            journal: Journal::create(&files, "r1", "T-1", None).unwrap(),
            socket: dir.path().join(socket_dir).join("r1.sock"),
            _dir: dir,
        }
    }

    fn serve(&self) -> ControlServer {
        let run = Arc::new(RecordingRun(self.journal.clone()));
        ControlSocket::bind(&self.socket).unwrap().serve(run).unwrap()
    }

    fn request(&self, request: &ControlRequest) -> Result<u64, ClientError> {
        Client::connect(&self.socket)?.request(request, TIMEOUT)
    }

    /// Sends a line as a program in another language would, and returns the answer.
    fn send_raw(&self, line: &str) -> String {
        let mut stream = UnixStream::connect(&self.socket).unwrap();
        writeln!(stream, "{line}").unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }
}

fn kinds(subscription: Subscription) -> Vec<Kind> {
    let parse = |line: std::io::Result<String>| serde_json::from_str::<Event>(&line.unwrap()).unwrap().kind;
    subscription.map(parse).collect()
}

#[test]
fn the_documented_requests_reach_the_run() {
    let fixture = Fixture::new("control");
    let server = fixture.serve();
    let (_, subscription) = Client::connect(&fixture.socket).unwrap().subscribe::<u64>(0).unwrap();

    assert_eq!(fixture.send_raw(r#""status""#), "{\"Ok\":0}\n");
    assert_eq!(fixture.send_raw(r#"{"grant":{"hosts":["a.test"]}}"#), "{\"Ok\":1}\n");
    assert_eq!(fixture.send_raw(r#"{"answer":{"question":"q"}}"#), "{\"Ok\":2}\n");
    assert_eq!(fixture.send_raw(r#""stop""#), "{\"Ok\":3}\n");
    drop(server);

    assert_eq!(
        kinds(subscription),
        [said("grant a.test"), said("answer q"), said("stop")]
    );
}

#[test]
fn a_subscription_begins_where_it_is_asked_to() {
    let fixture = Fixture::new("control");
    let server = fixture.serve();
    fixture.journal.record(said("first")).unwrap();
    fixture.journal.record(said("second")).unwrap();

    let (_, subscription) = Client::connect(&fixture.socket).unwrap().subscribe::<u64>(1).unwrap();
    fixture.journal.record(said("third")).unwrap();
    drop(server);

    assert_eq!(kinds(subscription), [said("second"), said("third")]);
}

#[test]
fn a_malformed_request_is_told_why_and_changes_nothing() {
    let fixture = Fixture::new("control");
    let _server = fixture.serve();

    for (line, reason) in [
        ("stop", "not understood"),
        (r#""reboot""#, "unknown variant `reboot`"),
        (r#"{"grant":{"host":"a.test"}}"#, "unknown field `host`"),
        (r#"{"grant":{"hosts":["not a host"]}}"#, "not a host"),
    ] {
        let answer = fixture.send_raw(line);
        assert!(
            answer.starts_with("{\"Err\":") && answer.contains(reason),
            "{line}: {answer}"
        );
    }
    assert_eq!(fixture.journal.events(), 0);
}

#[test]
fn a_request_from_before_the_run_serves_is_carried_out_then() {
    let fixture = Fixture::new("control");
    let socket = ControlSocket::bind(&fixture.socket).unwrap();
    let client = Client::connect(&fixture.socket).unwrap();
    let impatient = client.request::<u64>(&ControlRequest::Stop, Duration::from_millis(10));
    assert!(matches!(impatient, Err(ClientError::NoAnswer)), "{impatient:?}");

    let _server = socket.serve(Arc::new(RecordingRun(fixture.journal.clone()))).unwrap();

    let (_, mut subscription) = Client::connect(&fixture.socket).unwrap().subscribe::<u64>(0).unwrap();
    assert!(subscription.next().unwrap().unwrap().contains(r#""text":"stop""#));
}

#[test]
fn a_path_too_long_for_a_socket_address_works() {
    let fixture = Fixture::new(&"long".repeat(50));
    let _server = fixture.serve();

    assert_eq!(fixture.request(&ControlRequest::Status).unwrap(), 0);
}

#[test]
fn the_socket_is_private_and_goes_with_its_server() {
    let fixture = Fixture::new("control");
    let server = fixture.serve();
    let mode = fixture.socket.metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    drop(server);

    assert!(!fixture.socket.exists());
    assert!(matches!(
        fixture.request(&ControlRequest::Status),
        Err(ClientError::NotRunning)
    ));
}
