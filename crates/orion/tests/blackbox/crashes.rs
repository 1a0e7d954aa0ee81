//! `kill -9` of Orion at seeded random moments of each of its steps.

use std::{
    thread,
    time::{Duration, Instant},
};

use indoc::formatdoc;
use orion_lab::{Lab, Running, eventually, lab_test, rounds};
use rustix::process::Signal;

const SEED: u64 = 8;
/// Enough files for git's work to take a while.
const FILE_COUNT: usize = 200;
/// Each attempt halves the delay, so the last comes within a five-hundredth of the step's time.
const MAX_ATTEMPTS: usize = 10;
const PRUNE: [&str; 4] = ["sandbox", "prune", "T", "--force"];

/// What Orion is doing when it is killed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Step {
    /// The first run in a checkout, which makes the workspace.
    FirstRun,
    LaterRun,
    /// The end of a run, from the moment when the command has done its work.
    HandBack,
    Take,
    Prune,
}

impl Step {
    /// In the order of a ticket's life, as each step works on what the one before has left.
    const ALL: [Self; 5] = [Self::FirstRun, Self::LaterRun, Self::HandBack, Self::Take, Self::Prune];

    /// Prepares the step, and returns it running.
    fn start(self, lab: &mut Lab, work: Work) -> Running {
        match self {
            Self::FirstRun => {
                let checkout = format!("~/new-{}", work.number);
                lab.sh(&format!("git clone -q . {checkout}")).ok();
                lab.checkout = lab.path(checkout);
                lab.spawn_run("T", &[], &work.script())
            }
            Self::LaterRun => lab.spawn_run("T", &[], &work.script()),
            Self::HandBack => lab.start("T", &work.script()),
            Self::Take => {
                lab.run("T", &work.script()).ok();
                lab.spawn(&["take", "T"])
            }
            Self::Prune => {
                lab.run("T", &work.script()).ok();
                lab.spawn(&PRUNE)
            }
        }
    }
}

/// What one run does. Its number is in the names and contents of its files.
#[derive(Clone, Copy)]
struct Work {
    number: usize,
}

impl Work {
    /// Commits a file, leaves another uncommitted, and then makes a third to show that it got that far.
    fn script(self) -> String {
        let number = self.number;
        formatdoc! {"
            echo {number} >committed-{number}
            git add committed-{number}
            git commit -qm 'Work {number}'
            echo loose-{number} >uncommitted-{number}
            touch finished-{number}
            echo ready
        "}
    }

    fn was_finished(self, lab: &Lab) -> bool {
        lab.worktree("T").join(format!("finished-{}", self.number)).exists()
    }
}

struct Killer<'a> {
    lab: &'a mut Lab,
    works_so_far: usize,
}

impl Killer<'_> {
    fn next_work(&mut self) -> Work {
        self.works_so_far += 1;
        Work {
            number: self.works_so_far,
        }
    }

    /// Lets the step end, and returns how long it took.
    fn measure(&mut self, step: Step) -> Duration {
        let work = self.next_work();
        let running = step.start(self.lab, work);
        let began = Instant::now();
        running.wait().ok();
        began.elapsed()
    }

    /// Kills Orion `delay` into the step. If it has ended by then, does the step again with half the delay.
    fn kill_during(&mut self, step: Step, mut delay: Duration) {
        for _ in 0..MAX_ATTEMPTS {
            let work = self.next_work();
            let running = step.start(self.lab, work);
            thread::sleep(delay);
            let ran = running.kill();
            println!(
                "work {}: {step:?} ended with status {} after {delay:?}",
                work.number, ran.status
            );

            assert_nothing_is_lost(self.lab, step, work);
            if ran.status == -Signal::KILL.as_raw() {
                return;
            }
            ran.ok();
            delay /= 2;
        }
        panic!("no kill landed in {step:?} in {MAX_ATTEMPTS} attempts");
    }
}

