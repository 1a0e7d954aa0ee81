//! The control socket, driven as a program in any language would: one line of JSON each way.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
    time::Duration,
};

use orion_lab::{Lab, Running, eventually, lab_test};
use rustix::process::Signal;
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(60);

/// Lists every socket that it can see beside one of its own, then fetches from a host until that is granted.
const WORK: &str = "
    node -e \"require('net').createServer().listen('/tmp/own.sock', () => process.exit())\"
    find / \\( -path /proc -o -path /sys -o -path /usr -o -path /opt \\) -prune -o -type s -print >sockets 2>/dev/null &
    wait
    curl -sS https://late.test || echo ready
    until curl -fsS https://late.test >fetched; do sleep 0.2; done
    echo fetched
    sleep 600";

struct Socket(PathBuf);

/// The lines that a run sends on one connection.
struct Answers(Lines<BufReader<UnixStream>>);

impl Socket {
    fn of_the_only_ticket(lab: &Lab) -> Self {
        let rows = lab.orion(&["status", "--json"]).ok().json();
        Self(rows[0]["control_socket"].as_str().expect("a live run's socket").into())
    }

    fn send(&self, request: &Value) -> Answers {
        let mut stream = UnixStream::connect(&self.0).expect("the run listens");
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        writeln!(stream, "{request}").unwrap();
        Answers(BufReader::new(stream).lines())
    }

    /// The status with which the run answers.
    #[track_caller]
    fn request(&self, request: &Value) -> Value {
        let answer = self.send(request).next().expect("an answer");
        assert!(answer.get("Ok").is_some(), "{request} was answered with {answer}");
        answer["Ok"].clone()
    }

    /// Waits until the run has asked about a host, as events from an engine arrive a moment late.
    fn question_about(&self, host: &str) -> Value {
        let find = || {
            let status = self.request(&json!("status"));
            let questions = status["questions"].as_array().expect("a list of questions");
            questions.iter().find(|question| question["host"] == host).cloned()
        };
        eventually("the refusal is a question", || find().is_some());
        find().unwrap()
    }
}

impl Iterator for Answers {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let line = self.0.next()?.expect("a line in time");
        Some(serde_json::from_str(&line).expect("a line of JSON"))
    }
}

/// `placement` are the flags that choose the boundary.
fn start_work(lab: &Lab, placement: &[&str]) -> Running {
    let arguments = [&["run", "T-1"], placement, &["--", "bash", "-c", WORK]].concat();
    lab.spawn(&arguments).once_it_says("ready\n")
}

fn a_client_reads_follows_grants_and_stops(lab: &Lab, placement: &[&str]) {
    let site = lab.site("late.test");
    let running = start_work(lab, placement);
    let socket = Socket::of_the_only_ticket(lab);

    let status = socket.request(&json!("status"));
    assert_eq!(status["key"], "T-1");
    assert_eq!(status["status"], "running");
    assert_eq!(socket.question_about("late.test")["state"], "open");
    assert_eq!(site.requests().len(), 0, "the host is refused until it is granted");

    let mut subscription = socket.send(&json!({"subscribe": {}}));
    assert_eq!(subscription.next().unwrap()["Ok"]["run"], status["run"]);

    socket.request(&json!({"grant": {"hosts": ["late.test"]}}));
    let running = running.once_it_says("fetched\n");
    eventually("the question is answered", || {
        socket.question_about("late.test")["state"] == "answered"
    });

    socket.request(&json!("stop"));
    let followed: Vec<Value> = subscription.collect();
    running.wait().exits(143).says("orion stop ended it");

    assert_followed_the_whole_record(lab, &followed);
    assert!(!socket.0.exists(), "the socket goes with its run");
    lab.in_worktree("T-1", "cat fetched").prints("hello from late.test");
    lab.in_worktree("T-1", "cat sockets").prints("/tmp/own.sock");
}

fn assert_followed_the_whole_record(lab: &Lab, followed: &[Value]) {
    let log = lab.orion(&["log", "T-1", "--json"]).ok().stdout;
    let recorded: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(followed, recorded);

    let grants: Vec<Value> = lab
        .events("T-1", "grant")
        .iter()
        .map(|grant| grant["host"].clone())
        .collect();
    assert_eq!(grants, ["late.test"]);
    assert_eq!(followed.last().unwrap()["status"], "interrupted");
    lab.orion(&["log", "--verify"]).ok();
}

