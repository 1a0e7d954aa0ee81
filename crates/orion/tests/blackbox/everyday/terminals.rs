//! Terminals and pipes.
//!
//! A typed line is on the screen too. So the commands here print the result of a sum, such as `first-$((1+1))`, and
//! the tests wait for `first-2`.

use indoc::indoc;
use orion_lab::{Lab, Ran, Terminal, eventually, lab_test};

fn open_shell_in_ticket(lab: &Lab) -> Terminal<'_> {
    lab.run("T-1", "true").ok();
    let terminal = lab.terminal();
    terminal.enter("orion sandbox T-1 --shell").shows("[orion T-1]");
    terminal
}

#[lab_test(also_as_root)]
fn a_shell_has_its_own_terminal_with_colours_and_follows_resizing(lab: &mut Lab) {
    let terminal = open_shell_in_ticket(lab);

    terminal.enter("tty").shows("/dev/pts/0");
    terminal.enter("echo $(tput colors) colours").shows("256 colours");
    terminal.enter("stty size").shows("50 120");

    terminal.tmux(&["resize-window", "-x", "100", "-y", "40"]);

    terminal
        .enter("until stty size | grep '^40'; do sleep 0.1; done")
        .shows("40 100");
}

#[lab_test(also_as_root)]
fn a_shell_has_job_control_and_ctrl_c(lab: &mut Lab) {
    let terminal = open_shell_in_ticket(lab);

    terminal
        .enter("sh -c 'echo first-$((1+1)); exec sleep 300'")
        .shows("first-2");
    terminal.press("C-z").shows("Stopped");
    terminal.enter("bg; jobs").shows("Running");

    terminal
        .enter("kill %1; sh -c 'echo second-$((1+1)); exec sleep 300'")
        .shows("second-2");
    terminal.press("C-c");
    terminal.enter("echo status-$?").shows("status-130");

    terminal.enter("exit 3").shows("failed with status 3");
}

#[lab_test]
fn orion_itself_can_be_suspended_and_resumed_like_any_job(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    let terminal = lab.terminal();
    let run = "orion run T-1 -- sh -c 'echo asks-$((1+1)); read x; echo got-$x; sleep 2; echo end-$((1+1))'";
    terminal.enter(run).shows("asks-2");

    terminal.press("C-z").shows("Stopped");
    // `fg` prints the job's command. Clearing the screen keeps the first "Stopped" from passing for the second.
    terminal.enter("clear; fg").shows("read x");
    terminal.enter("answer").shows("got-answer");

    terminal.press("C-z").shows("Stopped");
    terminal.enter("bg").shows("end-2").shows("finished");
}

#[lab_test]
fn ctrl_c_ends_a_shell_loop_around_orion(lab: &mut Lab) {
    let terminal = lab.terminal();
    let two_runs = r#"for i in 1 2; do orion run T-1 -- sh -c "echo round-$i; exec sleep 300"; done"#;
    terminal.enter(two_runs).shows("round-1");

    terminal.press("C-c").shows("was interrupted");

    terminal.enter("echo back-$((1+1))").shows("back-2");
    assert!(!terminal.screen().contains("round-2"), "the loop went on");
}

#[lab_test]
fn the_terminal_is_restored_after_any_exit(lab: &mut Lab) {
    let script = indoc! {r#"
        before=$(stty -g)
        report() {
            status=$?
            if [ "$(stty -g)" = "$before" ]; then echo "restored after $status"; fi
        }
        orion run T-1 -- sh -c 'stty raw -echo; kill -9 $$'
        report
        orion run T-1 --timeout 1s -- sh -c 'stty raw; sleep 9'
        report
        orion run T-1 -- no-such-program
        report
    "#};
    lab.script("~/three-exits", script);
    let terminal = lab.terminal();

    terminal.enter("~/three-exits");

    terminal
        .shows("restored after 137")
        .shows("restored after 124")
        .shows("restored after 127");
}

#[lab_test]
fn closing_the_terminal_hangs_up_the_command_and_ends_the_run(lab: &mut Lab) {
    let terminal = lab.terminal();
    let run = r#"orion run T-1 -- sh -c 'trap "touch hung-up; exit" HUP; echo up-$((1+1)); sleep 300 & wait'"#;
    terminal.enter(run).shows("up-2");

    terminal.tmux(&["kill-server"]);

    let mark = lab.worktree("T-1").join("hung-up");
    eventually("the command gets the signal", || mark.exists());
    eventually("the run ends", || lab.events("T-1", "end").len() == 1);
}

#[lab_test(also_as_root)]
fn bytes_pass_unchanged_through_pipes_and_files(lab: &mut Lab) {
    lab.sh("head -c 5M /dev/urandom >~/bytes").ok();

    lab.sh("set -o pipefail; cat ~/bytes | orion run T-1 -- cat | cat >~/through-pipes")
        .ok();
    lab.sh("orion run T-1 -- cat <~/bytes >~/through-files").ok();

    lab.sh("cmp ~/bytes ~/through-pipes").ok();
    lab.sh("cmp ~/bytes ~/through-files").ok();
}

#[lab_test(also_as_root)]
fn a_closed_pipe_ends_the_command(lab: &mut Lab) {
    let ran = lab.sh("set -o pipefail; orion run T-1 -- yes | head -n 1");

    assert_eq!(ran.exits(141).stdout, "y\n");
}

#[lab_test(also_as_root)]
fn both_streams_keep_their_order_when_they_share_a_pipe(lab: &mut Lab) {
    lab.run("T-1", "true").ok();

    let output = lab
        .sh("orion run T-1 -- sh -c 'for i in 1 2; do echo out; echo err >&2; done' 2>&1")
        .text();

    assert!(output.starts_with("out\nerr\nout\nerr\n"), "{output}");
}

#[lab_test]
fn slow_preparation_shows_progress(lab: &mut Lab) {
    let slow_git = indoc! {r#"
        case "$*" in *read-tree*) sleep 3 ;; esac
        exec /usr/bin/git "$@"
    "#};
    lab.script("~/slow/git", slow_git);
    let terminal = lab.terminal();

    terminal.enter("PATH=~/slow:$PATH orion run T-1 -- true");

    terminal.shows("preparing the ticket (").shows("finished");
}

fn run_some_commands_on_a_terminal(lab: &Lab) -> Ran {
    lab.sh("script -qec 'orion --help && orion status && orion log && orion doctor' /dev/null")
        .ok()
        .says("T-1")
}

#[lab_test]
fn output_on_a_terminal_is_styled_unless_no_color_is_set(lab: &mut Lab) {
    lab.run("T-1", "true").ok();

    run_some_commands_on_a_terminal(lab).says("\x1b[1m");

    lab.set("NO_COLOR", "1");
    run_some_commands_on_a_terminal(lab).never_says("\x1b[");
}

#[lab_test]
fn commands_that_print_succeed_quietly_when_the_reader_has_gone(lab: &mut Lab) {
    lab.run("T-1", "true").ok();

    for command in [
        "--help",
        "log",
        "status",
        "policy --json",
        "sandbox",
        "completions bash",
        "report T-1 -o -",
    ] {
        // The pause lets `true` end and close the pipe first.
        let ran = lab.sh(&format!("set -o pipefail; {{ sleep 0.2; orion {command}; }} | true"));

        ran.ok().never_says("pipe");
    }
}
