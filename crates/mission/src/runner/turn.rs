//! One turn: a Pi process in RPC mode, from a prompt until it has settled.

use std::{
    io::{self, BufRead, Read},
    os::unix::process::CommandExt,
    process::{ChildStdin, Command, Stdio},
    sync::mpsc::{self, Receiver, SyncSender},
    thread,
    time::{Duration, Instant},
};

use orion_cell::wire;
use orion_engine::{CONFIG, WORKSPACE};
use orion_journal::Usage;
use orion_policy::text::{one_line, shorten};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use super::{EXTENSION_FILE, MODEL_FILE, ask, conversation};
use crate::{
    protocol::{Ask, Ended, Ending, Turn},
    record::Claimed,
    scheduler::{MAX_CLAIM, MAX_TEXT},
    state::Note,
};

/// A command that never returns would otherwise hold the mission until its time is up.
const SILENCE: Duration = Duration::from_secs(3600);
/// For Pi to save its conversation and exit.
const GRACE: Duration = Duration::from_secs(3);
/// A longer line carries an image or a whole conversation, which are not needed here.
const MAX_LINE: u64 = 8 << 20;

pub enum Event {
    Notes(Vec<Note>),
    Stop,
    Pi(Value),
    Stderr(String),
    Exited,
}

pub fn start(turn: Turn) -> (SyncSender<Event>, thread::JoinHandle<()>) {
    let (sender, events) = mpsc::sync_channel(16);
    let from_pi = sender.clone();
    let thread = thread::spawn(move || {
        let mut session = Session {
            turn,
            sent: Vec::new(),
            progressed: false,
            last: None,
            complaint: String::new(),
        };
        let ending = session
            .run(events, from_pi)
            .unwrap_or_else(|error| Ending::Crashed(format!("cannot run pi: {error}")));
        let delivered = session.notes(true).iter().map(|note| note.id).collect();
        ask::<Value>(&Ask::Ended(Ended {
            turn: session.turn.id,
            ending,
            progressed: session.progressed,
            delivered,
        }));
    });
    (sender, thread)
}

struct Session {
    turn: Turn,
    /// The notes that this process has been given, or had been before it started.
    sent: Vec<u64>,
    progressed: bool,
    /// How the turn stands by the model's last message.
    last: Option<Ending>,
    complaint: String,
}

fn forward(
    from: impl Read + Send + 'static,
    to: SyncSender<Event>,
    event: fn(&[u8]) -> Option<Event>,
    last: Option<Event>,
) {
    thread::spawn(move || {
        let (mut from, mut line) = (io::BufReader::new(from), Vec::new());
        while (&mut from)
            .take(MAX_LINE)
            .read_until(b'\n', &mut line)
            .is_ok_and(|length| length > 0)
        {
            let _ = event(&std::mem::take(&mut line)).map(|event| to.send(event));
        }
        let _ = last.map(|event| to.send(event));
    });
}

fn prompt(pi: &mut ChildStdin, text: &str) -> io::Result<()> {
    wire::write(
        pi,
        &json!({"type": "prompt", "message": text, "streamingBehavior": "steer"}),
    )
}

impl Session {
    /// Those that the conversation holds, or those that it lacks.
    fn notes(&self, held: bool) -> Vec<Note> {
        let texts: Vec<&str> = self.turn.notes.iter().map(|note| note.text.as_str()).collect();
        let had = conversation::has_had(&self.turn.conversation, &texts);
        self.turn
            .notes
            .iter()
            .zip(had)
            .filter(|(_, had)| *had == held)
            .map(|(note, _)| note.clone())
            .collect()
    }

    /// The notes that are news to this process, as one prompt.
    fn news(&mut self) -> Option<String> {
        let fresh: Vec<&Note> = self
            .turn
            .notes
            .iter()
            .filter(|note| !self.sent.contains(&note.id))
            .collect();
        self.sent.extend(fresh.iter().map(|note| note.id));
        (!fresh.is_empty()).then(|| {
            fresh
                .iter()
                .map(|note| note.text.as_str())
                .collect::<Vec<_>>()
                .join("\n\n")
        })
    }

