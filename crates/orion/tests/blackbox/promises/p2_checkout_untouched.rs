//! Promise 2: a run can neither read nor change the checkout, and can change only its own ticket and the cache.

use indoc::indoc;
use orion_lab::{Lab, as_root, lab_test};
use serde_json::json;

/// Every name, time and byte of the checkout, its git directory included.
pub fn fingerprint(lab: &Lab) -> String {
    let script = indoc! {r"
        set -o pipefail
        find . -printf '%p %m %T@\n' | sort
        find . -type f | sort | xargs -d '\n' sha256sum
    "};
    lab.sh(script).text()
}

/// Checks that a run cannot append to `path`, and that this is what makes it fail.
#[track_caller]
fn assert_cannot_write(lab: &Lab, key: &str, path: &str) {
    lab.run(key, &format!("echo x >>{path}"))
        .exits(1)
        .says(&format!("{path}: "));
}

#[lab_test(also_as_root)]
fn the_checkout_is_neither_changed_nor_visible(lab: &mut Lab) {
    lab.sh("echo draft >notes.txt; echo more >>README.md").ok();
    let before = fingerprint(lab);
    let checkout = lab.checkout.display();

    let edit = lab.run("T-1", "cat README.md; echo new >README.md; git commit -qam Change");
    let read = lab.run("T-1", &format!("cat {checkout}/notes.txt"));
    let write = lab.run("T-1", &format!("mkdir -p {checkout}; echo x >{checkout}/planted"));

    edit.prints("shop").says("without the 2 uncommitted changes");
    read.exits(1).says("No such file");
    write.exits(1).says("Read-only file system");
    lab.orion(&["sandbox", "T-1"]).ok().says("Change");
    assert_eq!(fingerprint(lab), before);
}

#[lab_test(also_as_root)]
fn a_checkout_below_a_system_directory_is_masked(lab: &mut Lab) {
    as_root("mount -t tmpfs -o mode=1777 lab /usr/src");
    lab.sh("echo visible >/usr/src/beside; cp -a . /usr/src/app").ok();
    lab.checkout = "/usr/src/app".into();

    lab.run("T-1", "cat /usr/src/beside").prints("visible");
    lab.run("T-1", "ls -A /usr/src/app").prints("");
}

#[lab_test(also_as_root)]
fn tickets_share_only_the_cache(lab: &mut Lab) {
    let leave_things = indoc! {"
        echo mine >own
        echo mine >~/own
        echo shared >/run/orion/cache/note
        git branch side
    "};
    lab.run("T-1", leave_things).ok();
    let other_worktree = lab.worktree("T-1");

    lab.run("T-2", "cat /run/orion/cache/note; git branch --list side")
        .prints("shared");
    lab.run("T-2", "cat ~/own").exits(1).says("No such file");
    lab.run("T-2", &format!("cat {}/own", other_worktree.display()))
        .exits(1)
        .says("No such file");
}

#[lab_test(also_as_root)]
fn a_run_can_change_neither_the_workspace_nor_the_system(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    let project = lab.project().display().to_string();

    let in_the_workspace = [
        "repo/.git/objects/x",
        "repo/.git/config",
        "repo/.git/refs/heads/x",
        ".orion/task.json",
        "worktrees/x",
    ];
    for path in in_the_workspace {
        assert_cannot_write(lab, "T-1", &format!("{project}/{path}"));
    }
    for path in ["/usr/x", "/etc/x", "/x"] {
        assert_cannot_write(lab, "T-1", path);
    }
    lab.run("T-1", &format!("echo x >>{project}/worktrees/T-1/x")).ok();
}

#[lab_test(also_as_root)]
fn a_directory_that_the_operators_shell_had_open_stays_outside(lab: &mut Lab) {
    lab.sh("ls /proc/self/fd/7/ 7<.").prints("README.md");

    lab.sh("orion run T-1 -- ls /proc/self/fd/7/ 7<.")
        .exits(2)
        .says("No such file");
}

#[lab_test(also_as_root)]
fn a_file_on_standard_input_can_be_read_but_not_changed(lab: &mut Lab) {
    lab.write("~/input", "original\n");
    let mode_before = lab.sh("stat -c %a ~/input").text();
    // The two attempts may fail or act on a pipe. What counts is the file afterwards.
    let script = indoc! {"
        orion run T-1 -- sh -c '
            cat
            chmod 0 /proc/self/fd/0
            echo changed >/proc/self/fd/0
            true
        ' <~/input
    "};

    lab.sh(script).prints("original");

    assert_eq!(lab.read("~/input"), "original\n");
    lab.sh("stat -c %a ~/input").prints(&mode_before);
}

#[lab_test(also_as_root)]
fn settings_can_show_a_directory_for_reading_or_for_writing(lab: &mut Lab) {
    lab.write("~/data/table", "rows\n");
    lab.make_dir(&lab.path("~/out"));
    lab.configure(json!({"filesystem": {"read": ["~/data"], "write": ["~/out"]}}));
    let home = lab.home.display();

    lab.run("T-1", &format!("cp {home}/data/table {home}/out/")).ok();

    assert_eq!(lab.read("~/out/table"), "rows\n");
    assert_cannot_write(lab, "T-1", &format!("{home}/data/x"));
}

#[lab_test(also_as_root)]
fn no_setting_shows_the_checkout_or_orions_home(lab: &mut Lab) {
    lab.write("~/data/table", "rows\n");
    lab.sh("ln -s shop ~/alias").ok();
    let run_showing = |path: &str| {
        lab.configure(json!({"filesystem": {"read": [path]}}));
        lab.run("T-1", "true")
    };

    run_showing("~/data").ok();
    for path in ["~/alias", "~", "~/.orion"] {
        run_showing(path)
            .exits(125)
            .says("filesystem.read (config.json) cannot show");
    }
}
