//! What the hooks and the model route add to an agent's work. Run it with `scripts/bench`.
//!
//! The hook is timed inside the sandbox by this program, standing in for the agent.

use std::{
    fs::File,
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

fn main() -> ExitCode {
    match std::env::var("ANTHROPIC_BASE_URL") {
        Ok(route) if std::env::var_os("ORION_KEY").is_some() => stand_in(&route),
        _ => bench::for_each_user(env!("CARGO_BIN_EXE_orion"), measure),
    }
}

fn measure(lab: &mut Lab) {
    let provider = lab.site_with("model.test", |_| {
        Reply::ok("data: {}\n\n").header("content-type", "text/event-stream")
    });
    lab.mount(
        &std::env::current_exe().expect("this program"),
        &lab.path("~/bin/claude"),
    );
    lab.add_to_path("~/bin");
    lab.set("ANTHROPIC_BASE_URL", "http://model.test");
    lab.set("ANTHROPIC_API_KEY", "made-up");
    lab.configure(json!({"limits": {"max_tool_calls": 100_000}, "breaker": {"identical_calls": 100_000}}));

    lab.orion(&["run", "T", "--agent", "claude", "Measure"]).ok();
    let routed: Vec<Duration> = serde_json::from_str(&lab.read(lab.worktree("T").join("first-bytes"))).expect("times");
    lab.sh("grep -h median ~/.orion/projects/*/.orion/logs/*.log")
        .text()
        .lines()
        .for_each(|line| println!("{line}"));
    bench::report([
        ("first byte, direct", first_bytes(&format!("{}:80", provider.address))),
        ("first byte, by the model route", routed),
    ]);
}

fn stand_in(route: &str) -> ExitCode {
    let call = json!({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "cargo test 2>&1 | tail -n 20 && git status"}});
    std::fs::write("call", call.to_string()).expect("a file");
    let spawn = |program: &str| {
        let mut command = Command::new(program);
        command.arg("__hook").stdin(File::open("call").expect("the call"));
        let began = Instant::now();
        assert!(command.status().expect("the program").success());
        began.elapsed()
    };
    let (plain, hook) = (0..ROUNDS)
        .map(|_| (spawn("/bin/true"), spawn("/run/orion/bin/orion")))
        .unzip();
    bench::report([("spawning true", plain), ("a hook call", hook)]);
    std::fs::write(
        "first-bytes",
        json!(first_bytes(route.trim_start_matches("http://"))).to_string(),
    )
    .expect("a file");
    println!("{}", json!({"type": "result", "subtype": "success", "is_error": false}));
    ExitCode::SUCCESS
}

/// The time from sending a request on an open connection to the first byte of the answer's body.
fn first_bytes(address: &str) -> Vec<Duration> {
    let message = json!({"role": "user", "content": [{"type": "text", "text": "a line of code\n".repeat(REQUEST_BYTES / 16 / 50)}]});
    let body = json!({"messages": vec![message; 50]}).to_string();
    let request = format!(
        "POST /v1/messages HTTP/1.1\r\nHost: model.test\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut server = BufReader::new(TcpStream::connect(address).expect("a connection"));
    server.get_ref().set_nodelay(true).expect("a socket");
    let mut round = || {
        let began = Instant::now();
        server.get_mut().write_all(request.as_bytes()).expect("a request");
        assert!(
            server
                .by_ref()
                .lines()
                .map_while(Result::ok)
                .any(|line| line.starts_with("data:"))
        );
        began.elapsed()
    };
    (0..ROUNDS).map(|_| round()).collect()
}
