use super::*;
use crate::record::Outcome;

struct Mission {
    dir: tempfile::TempDir,
    scheduler: Scheduler,
    now: Timestamp,
}

impl Mission {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut scheduler = Scheduler::open(&Store(dir.path().to_owned())).unwrap().unwrap();
        let charter = MissionSpec {
            name: "m".parse().unwrap(),
            goal: "The goal".to_owned(),
            expect_hosts: Vec::new(),
            expect: None,
        };
        scheduler.record(Entry::Created(charter)).unwrap();
        let limits = Limits {
            timeout: "7d".parse().unwrap(),
            max_tokens: 1000,
        };
        scheduler
            .record(Entry::Started {
                limits,
                model: "m".to_owned(),
            })
            .unwrap();
        Self {
            dir,
            scheduler,
            now: Timestamp::now(),
        }
    }

    fn after(&mut self, seconds: i64) -> Vec<Turn> {
        self.now += SignedDuration::from_secs(seconds);
        self.scheduler.advance(self.now).unwrap();
        self.scheduler.work().turns
    }

    fn end(&mut self, turn: &Turn, ending: Ending) {
        let ended = Ended {
            turn: turn.id,
            ending,
            progressed: false,
            delivered: turn.notes.iter().map(|note| note.id).collect(),
        };
        self.scheduler.end_turn(ended, None, self.now).unwrap();
    }

    fn fail(&mut self, times: usize, error: &str) {
        for _ in 0..times {
            let turn = self.after(1000).remove(0);
            self.end(&turn, Ending::Failed(error.to_owned()));
        }
    }

    fn reopened(self) -> Self {
        drop(self.scheduler);
        Self {
            scheduler: Scheduler::open(&Store(self.dir.path().to_owned())).unwrap().unwrap(),
            ..self
        }
    }
}

fn settled() -> Ending {
    Ending::Settled("done".to_owned())
}

#[test]
fn idle_turns_are_continued_ever_later_and_a_message_cuts_the_pause_short() {
    let mut mission = Mission::new();
    let mut turn = mission.after(0).remove(0);
    assert_eq!(turn.opening, "The goal");
    for pause in [2, 4, 8] {
        mission.end(&turn, settled());
        assert_eq!(mission.after(pause - 1), []);
        turn = mission.after(1).remove(0);
    }
    mission.end(&turn, settled());
    mission
        .scheduler
        .record(Entry::Message {
            text: "Hurry".to_owned(),
        })
        .unwrap();
    assert_eq!(
        mission.after(0)[0].notes[0].text,
        "[message 1 from the operator]\nHurry"
    );
}

#[test]
fn a_wake_is_recorded_once_and_fires_once_across_restarts() {
    let mut mission = Mission::new();
    let turn = mission.after(0).remove(0);
    let until = |now: Timestamp| Until {
        time: Some(now + SignedDuration::from_secs(60)),
        seconds: Some(60),
        ..Until::default()
    };
    assert_eq!(mission.scheduler.wait(MAIN, "a", until(mission.now)).unwrap(), "w1");
    mission = mission.reopened();
    assert_eq!(mission.after(5), std::slice::from_ref(&turn));
    assert_eq!(mission.scheduler.wait(MAIN, "b", until(mission.now)).unwrap(), "w1");
    mission.end(&turn, settled());
    assert_eq!(mission.after(54), []);
    let woken = mission.after(1).remove(0);
    mission = mission.reopened();
    assert_eq!((mission.after(100), woken.notes.len()), (vec![woken], 1));
    assert_eq!(mission.scheduler.wait(MAIN, "a", until(mission.now)).unwrap(), "w1");
    assert_eq!(mission.scheduler.state.wakes, []);
}

#[test]
fn delegates_are_bounded_and_their_results_wake_the_parent() {
    let mut mission = Mission::new();
    let main = mission.after(0).remove(0);
    let mut delegate = |parent: &str, prompt: &str| {
        mission.after(0);
        mission.scheduler.delegate(parent, prompt.to_owned())
    };
    assert_eq!(
        [delegate(MAIN, "a"), delegate(MAIN, "a"), delegate("d1", "b")].map(Result::unwrap),
        ["d1", "d1", "d2"]
    );
    assert!(delegate("d2", "c").unwrap_err().contains("deep"));
    assert!(
        delegate(MAIN, "d").is_ok()
            && delegate(MAIN, "e").is_ok()
            && delegate(MAIN, "f").unwrap_err().contains("at once")
    );
    mission.end(&main, settled());
    let turns = mission.after(0);
    assert_eq!(
        turns.iter().map(|turn| &*turn.task).collect::<Vec<_>>(),
        ["d1", "d2", "d3", "d4"]
    );
    mission.end(&turns[2], settled());
    assert_eq!(
        mission.after(0).last().unwrap().notes[0].text,
        "[delegate d3 has ended]\ndone"
    );
}

#[test]
fn outages_are_waited_out_and_a_bad_login_or_vain_recoveries_park() {
    let mut mission = Mission::new();
    mission.fail(20, "529 overloaded");
    mission.fail(20, "Connection error.");
    assert_eq!(
        (
            mission.scheduler.state.phase,
            mission.scheduler.state.tasks[MAIN].recoveries
        ),
        (Phase::Running, 0)
    );
    mission.fail(2, "400 bad image");
    let fresh = mission.after(0).remove(0);
    assert!(fresh.conversation == "main-2" && fresh.opening.starts_with("The goal\n\n[orion]"));
    mission.fail(4, "400 bad image");
    assert_eq!(
        (mission.scheduler.state.phase, mission.after(9999)),
        (Phase::Parked, vec![])
    );

    let mut mission = Mission::new();
    mission.fail(2, "401 invalid x-api-key");
    assert!(mission.scheduler.state.reason.unwrap().contains("refuses the login"));
}

#[test]
fn a_usage_limit_is_waited_out_until_it_lifts() {
    let (now, lifts) = (
        Timestamp::from_second(0).unwrap(),
        Timestamp::from_second(5000).unwrap(),
    );
    assert_eq!(
        trouble::classify("429 limit", Some(&Answer::Limited(lifts)), now),
        (Outcome::Outage, Some(lifts))
    );
    assert_eq!(
        trouble::classify("400 overflow", Some(&Answer::Limited(lifts)), now),
        (Outcome::Rejected, None)
    );
}

#[test]
fn a_limit_leaves_it_unfinished() {
    let mut mission = Mission::new();
    assert_eq!(mission.after(7 * 24 * 3600 - 5).len(), 1);
    assert_eq!(
        (mission.after(10), mission.scheduler.state.phase),
        (vec![], Phase::Unfinished)
    );
    assert!(mission.scheduler.at_work(MAIN).is_err());
}