    fn run(&mut self, events: Receiver<Event>, sender: SyncSender<Event>) -> io::Result<Ending> {
        conversation::configure_pi()?;
        self.sent = self.notes(true).iter().map(|note| note.id).collect();
        let first = match conversation::has_had(&self.turn.conversation, &[&self.turn.opening])[..] {
            [true] => match (conversation::was_cut_short(&self.turn.conversation), self.news()) {
                (true, news) => [self.turn.resumed.clone()]
                    .into_iter()
                    .chain(news)
                    .collect::<Vec<_>>()
                    .join("\n\n"),
                (false, news) => news
                    .or(self.turn.idle.clone())
                    .unwrap_or_else(|| self.turn.resumed.clone()),
            },
            _ => self.turn.opening.clone(),
        };
        // It is never waited for here: the container's first process reaps all of its children.
        let mut pi = Command::new("pi")
            .args([
                "--mode",
                "rpc",
                "--no-approve",
                "--no-mcp",
                "--no-extensions",
                "--no-prompt-templates",
            ])
            .args(["--extension", &format!("{CONFIG}/{EXTENSION_FILE}")])
            .args(["--model", &fs_err::read_to_string(format!("{CONFIG}/{MODEL_FILE}"))?])
            .args(["--session-id", &self.turn.conversation, "--session-dir"])
            .arg(conversation::directory())
            .envs([
                ("PI_CODING_AGENT_DIR", conversation::PI_DIR),
                ("PI_OFFLINE", "1"),
                ("ORION_TASK", &self.turn.task),
            ])
            .current_dir(WORKSPACE)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let ((mut stdin, stdout), stderr) = pi
            .stdin
            .take()
            .zip(pi.stdout.take())
            .zip(pi.stderr.take())
            .ok_or(io::ErrorKind::BrokenPipe)?;
        forward(
            stderr,
            sender.clone(),
            |line| Some(Event::Stderr(one_line(&String::from_utf8_lossy(line), 200))),
            None,
        );
        forward(
            stdout,
            sender,
            |line| serde_json::from_slice(line).ok().map(Event::Pi),
            Some(Event::Exited),
        );

        // If Pi has died already, its stream says why.
        let _ = prompt(&mut stdin, &first);
        let (ending, mut has_exited) = self.attend(&events, &mut stdin);
        drop(stdin);
        let deadline = Instant::now() + GRACE;
        while !has_exited && let Ok(event) = events.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            has_exited = matches!(event, Event::Exited);
        }
        if !has_exited {
            let _ = kill_process_group(Pid::from_child(&pi), Signal::KILL);
        }
        Ok(ending)
    }

    /// Also returns whether Pi has exited.
    fn attend(&mut self, events: &Receiver<Event>, pi: &mut ChildStdin) -> (Ending, bool) {
        let mut has_begun = false;
        loop {
            match events.recv_timeout(SILENCE) {
                Err(_) => return (Ending::Crashed("Pi was silent for an hour".to_owned()), false),
                Ok(Event::Stop) => return (Ending::Crashed("it was stopped".to_owned()), false),
                Ok(Event::Exited) => {
                    return (
                        Ending::Crashed(format!("Pi ended before its turn did. {}", self.complaint)),
                        true,
                    );
                }
                Ok(Event::Stderr(line)) if self.complaint.len() < 400 && !line.to_lowercase().contains("warning") => {
                    self.complaint += &(line + " ")
                }
                Ok(Event::Stderr(_)) => {}
                Ok(Event::Notes(notes)) => self.turn.notes = notes,
                Ok(Event::Pi(event)) => {
                    has_begun |= event["type"] == "agent_start";
                    if let Some(ending) = self.hear(&event) {
                        return (ending, false);
                    }
                }
            }
            // Pi takes it in after the tool calls that are under way.
            if let Some(news) = has_begun.then(|| self.news()).flatten() {
                let _ = prompt(pi, &news);
            }
        }
    }

    fn claim(&self, what: Claimed, text: &str) {
        if !text.trim().is_empty() {
            ask::<Value>(&Ask::Claim {
                task: self.turn.task.clone(),
                what,
                text: shorten(text, MAX_CLAIM),
            });
        }
    }

    fn hear(&mut self, event: &Value) -> Option<Ending> {
        let (message, text) = (&event["message"], |value: &Value| {
            shorten(value.as_str().unwrap_or_default(), MAX_CLAIM)
        });
        match event["type"].as_str()? {
            "response" if event["success"] == false && self.last.is_none() => {
                return Some(Ending::Crashed(text(&event["error"])));
            }
            "agent_settled" => {
                return Some(
                    self.last
                        .take()
                        .unwrap_or(Ending::Crashed("the model gave no answer".to_owned())),
                );
            }
            "message_end" if message["role"] == "assistant" => {
                let (said, count) = (conversation::text_of(&message["content"]), |name: &str| {
                    message["usage"][name].as_u64().unwrap_or(0)
                });
                self.claim(Claimed::Said, &said);
                let usage = Usage {
                    input: count("input"),
                    output: count("output"),
                    cache_write: count("cacheWrite"),
                    cache_read: count("cacheRead"),
                };
                ask::<Value>(&Ask::Spent(usage));
                let failed = matches!(message["stopReason"].as_str(), Some("error" | "aborted"));
                self.progressed |= !failed;
                self.last = Some(if failed {
                    Ending::Failed(text(&message["errorMessage"]))
                } else {
                    Ending::Settled(shorten(&said, MAX_TEXT))
                });
            }
            "tool_execution_start" => {
                let arguments = event["args"]["command"]
                    .as_str()
                    .map_or_else(|| event["args"].to_string(), str::to_owned);
                self.claim(Claimed::Call, &format!("{} {arguments}", text(&event["toolName"])));
            }
            "tool_execution_end" => self.claim(Claimed::Output, &conversation::text_of(&event["result"]["content"])),
            _ => {}
        }
        None
    }
}
