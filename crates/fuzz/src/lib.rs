//! Feeds bytes to each parser, and panics if one panics or breaks its promise. The test replays `seeds/`.

use std::path::{Path, PathBuf};

use orion_agents::{
    Agent, StreamReader,
    hooks::{Call, Hooks, SandboxView, Setting},
};
use orion_gateway::{
    git_route::check_push,
    server_name::{self, Opening},
};
use orion_journal::{Files, Stage, Tally};
use orion_policy::{Endpoint, Host, HostPattern, Policy};

pub type Parser = fn(&[u8]);

pub const PARSERS: [(&str, Parser); 7] = [
    ("host", host),
    ("server-name", tls_greeting),
    ("push", push),
    ("stream", stream),
    ("hook", hook),
    ("command", command),
    ("journal", journal),
];

/// What was judged is what is printed and dialled, so each form reads back as itself.
fn host(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(host) = text.parse::<Host>() {
        assert_eq!(host.to_string().parse().ok(), Some(host));
    }
    if let Ok(pattern) = text.parse::<HostPattern>() {
        assert_eq!(pattern.to_string().parse().ok(), Some(pattern));
    }
    if let Ok(to) = Endpoint::parse(&text, 443) {
        assert!(HostPattern::covering(&to).allows(&to.host, to.port));
        assert_eq!(Endpoint::parse(&to.to_string(), 1).ok(), Some(to));
    }
}

/// A greeting is not taken for another protocol because it arrives in pieces.
fn tls_greeting(input: &[u8]) {
    if matches!(server_name::read(input), Opening::Hello(_)) {
        assert_ne!(server_name::read(&input[..input.len() / 2]), Opening::NotTls);
    }
}

/// A push that passes for two branches changes neither.
fn push(input: &[u8]) {
    if ["refs/heads/orion/T", "refs/heads/main"]
        .iter()
        .all(|branch| check_push(input, branch).is_ok())
    {
        assert!(input.starts_with(b"0000") || input[4..].starts_with(b"shallow "));
    }
}

fn stream(input: &[u8]) {
    for agent in Agent::all() {
        let mut listener = StreamReader::new(agent.read_event);
        let in_pieces: Vec<_> = input.chunks(7).flat_map(|piece| listener.read(piece)).collect();
        assert_eq!(in_pieces, StreamReader::new(agent.read_event).read(input));
    }
}

struct Blind;

impl SandboxView for Blind {
    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        path.ends_with("link").then(|| "../link/.env".into())
    }

    fn current_branch(&self) -> Option<String> {
        None
    }

    fn take_approval(&self, _: &str) -> bool {
        false
    }
}

fn judge(call: &Call) {
    thread_local! {
        static HOOKS: std::cell::RefCell<Hooks> = {
            let setting = Setting {
                policy: &Policy::default(),
                worktree: "/work".into(), home: "/home".into(),
                stage: Stage::Fix,
                default_branches: vec!["main".to_owned()],
                conflicted: Vec::new(),
                with_breaker: false,
            };
            Hooks::new(setting).expect("the default rules").into()
        };
    }
    HOOKS.with_borrow_mut(|hooks| {
        let refused = hooks.before(call, &Blind).is_err();
        hooks.after(call, refused);
    });
    call.subject();
}

fn hook(input: &[u8]) {
    Call::parse(input).iter().for_each(|(_, call)| judge(call));
}

fn command(input: &[u8]) {
    judge(&Call::of_command(&String::from_utf8_lossy(input)));
}

fn journal(input: &[u8]) {
    let dir = tempfile::tempdir().expect("a scratch directory");
    let files = Files::new(dir.path());
    let written = std::fs::create_dir(files.logs()).and_then(|()| {
        [files.shared(), files.events("r")]
            .iter()
            .try_for_each(|path| std::fs::write(path, input))
    });
    written.expect("scratch files");
    // A run's id is a file name, and can be too long for one.
    drop((
        orion_journal::runs(&files),
        orion_journal::verify(&files, |_| true),
        Tally::of_run(&files, "r"),
    ));
}

#[test]
fn each_seed_and_each_input_that_once_failed_passes() {
    for (name, parser) in PARSERS {
        let seeds = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name)).unwrap();
        assert!(
            seeds
                .map(|seed| parser(&std::fs::read(seed.unwrap().path()).unwrap()))
                .count()
                > 0,
            "{name}"
        );
    }
}
