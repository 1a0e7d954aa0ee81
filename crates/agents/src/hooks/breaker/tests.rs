//! Each rule at its default threshold, beside a sequence of calls that it lets through.

use orion_journal::Stage;
use serde_json::json;

use crate::hooks::{
    Call,
    testing::{FakeSandbox, bash, call, edit, hooks},
};

struct Step {
    call: Call,
    fails: bool,
}

fn succeeding(call: Call) -> Step {
    Step { call, fails: false }
}

fn failing(call: Call) -> Step {
    Step { call, fails: true }
}

#[derive(Debug, PartialEq)]
enum Outcome {
    Finished,
    /// By this rule, at the call with this number. The first call is number 1.
    Stopped(&'static str, usize),
}

/// Makes the calls of `round` so many times, or until a rule stops them. `round` is given its index.
fn play<const N: usize>(rounds: usize, round: impl Fn(usize) -> [Step; N]) -> Outcome {
    let mut hooks = hooks(Stage::Implement);
    for (index, step) in (0..rounds).flat_map(round).enumerate() {
        if let Err(block) = hooks.before(&step.call, &FakeSandbox) {
            return Outcome::Stopped(block.rule, index + 1);
        }
        hooks.after(&step.call, step.fails);
        if let Some(block) = hooks.tripped() {
            return Outcome::Stopped(block.rule, index + 1);
        }
    }
    Outcome::Finished
}

#[test]
fn the_fourth_identical_call_trips() {
    let outcome = play(9, |_| [succeeding(bash("git status")), succeeding(bash("ls"))]);

    assert_eq!(outcome, Outcome::Stopped("breaker.identical-calls", 7));
}

#[test]
fn an_edit_restarts_the_count_of_identical_calls() {
    let outcome = play(9, |n| [succeeding(bash("git status")), succeeding(edit("a.rs", n))]);

    assert_eq!(outcome, Outcome::Finished);
}

#[test]
fn new_output_restarts_the_count_of_identical_calls() {
    let count_lines = |lines: usize| Call {
        output: Some(lines.to_string()),
        ..bash("wc -l log")
    };

    let outcome = play(9, |n| [succeeding(count_lines(n))]);

    assert_eq!(outcome, Outcome::Finished);
}

#[test]
fn waiting_for_a_job_is_not_counted() {
    let poll = bash("sleep 5; grep done log");
    let wait = call("TaskOutput", json!({}));

    let outcome = play(20, |_| [failing(poll.clone()), succeeding(wait.clone())]);

    assert_eq!(outcome, Outcome::Finished);
}

#[test]
fn the_third_failure_of_one_command_trips() {
    let outcome = play(9, |_| [failing(bash("cargo test")), succeeding(bash("cat a.rs"))]);

    assert_eq!(outcome, Outcome::Stopped("breaker.command-failures", 5));
}

#[test]
fn an_edit_restarts_the_count_of_a_commands_failures() {
    let outcome = play(9, |n| [failing(bash("cargo test")), succeeding(edit("a.rs", n))]);

    assert_eq!(outcome, Outcome::Finished);
}

#[test]
fn a_script_that_edits_restarts_the_count_of_a_commands_failures() {
    let sed = |n: usize| bash(&format!("sed -i s/a/{n}/ a.rs"));

    let outcome = play(9, |n| [failing(bash("cargo test")), succeeding(sed(n))]);

    assert_eq!(outcome, Outcome::Finished);
}

#[test]
fn the_eighth_failure_in_a_row_trips() {
    let outcome = play(9, |n| [failing(bash(&format!("try {n}")))]);

    assert_eq!(outcome, Outcome::Stopped("breaker.failures-in-a-row", 8));
}

#[test]
fn a_success_restarts_the_count_of_failures_in_a_row() {
    let attempt = |n: usize| Step {
        call: bash(&format!("try {n}")),
        fails: n % 8 != 7,
    };

    let outcome = play(20, |n| [attempt(n)]);

    assert_eq!(outcome, Outcome::Finished);
}

#[test]
fn more_than_400_calls_trip() {
    let outcome = play(401, |n| [succeeding(bash(&format!("echo {n}")))]);

    assert_eq!(outcome, Outcome::Stopped("breaker.tool-calls", 401));
}

#[test]
fn editing_more_than_60_files_trips() {
    let outcome = play(61, |n| {
        [succeeding(edit(&format!("{n}.rs"), 1)), succeeding(bash("make"))]
    });

    assert_eq!(outcome, Outcome::Stopped("breaker.files-touched", 121));
}

#[test]
fn one_file_may_be_edited_often_with_builds_between() {
    let outcome = play(61, |n| [succeeding(edit("a.rs", n)), succeeding(bash("npm run build"))]);

    assert_eq!(outcome, Outcome::Finished);
}

#[test]
fn more_than_25_edits_without_a_check_get_a_reminder() {
    let outcome = play(30, |n| [succeeding(edit("a.rs", n))]);

    assert_eq!(outcome, Outcome::Stopped("breaker.reminder", 26));
}

#[test]
fn the_reminder_refuses_one_edit_and_does_not_trip() {
    let mut hooks = hooks(Stage::Implement);

    let mut refused = Vec::new();
    for number in 1..=55 {
        if hooks.before(&edit("a.rs", number), &FakeSandbox).is_err() {
            refused.push(number);
        }
    }

    assert_eq!(refused, [26, 52]);
    assert_eq!(hooks.tripped(), None);
}
