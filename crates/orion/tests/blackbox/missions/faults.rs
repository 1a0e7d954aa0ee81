//! `kill -9` of each part of a mission, at seeded random moments.

use std::{collections::BTreeSet, thread::sleep, time::Duration};

use fastrand::Rng;
use orion_lab::{Engine, Lab, Model, Reply, Site, Step, eventually, lab_test, rounds};
use serde_json::{Value, json};

use super::{
    forum::{ANSWER, Forum, GOAL, ask_and_wait},
    support::{is_idle, mission, records, wait_for_state, wait_for_the_operator, wait_until_it_awaits},
};
use crate::assertions::assert_lacks;

const TIME_LENGTH: usize = "2030-01-01T00:00:00Z".len();
/// Pi lives only for a turn, so a kill can miss it. The round is then repeated, up to this many times in all.
const ATTEMPTS: usize = 8;

#[derive(Clone, Copy, Debug)]
enum Victim {
    Pi,
    GatewayContainer,
    AgentContainer,
    Daemon,
    /// As in a power cut.
    DaemonAndContainers,
}

const VICTIMS: [Victim; 5] = [
    Victim::Pi,
    Victim::GatewayContainer,
    Victim::AgentContainer,
    Victim::Daemon,
    Victim::DaemonAndContainers,
];

/// For each message `PING TIME`, makes one request that names the time and then waits for that time.
fn script(_step: usize, conversation: &str) -> Step {
    for message in conversation.split("PING ").skip(1) {
        let time = &message[..TIME_LENGTH];
        let has_fetched = conversation.contains(&format!("log.test/{time} "));
        if !has_fetched {
            let url = format!("https://log.test/{time}");
            return Step::Tool("fetch", json!({"url": url, "body": "noted"}));
        }
        let has_waited = conversation.contains(&format!("for {time}"));
        let was_too_late = conversation.contains(&format!("{time} has passed"));
        if !has_waited && !was_too_late {
            return Step::Tool("wait", json!({"until": time}));
        }
    }
    if conversation.contains("Now ask.") {
        ask_and_wait(conversation)
    } else {
        wait_for_the_operator()
    }
}

#[lab_test]
fn nothing_is_lost_to_kills_at_random_moments(lab: &mut Lab) {
    let engine = lab.docker();
    let forum = Forum::open(lab);
    // It answers slowly, so that some kills fall in the middle of a request.
    let log_site = lab.site_with("log.test", |_| {
        sleep(Duration::from_millis(300));
        Reply::ok("logged")
    });
    let model = lab.mission_model(script);
    mission(lab, &["start", "hall", GOAL]).ok();

    let mut random = Rng::with_seed(7);
    let mut pings = Vec::new();
    for victim in VICTIMS.into_iter().cycle().take(rounds(5, 30)) {
        pings.extend(ping_until_a_kill_lands(lab, &engine, &model, victim, &mut random));
    }
    complete_the_mission(lab, &forum);

    let conversation = model.last_request();
    the_conversation_never_began_again(lab, &conversation);
    each_message_arrived_once(&conversation, &pings);
    each_request_has_a_receipt_and_an_outcome(lab, &log_site, &pings);
    each_recorded_wake_arrived_once(lab, &conversation, &pings);
    no_wake_was_recorded_or_fired_twice(lab);
    mission(lab, &["evidence", "hall", "--verify"]).ok();
}

/// Returns the times that the pings named.
fn ping_until_a_kill_lands(lab: &Lab, engine: &Engine, model: &Model, victim: Victim, random: &mut Rng) -> Vec<String> {
    let mut pings = Vec::new();
    for _ in 0..ATTEMPTS {
        pings.push(send_a_ping(lab));
        wait_for_a_random_moment(model, random);
        let has_landed = kill(engine, victim);
        lab.mission_once("hall", |status| status["running"] == true);
        // This also makes the next ping name another second.
        sleep(Duration::from_secs(1));
        if has_landed {
            return pings;
        }
    }
    panic!("no kill of {victim:?} landed in {ATTEMPTS} attempts");
}

fn send_a_ping(lab: &Lab) -> String {
    let time = format!("{:.0}", jiff::Timestamp::now() + Duration::from_secs(8));
    eventually("the message is stored", || {
        mission(lab, &["send", "hall", &format!("PING {time}")]).status == 0
    });
    time
}

fn wait_for_a_random_moment(model: &Model, random: &mut Rng) {
    // Pi needs a moment to start, so three kills in four are timed from its first request.
    let requests_before = model.site.requests().len();
    if random.u8(..4) > 0 {
        eventually("the model is asked", || model.site.requests().len() > requests_before);
    }
    sleep(Duration::from_millis(random.u64(..600)));
}