#[lab_test(also_as_root)]
fn a_client_steers_a_run_in_bubblewrap(lab: &mut Lab) {
    a_client_reads_follows_grants_and_stops(lab, &[]);
}

#[lab_test]
fn answering_a_question_about_a_host_grants_it_for_that_run_only(lab: &mut Lab) {
    let _site = lab.site("late.test");
    let running = start_work(lab, &[]);
    let socket = Socket::of_the_only_ticket(lab);
    let id = socket.question_about("late.test")["id"].clone();

    let unknown = socket.send(&json!({"answer": {"question": "abc"}})).next().unwrap();
    socket.request(&json!({"answer": {"question": id}}));

    assert_eq!(
        unknown,
        json!({"Err": "T-1 has no question abc. The answer to \"status\" lists the ids"})
    );
    running.once_it_says("fetched\n").kill();
    lab.run("T-1", "curl -fsS https://late.test")
        .fails()
        .says("not on the allowlist");
}

#[lab_test]
fn a_grant_cannot_lift_a_denial(lab: &mut Lab) {
    let denied = lab.site("denied.test");
    let _granted = lab.site("late.test");
    lab.configure(json!({"network": {"deny": ["denied.test"]}}));
    let script = "echo ready; until curl -fsS https://late.test; do sleep 0.2; done; curl -fsS https://denied.test";
    let running = lab.start("T-1", script);

    Socket::of_the_only_ticket(lab).request(&json!({"grant": {"hosts": ["denied.test", "late.test"]}}));

    running.wait().fails().says("hello from late.test");
    assert_eq!(denied.connections(), 0);
}

#[lab_test]
fn no_setting_shows_the_socket_to_a_sandbox(lab: &mut Lab) {
    let running = lab.start("T-1", "echo ready; sleep 600");
    let socket = Socket::of_the_only_ticket(lab);
    let look = format!(
        "if test -e {}; then echo visible; else echo hidden; fi",
        socket.0.display()
    );
    lab.sh(&look).prints("visible");

    lab.run("T-2", &look).prints("hidden");

    for path in [&socket.0, socket.0.parent().unwrap()] {
        lab.configure(json!({"filesystem": {"write": [path]}}));
        lab.run("T-2", &look).exits(125).says("filesystem.write");
    }
    running.kill();
}

#[lab_test]
fn a_killed_runs_questions_expire_and_its_socket_is_removed(lab: &mut Lab) {
    let _site = lab.site("late.test");
    let running = start_work(lab, &[]);
    let socket = Socket::of_the_only_ticket(lab);

    running.kill();

    let row = lab.orion(&["status", "--json"]).ok().json()[0].clone();
    assert_eq!(row["control_socket"], Value::Null);
    assert_eq!(row["questions"][0]["state"], "expired");
    assert!(!socket.0.exists());
}

#[lab_test]
fn a_grant_reaches_a_suspended_run_when_it_goes_on(lab: &mut Lab) {
    let _site = lab.site("late.test");
    let suspended = start_work(lab, &[]).signal(Signal::STOP);

    lab.orion(&["allow", "late.test"]).ok().says("it may be suspended");

    suspended.signal(Signal::CONT).once_it_says("fetched\n").kill();
}

#[lab_test]
fn a_home_too_deep_for_a_socket_address_still_has_control(lab: &mut Lab) {
    let deep_home = lab.path(format!("~/{}", "deep".repeat(30)));
    lab.write(deep_home.join("config.json"), r#"{"network": {"registries": false}}"#);
    lab.set("ORION_HOME", &deep_home);
    let running = lab.start("T-1", "echo ready; sleep 600");

    lab.orion(&["stop", "T-1"])
        .prints("T-1 has stopped, and its work is kept.");

    running.wait().exits(143);
}

mod engines {
    use super::*;

    #[lab_test]
    fn a_client_steers_a_run_on_docker(lab: &mut Lab) {
        let _engine = lab.docker();
        a_client_reads_follows_grants_and_stops(lab, &["--host", "local", "--image", "lab-ready"]);
    }
}