fn assert_nothing_is_lost(lab: &Lab, step: Step, work: Work) {
    no_process_is_left(lab);
    the_ticket_is_done_or_interrupted(lab, step);
    if step == Step::Prune {
        pruning_again_keeps_the_work(lab, work);
    }

    lab.run("T", "test -e README.md; git fsck --no-dangling").ok();
    // In the other steps the kill may have come before the work was done, or the ticket has been pruned.
    if matches!(step, Step::HandBack | Step::Take) || work.was_finished(lab) {
        the_work_is_there_and_can_be_taken(lab, work);
    }

    the_repositories_are_sound(lab);
    the_record_is_whole(lab);
}

fn no_process_is_left(lab: &Lab) {
    for program in ["/orion ", "bwrap", "git "] {
        eventually(&format!("no {program:?} is left"), || lab.processes(program).is_empty());
    }
}

fn the_ticket_is_done_or_interrupted(lab: &Lab, step: Step) {
    let listed = lab.orion(&["status", "--json"]).ok().json();
    let tickets = listed.as_array().unwrap();

    let may_be_absent = matches!(step, Step::FirstRun | Step::Prune);
    assert!(may_be_absent || !tickets.is_empty(), "the ticket is gone");
    for ticket in tickets {
        assert!(
            ticket["status"] == "done" || ticket["status"] == "interrupted",
            "{ticket}"
        );
    }
}

fn pruning_again_keeps_the_work(lab: &Lab, work: Work) {
    let again = lab.orion(&PRUNE);
    assert!(
        again.status == 0 || again.stderr.contains("there is no ticket T"),
        "{again}"
    );

    let show_what_is_kept = formatdoc! {"
        cd {project}
        git -C repo log --all --format=%s
        for archive in .orion/recovery/*.tar.gz; do tar -xzOf $archive; done
        ",
        project = lab.project().display(),
    };
    let number = work.number;
    lab.sh(&show_what_is_kept)
        .ok()
        .says(&format!("Work {number}\n"))
        .says(&format!("loose-{number}\n"));
}

fn the_work_is_there_and_can_be_taken(lab: &Lab, work: Work) {
    let number = work.number;
    let show_work = formatdoc! {"
        git show HEAD:committed-{number}
        cat uncommitted-{number}
        git status --porcelain --untracked-files=no
    "};
    lab.in_worktree("T", &show_work)
        .prints(&format!("{number}\nloose-{number}"));

    lab.orion(&["take", "T"]).ok();
    lab.sh(&format!("git show orion/T:committed-{number}"))
        .prints(&number.to_string());
}

fn the_repositories_are_sound(lab: &Lab) {
    lab.sh("git status --porcelain").prints("");
    lab.sh("git fsck --no-dangling").prints("");
    lab.sh(&format!("git -C {}/repo fsck --no-dangling", lab.project().display()))
        .prints("");
    lab.sh("find .git ~/.orion/projects -name '*.lock'").prints("");
}

fn the_record_is_whole(lab: &Lab) {
    lab.orion(&["log", "--verify"]).ok();

    let starts = lab.events("T", "start").len();
    assert!(starts > 0, "no run is recorded");
    assert_eq!(lab.events("T", "end").len(), starts, "each run has an end");
}

#[lab_test]
fn nothing_is_lost_to_kills_at_random_moments(lab: &mut Lab) {
    for number in 1..=FILE_COUNT {
        lab.write(format!("file-{number}"), format!("{number}\n"));
    }
    lab.commit_all("Files");
    let mut killer = Killer { lab, works_so_far: 0 };
    let durations = Step::ALL.map(|step| killer.measure(step));
    let mut random = fastrand::Rng::with_seed(SEED);

    let kills_per_step = rounds(3, 40);
    for _ in 0..kills_per_step {
        for (step, duration) in Step::ALL.into_iter().zip(durations) {
            killer.kill_during(step, duration.mul_f64(random.f64()));
        }
    }
}