/// Returns whether the victim was there to be killed.
fn kill(engine: &Engine, victim: Victim) -> bool {
    let pid = match victim {
        Victim::Pi => pid_of_pi(engine),
        Victim::GatewayContainer => pid_of_container(engine, "orion-mission-hall-gateway"),
        Victim::AgentContainer => pid_of_container(engine, "orion-mission-hall-agent"),
        Victim::Daemon | Victim::DaemonAndContainers => {
            let is_power_cut = matches!(victim, Victim::DaemonAndContainers);
            engine.kill(is_power_cut);
            engine.start();
            return true;
        }
    };
    pid.is_some_and(|pid| engine.sh(&format!("kill -9 {pid}")).status == 0)
}

fn pid_of_pi(engine: &Engine) -> Option<u32> {
    // The table is empty while the container restarts.
    let table = engine.sh("docker top orion-mission-hall-agent -o pid,comm").stdout;
    for row in table.lines() {
        let (pid, program) = row.trim().split_once(' ').unwrap();
        let program = program.trim();
        if program.starts_with("pi") || program.starts_with("node") {
            return Some(pid.parse().unwrap());
        }
    }
    None
}

fn pid_of_container(engine: &Engine, name: &str) -> Option<u32> {
    let pid = engine.sh(&format!("docker inspect -f '{{{{.State.Pid}}}}' {name}"));
    match pid.text().parse().unwrap() {
        0 => None,
        pid => Some(pid),
    }
}

fn complete_the_mission(lab: &Lab, forum: &Forum) {
    lab.mission_once("hall", |status| {
        let awaits_at_most_one_thing = status["waiting_for"][1].is_null();
        is_idle(status) && status["unread_messages"] == 0 && awaits_at_most_one_thing
    });
    mission(lab, &["send", "hall", "Now ask."]).ok();
    wait_until_it_awaits(lab, "hall", "to change");
    forum.post(ANSWER);
    wait_for_state(lab, "hall", "completed");
}

/// The text at a JSON pointer in each record of one kind that has it. At least one must have it.
#[track_caller]
fn recorded(lab: &Lab, kind: &str, pointer: &str) -> Vec<String> {
    let mut values = Vec::new();
    for record in records(lab, "hall", kind) {
        if let Some(Value::String(value)) = record.pointer(pointer) {
            values.push(value.clone());
        }
    }
    assert!(!values.is_empty(), "no record of the kind {kind} has {pointer}");
    values
}

fn the_conversation_never_began_again(lab: &Lab, conversation: &str) {
    assert_eq!(conversation.matches(GOAL).count(), 1);
    assert_eq!(records(lab, "hall", "recovered").len(), 0);
}

fn each_message_arrived_once(conversation: &str, pings: &[String]) {
    for time in pings {
        let arrivals = conversation.matches(&format!("PING {time}")).count();
        assert_eq!(arrivals, 1, "the message for {time}");
    }
}

fn each_request_has_a_receipt_and_an_outcome(lab: &Lab, log_site: &Site, pings: &[String]) {
    let urls = recorded(lab, "request", "/url");
    let arrived = log_site.requests();
    for time in pings {
        let receipts = urls.iter().filter(|url| url.ends_with(time)).count();
        let arrivals = arrived.iter().filter(|request| request.path.ends_with(time)).count();
        assert!(receipts >= 1, "no receipt for {time}");
        assert!(receipts >= arrivals, "a request for {time} has no receipt");
    }

    let count = |kind| records(lab, "hall", kind).len();
    assert_eq!(count("request"), count("response") + count("no_response"));
}

fn each_recorded_wake_arrived_once(lab: &Lab, conversation: &str, pings: &[String]) {
    let recorded_times = recorded(lab, "wake", "/until/time");
    for time in pings {
        let arrivals = conversation.matches(&format!("The wait was for {time}")).count();
        if recorded_times.contains(time) {
            assert_eq!(arrivals, 1, "the wake for {time}");
        } else {
            assert_eq!(arrivals, 0, "a wake for {time} came without a record");
            // The agent must not be told of a wait that was not recorded.
            assert_lacks(conversation, &format!("waiting for {time}"));
        }
    }
}

fn no_wake_was_recorded_or_fired_twice(lab: &Lab) {
    for (kind, pointer) in [("wake", "/id"), ("wake", "/until/time"), ("woke", "/id")] {
        let values = recorded(lab, kind, pointer);
        let distinct: BTreeSet<&String> = values.iter().collect();
        assert_eq!(values.len(), distinct.len(), "{kind} {pointer}: {values:?}");
    }
}
