use std::sync::atomic::{AtomicUsize, Ordering};

use orion_lab::{Lab, Step, lab_test};

use super::their_things;

/// Any program in `bin` must run.
fn project(lab: &Lab) {
    lab.write("orion.json", r#"{"verify": "sh tests/all.sh"}"#);
    lab.write(
        "tests/all.sh",
        "for program in bin/*; do sh -e $program || exit; done\n",
    );
    lab.write("lib.sh", "greet() { echo hello; }\n");
    lab.write("bin/one", ". ./lib.sh; greet\n");
    lab.sh("git add -A; git commit -qm Project").ok();
}

const RENAME: &str = "sed -i s/greet/welcome/ lib.sh bin/*; sh tests/all.sh && git commit -qam Rename";
const ADD: &str = "echo '. ./lib.sh; greet' >bin/two; sh tests/all.sh && git add -A && git commit -qm Add";

#[lab_test]
fn two_tickets_that_fail_together_are_fixed_and_delivered(lab: &mut Lab) {
    project(lab);
    let model = lab.model(|step, body| match (step, body.contains("The merged tickets fail")) {
        (0, true) => Step::write("tests/all.sh", "true"),
        (1, true) => Step::bash("sed -i s/greet/welcome/ bin/two; git commit -qam Mend"),
        (0, false) => Step::bash(if body.contains("Ticket: rename") { RENAME } else { ADD }),
        _ => Step::say("Done."),
    });
    let runs = [("A", "Ticket: rename"), ("B", "Ticket: add")]
        .map(|(key, prompt)| lab.spawn(&["run", key, "--agent", "claude", prompt]));
    runs.into_iter()
        .for_each(|run| drop(run.wait().ok().says("1 new commit")));
    lab.sh("git commit -q --allow-empty -m Moved; echo mine >>README.md")
        .ok();
    let before = their_things(lab);

    lab.orion(&["integrate", "A", "B"])
        .ok()
        .says("claude makes attempt 1 of 3")
        .says("after 1 fix run");
    assert!(model.last_request().contains("greet: not found"));
    lab.orion(&["take", "--integrated"]).ok();
    lab.sh("git log --no-merges --format=%s orion/integration | sort; git diff --stat main orion/integration -- tests")
        .prints("Add\nMend\nMoved\nProject\nRename\nStart");
    assert_eq!(their_things(lab), before);
    lab.orion(&["sandbox", "prune"])
        .ok()
        .says("A            removed")
        .says("B            removed");
}

#[lab_test]
fn a_conflict_is_resolved_even_in_a_test(lab: &mut Lab) {
    project(lab);
    let _model = lab.model(|step, _| {
        if step == 0 {
            Step::write("tests/all.sh", "echo a b")
        } else {
            Step::say("Done.")
        }
    });
    for (key, word) in [("A", "a"), ("B", "b")] {
        lab.run(
            key,
            &format!("echo 'echo {word}' >tests/all.sh; git commit -qam {word}"),
        )
        .ok();
    }
    lab.orion(&["integrate", "A", "B"])
        .exits(1)
        .says("orion/B conflicts in tests/all.sh")
        .says("--agent");
    lab.orion(&["take", "--integrated"])
        .exits(125)
        .says("nothing has been integrated");
    lab.orion(&["integrate", "A", "B", "--agent", "pi"]).ok().says("a b\n");
}

#[lab_test]
fn only_the_commit_itself_counts_as_verified(lab: &mut Lab) {
    lab.write(
        "orion.json",
        r#"{"setup": "touch ready", "verify": "rm ready && cat log && test -e mended"}"#,
    );
    lab.run("A", "echo a >log; git add log; git commit -qm Log").ok();
    let elsewhere = "echo $RANDOM | tr 0-9 a-j >log; git commit -qam Other; git switch -qC side; echo mended >>$(git rev-parse --git-dir)/info/exclude; touch mended";
    let _model = lab.model(move |step, _| {
        if step == 0 {
            Step::bash(elsewhere)
        } else {
            Step::say("Done.")
        }
    });
    lab.orion(&["integrate", "A", "--agent", "codex"])
        .exits(1)
        .says("after 3 attempts");
}

#[lab_test]
fn a_conflict_without_markers_is_not_taken_for_resolved(lab: &mut Lab) {
    lab.write("orion.json", r#"{"verify": "true"}"#);
    ["A", "B"].into_iter().for_each(|key| {
        drop(
            lab.run(
                key,
                r"printf '\0%s' $ORION_KEY >image; git add image; git commit -qm Image",
            )
            .ok(),
        )
    });
    let _model = lab.model(|_, _| Step::say("Done."));
    lab.orion(&["integrate", "A", "B", "--agent", "codex"])
        .exits(1)
        .says("changed nothing there");
}

#[lab_test]
fn a_commit_that_the_user_dropped_does_not_come_back(lab: &mut Lab) {
    lab.write("orion.json", r#"{"verify": "true"}"#);
    lab.run("A", "git commit -q --allow-empty -m Work").ok();
    lab.sh("git commit -q --allow-empty -m Oops; orion integrate A; git reset -q --hard HEAD^; orion integrate A; orion take --integrated").ok().says("starts over");
    lab.sh("git log --format=%s orion/integration").prints("Work\nStart");
}

#[lab_test]
fn the_loop_knows_when_to_stop(lab: &mut Lab) {
    lab.run("A", "true").ok();
    ["integration", "integrating", "prune"]
        .into_iter()
        .for_each(|key| drop(lab.run(key, "true").exits(125).says("Use another key")));
    lab.write("Cargo.toml", "");
    lab.orion(&["integrate", "A"])
        .exits(125)
        .says(r#"{"verify": "cargo test"}"#);
    lab.write("orion.json", r#"{"verify": "cat log; false"}"#);
    let attempts = AtomicUsize::new(0);
    let _model = lab.model(move |step, _| match step {
        0 => Step::bash(
            [
                "true",
                "echo x >>other",
                "echo a >>log",
                "echo b >>log",
                "echo c >>log",
                "python3 -c 'open(\"test_x.py\", \"w\")'",
            ][attempts.fetch_add(1, Ordering::Relaxed)],
        ),
        _ => Step::say("Done."),
    });
    for reason in [
        "changed nothing",
        "in the same way",
        "after 3 attempts",
        "changed the test test_x.py",
    ] {
        lab.orion(&["integrate", "A", "--agent", "codex"]).exits(1).says(reason);
    }
}
