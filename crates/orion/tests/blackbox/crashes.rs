//! `kill -9` of Orion at seeded random moments of each of its steps.

use std::time::{Duration, Instant};

use orion_lab::{Lab, Running, eventually, lab_test, rounds};

/// Commits a file, leaves another uncommitted, and then says so in a third.
fn work(round: usize) -> String {
    format!(
        "echo {round} >c{round}; git add c{round}; git commit -qm 'Round {round}'; echo loose-{round} >u{round}; touch done{round}; echo ready"
    )
}

/// Prepares a step, and returns it running.
fn begin(lab: &mut Lab, step: usize, round: usize) -> Running {
    let run = |lab: &Lab, script: &str| lab.spawn(&["run", "T", "--", "bash", "-ec", script]);
    match step {
        0 => {
            lab.sh(&format!("git clone -q . ../new-{round}")).ok();
            lab.checkout = lab.path(format!("~/new-{round}"));
            run(lab, &work(round))
        }
        1 => run(lab, &work(round)),
        2 => run(lab, &work(round)).once_it_says("ready\n"),
        3 => {
            lab.run("T", &work(round)).ok();
            lab.spawn(&["take", "T"])
        }
        _ => {
            lab.run("T", &work(round)).ok();
            lab.spawn(&["sandbox", "prune", "T", "--force"])
        }
    }
}

fn check(lab: &Lab, step: usize, round: usize) {
    eventually("no process is left", || {
        ["bwrap", "git ", "/orion "]
            .iter()
            .all(|name| lab.processes(name).is_empty())
    });
    let status = lab.orion(&["status", "--json"]).ok().json();
    assert!(
        status
            .as_array()
            .expect("a list")
            .iter()
            .all(|row| row["status"] == "done" || row["status"] == "interrupted"),
        "{status}"
    );
    if step == 4 {
        let again = lab.orion(&["sandbox", "prune", "T", "--force"]);
        assert!(
            again.status == 0 || again.stderr.contains("there is no ticket T"),
            "{again:?}"
        );
        let kept = "cd $(orion sandbox --path); git log --all --format=%s; for archive in ../.orion/recovery/*.tar.gz; do tar -xzOf $archive; done";
        lab.sh(kept)
            .ok()
            .says(&format!("Round {round}\n"))
            .says(&format!("loose-{round}\n"));
    }
    let got_there = lab
        .run(
            "T",
            &format!("test -e README.md; git fsck --no-dangling; ls done{round} || true"),
        )
        .text()
        .ends_with(&format!("done{round}"));
    if got_there || step == 2 || step == 3 {
        lab.in_worktree(
            "T",
            &format!("git show HEAD:c{round}; cat u{round}; git status --porcelain -uno"),
        )
        .prints(&format!("{round}\nloose-{round}"));
        lab.orion(&["take", "T"]).ok();
        lab.sh(&format!("git show orion/T:c{round}")).prints(&round.to_string());
    }
    lab.sh("git status --porcelain; git fsck --no-dangling; find .git ~/.orion/projects -name '*.lock'; git -C $(orion sandbox --path) fsck --no-dangling 2>/dev/null").prints("");
    lab.orion(&["log", "--verify"]).ok();
    assert_eq!(lab.events("T", "start").len(), lab.events("T", "end").len());
}

#[lab_test]
fn nothing_is_lost_to_kills_at_random_moments(lab: &mut Lab) {
    lab.sh("for n in $(seq 200); do echo $n >file-$n; done; git add -A; git commit -qm Files")
        .ok();
    let (mut random, mut takes, mut killed) = (fastrand::Rng::with_seed(8), [Duration::ZERO; 5], 0);
    let total = rounds(15, 200);
    for round in 0..total + 5 {
        let step = round % 5;
        let (running, began) = (begin(lab, step, round), Instant::now());
        // The first round of each step is left to end, and shows how long the step takes.
        if round < 5 {
            running.wait().ok();
            takes[step] = began.elapsed();
            continue;
        }
        std::thread::sleep(takes[step].mul_f64(random.f64()));
        killed += usize::from(running.kill().status == -9);
        println!("round {round}, step {step}");
        check(lab, step, round);
    }
    println!("{killed} of {total} were killed before they ended");
    assert!(killed > 0);
}
