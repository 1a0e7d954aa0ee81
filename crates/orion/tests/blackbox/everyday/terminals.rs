use orion_lab::{Lab, lab_test};

#[lab_test(also_as_root)]
fn a_shell_has_colours_resizing_ctrl_c_and_job_control(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    let terminal = lab.terminal();
    terminal.enter("orion sandbox T-1 --shell").shows("[orion T-1]");
    terminal
        .enter("tty; echo $(tput colors) colours; stty size")
        .shows("/dev/pts/0")
        .shows("256 colours")
        .shows("50 120");
    terminal.tmux(&["resize-window", "-x", "100", "-y", "40"]);
    terminal
        .enter("until stty size | grep '^40'; do sleep 0.1; done")
        .shows("40 100");
    terminal
        .enter("sh -c 'echo first-$((1+1)); exec sleep 300'")
        .shows("first-2")
        .press("C-z")
        .shows("Stopped");
    terminal
        .enter("bg; jobs")
        .shows("Running")
        .enter("kill %1; sh -c 'echo second-$((1+1)); exec sleep 300'")
        .shows("second-2")
        .press("C-c");
    terminal
        .enter("echo status-$?; exit 3")
        .shows("status-130")
        .shows("failed with status 3");
}

#[lab_test]
fn orion_itself_can_be_suspended_and_interrupted_like_any_job(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    let terminal = lab.terminal();
    terminal
        .enter("orion run T-1 -- sh -c 'echo asks-$((1+1)); read x; echo got-$x; sleep 2; echo end-$((1+1))'")
        .shows("asks-2")
        .press("C-z")
        .shows("Stopped");
    terminal.enter("clear; fg").shows("read x");
    terminal
        .enter("answer")
        .shows("got-answer")
        .press("C-z")
        .shows("Stopped")
        .enter("bg")
        .shows("end-2")
        .shows("finished");
    terminal
        .enter("for i in 1 2; do orion run T-1 -- sh -c \"echo round-$i; exec sleep 300\"; done")
        .shows("round-1")
        .press("C-c")
        .shows("was interrupted");
    terminal.enter("echo back-$((1+1))").shows("back-2");
    assert!(!terminal.screen().contains("round-2"));
}

#[lab_test]
fn the_terminal_is_restored_after_any_exit_and_a_hang_up_arrives(lab: &mut Lab) {
    let terminal = lab.terminal();
    let ends = "orion run T-1 -- sh -c 'stty raw -echo; kill -9 $$'; orion run T-1 --timeout 1s -- sh -c 'stty raw; sleep 9'; orion run T-1 -- nothing";
    terminal
        .enter(&format!(
            "before=$(stty -g); {ends}; [ $(stty -g) = $before ] && echo same-$((1+1))"
        ))
        .shows("same-2");
    terminal
        .enter("orion run T-1 -- sh -c 'trap \"touch hung-up; exit\" HUP; echo up-$((1+1)); sleep 300 & wait'")
        .shows("up-2")
        .tmux(&["kill-server"]);
    let mark = lab.worktree("T-1").join("hung-up");
    orion_lab::eventually("the run ends", || mark.exists() && lab.events("T-1", "end").len() == 4);
}

#[lab_test(also_as_root)]
fn piped_bytes_are_exact_and_a_closed_pipe_ends_the_command(lab: &mut Lab) {
    lab.sh("head -c 5M /dev/urandom >~/bytes; cat ~/bytes | orion run T-1 -- cat | cmp - ~/bytes; orion run T-1 -- cat <~/bytes >~/copy; cmp ~/bytes ~/copy").ok();
    lab.sh("orion run T-1 -- yes | head -n 1; echo ${PIPESTATUS[0]}")
        .prints("y\n141");
    lab.sh("orion run T-1 -- sh -c 'for i in 1 2; do echo out; echo err >&2; done' 2>&1 | head -n 4")
        .prints("out\nerr\nout\nerr");
}

#[lab_test]
fn long_work_shows_progress_and_output_bends_to_no_color_and_closed_pipes(lab: &mut Lab) {
    lab.script(
        "~/slow/git",
        "case \"$*\" in *read-tree*) sleep 3 ;; esac; exec /usr/bin/git \"$@\"",
    );
    lab.terminal()
        .enter("PATH=~/slow:$PATH orion run T-1 -- true")
        .shows("preparing the ticket (")
        .shows("finished");
    let on_a_terminal = |variables: &str| {
        lab.sh(&format!(
            "{variables} script -qec 'orion --help; orion status; orion log; orion doctor' /dev/null"
        ))
    };
    on_a_terminal("").ok().says("\x1b[1m");
    on_a_terminal("NO_COLOR=1").ok().never_says("\x1b[");
    for command in [
        "--help",
        "log",
        "status",
        "policy --json",
        "sandbox",
        "completions bash",
        "report T-1 -o -",
    ] {
        lab.sh(&format!("set -o pipefail; {{ sleep 0.2; orion {command}; }} | true"))
            .ok()
            .never_says("pipe");
    }
}
