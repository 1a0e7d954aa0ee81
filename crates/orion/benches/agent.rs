//! What the hooks and the model route add to an agent's work. Run it with `scripts/bench`.
//!
//! The hook is timed inside the sandbox by this program, standing in for the agent.

use std::{
    env,
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Command, ExitCode},
    time::{Duration, Instant},
};

use orion_lab::{Lab, Reply, bench};
use serde_json::json;

const ROUNDS: usize = 500;
/// About the size of Claude Code's first request.
const REQUEST_BYTES: usize = 100_000;
const MESSAGES_IN_A_REQUEST: usize = 50;

/// The files that the stand-in writes in the worktree.
const CALL_FILE: &str = "call";
const TIMES_FILE: &str = "first-bytes";

fn main() -> ExitCode {
    let is_in_a_sandbox = env::var_os("ORION_KEY").is_some();
    match env::var("ANTHROPIC_BASE_URL") {
        Ok(route) if is_in_a_sandbox => stand_in_for_claude(&route),
        _ => bench::for_each_user(env!("CARGO_BIN_EXE_orion"), measure),
    }
}

fn measure(lab: &mut Lab) {
    let provider = lab.site_with("model.test", |_| {
        Reply::ok("data: {}\n\n").header("content-type", "text/event-stream")
    });
    let this_program = env::current_exe().expect("this program");
    lab.mount(&this_program, &lab.path("~/bin/claude"));
    lab.add_to_path("~/bin");
    lab.set("ANTHROPIC_BASE_URL", "http://model.test");
    lab.set("ANTHROPIC_API_KEY", "made-up");
    lab.configure(json!({"limits": {"max_tool_calls": 100_000}, "breaker": {"identical_calls": 100_000}}));

    lab.orion(&["run", "T", "--agent", "claude", "Measure"]).ok();

    // What the stand-in printed about the hook is in the run's log.
    let hook_report = lab.sh("grep -h median ~/.orion/projects/*/.orion/logs/*.log").text();
    println!("{hook_report}");

    let routed = lab.read(lab.worktree("T").join(TIMES_FILE));
    let routed: Vec<Duration> = serde_json::from_str(&routed).expect("times");
    let direct = times_to_the_first_byte(&format!("{}:80", provider.address));
    bench::report([
        ("first byte, direct", direct),
        ("first byte, by the model route", routed),
    ]);
}

fn stand_in_for_claude(route: &str) -> ExitCode {
    measure_the_hook();

    let times = times_to_the_first_byte(route.trim_start_matches("http://"));
    fs::write(TIMES_FILE, json!(times).to_string()).expect("a file");

    println!("{}", json!({"type": "result", "subtype": "success", "is_error": false}));
    ExitCode::SUCCESS
}

fn measure_the_hook() {
    let call = json!({
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": "cargo test 2>&1 | tail -n 20 && git status"},
    });
    fs::write(CALL_FILE, call.to_string()).expect("a file");

    let mut plain = Vec::new();
    let mut hook = Vec::new();
    for _ in 0..ROUNDS {
        plain.push(time_as_a_hook("/bin/true"));
        hook.push(time_as_a_hook("/run/orion/bin/orion"));
    }
    bench::report([("spawning true", plain), ("a hook call", hook)]);
}

fn time_as_a_hook(program: &str) -> Duration {
    let mut command = Command::new(program);
    command.arg("__hook").stdin(File::open(CALL_FILE).expect("the call"));

    let began = Instant::now();
    let status = command.status().expect("the program");
    let took = began.elapsed();

    assert!(status.success(), "{program}: {status}");
    took
}

/// The times from sending a request on an open connection to the first byte of the answer's body.
fn times_to_the_first_byte(address: &str) -> Vec<Duration> {
    let request = inference_request();
    let stream = TcpStream::connect(address).expect("a connection");
    stream.set_nodelay(true).expect("a socket");
    let mut server = BufReader::new(stream);

    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let began = Instant::now();
        server.get_mut().write_all(request.as_bytes()).expect("a request");
        let mut lines = server.by_ref().lines().map_while(Result::ok);
        let was_answered = lines.any(|line| line.starts_with("data:"));
        times.push(began.elapsed());

        assert!(was_answered, "{address} closed the connection");
    }
    times
}

fn inference_request() -> String {
    const LINE: &str = "a line of code\n";
    // JSON writes the line break as two characters.
    const LINE_BYTES: usize = LINE.len() + 1;

    let text = LINE.repeat(REQUEST_BYTES / LINE_BYTES / MESSAGES_IN_A_REQUEST);
    let message = json!({"role": "user", "content": [{"type": "text", "text": text}]});
    let body = json!({"messages": vec![message; MESSAGES_IN_A_REQUEST]}).to_string();
    let length = body.len();
    format!("POST /v1/messages HTTP/1.1\r\nHost: model.test\r\nContent-Length: {length}\r\n\r\n{body}")
}
