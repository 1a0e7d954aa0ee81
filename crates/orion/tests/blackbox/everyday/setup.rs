//! Preparing a new worktree: the `setup` command and `.worktreeinclude`.

use orion_lab::{Lab, lab_test};
use serde_json::json;

use crate::snippets::{IT_RAN, PRINT_IT_RAN};

#[lab_test]
fn a_failed_setup_stops_the_run_and_is_tried_again(lab: &mut Lab) {
    let fail_the_first_time = "echo on-host-$(hostname); if [ ! -e tried ]; then touch tried; exit 3; fi";
    lab.write("orion.json", json!({"setup": fail_the_first_time}).to_string());

    let first = lab.run("T-1", PRINT_IT_RAN);
    let second = lab.run("T-1", PRINT_IT_RAN);

    // The sandbox's host name is `orion`.
    first
        .exits(125)
        .says("setup failed with status 3")
        .says("on-host-orion\n")
        .never_says(IT_RAN);
    second.prints(IT_RAN).says("on-host-orion\n");
}

#[lab_test]
fn ignored_files_in_worktreeinclude_are_copied_but_no_secrets(lab: &mut Lab) {
    lab.write(".gitignore", "local/\n.env\n.npmrc\nonly-ignored\n");
    lab.write(".worktreeinclude", "local/\n.env\n.npmrc\nonly-included\n");
    lab.commit_all("Lists");
    for file in [
        "local/settings",
        "local/id_rsa",
        ".env",
        ".npmrc",
        "only-ignored",
        "only-included",
    ] {
        lab.write(file, "x\n");
    }

    let ran = lab.run("T-1", "git ls-files --others");

    ran.prints("local/settings")
        .says("not copied from .worktreeinclude, as secret: .env and 2 more");
}
