use orion_lab::{Lab, as_root, lab_test};
use serde_json::json;

/// Every name, time and byte of the checkout, its git directory included.
pub fn fingerprint(lab: &Lab) -> String {
    lab.sh("find . -printf '%p %m %T@\\n' | sort; find . -type f | sort | xargs -d '\\n' sha256sum")
        .text()
}

#[lab_test(also_as_root)]
fn the_checkout_is_neither_changed_nor_visible(lab: &mut Lab) {
    lab.sh("echo draft >notes.txt; echo more >>README.md").ok();
    let (before, checkout) = (fingerprint(lab), lab.checkout.display().to_string());
    lab.run("T-1", "cat README.md; echo new >README.md; git commit -qam Change")
        .prints("shop")
        .says("without the 2 uncommitted changes");
    lab.run("T-1", &format!("cat {checkout}/notes.txt"))
        .fails()
        .says("No such file");
    lab.run("T-1", &format!("mkdir -p {checkout}; echo x >{checkout}/planted"))
        .fails();
    lab.orion(&["sandbox", "T-1"]).ok().says("Change");
    assert_eq!(fingerprint(lab), before);
}

#[lab_test(also_as_root)]
fn a_checkout_below_a_system_directory_is_masked(lab: &mut Lab) {
    as_root("mount -t tmpfs -o mode=1777 lab /usr/src");
    lab.sh("echo visible >/usr/src/beside; cp -a . /usr/src/app").ok();
    lab.checkout = "/usr/src/app".into();
    lab.run("T-1", "cat /usr/src/beside; ls -A /usr/src/app")
        .prints("visible");
}

#[lab_test(also_as_root)]
fn a_run_changes_only_its_own_ticket_and_the_cache(lab: &mut Lab) {
    lab.run(
        "T-1",
        "echo mine >own; echo mine >~/own; echo shared >/run/orion/cache/note; git branch side",
    )
    .ok();
    let (other, project) = (lab.worktree("T-1"), lab.project());
    lab.run(
        "T-2",
        "cat /run/orion/cache/note; test ! -e ~/own; git branch --list side",
    )
    .prints("shared");
    lab.run("T-2", &format!("cat {}/own", other.display())).fails();
    for path in [
        "repo/.git/objects/x",
        "repo/.git/config",
        "repo/.git/refs/heads/x",
        ".orion/task.json",
        "worktrees/x",
    ] {
        lab.run("T-2", &format!("echo x >>{}/{path}", project.display()))
            .fails();
    }
    lab.run("T-2", "touch /usr/x || touch /etc/x || touch /x").fails();
}

#[lab_test(also_as_root)]
fn what_the_operators_shell_had_open_stays_outside(lab: &mut Lab) {
    lab.write("~/input", "original\n");
    lab.sh("orion run T-1 -- sh -c 'ls /proc/self/fd/7/' 7<.").fails();
    lab.sh("orion run T-1 -- sh -c 'cat; chmod 0 /proc/self/fd/0; echo changed >/proc/self/fd/0; true' <~/input")
        .prints("original");
    lab.sh("cat ~/input; test $(stat -c %a ~/input) != 0")
        .prints("original");
}

#[lab_test(also_as_root)]
fn no_setting_shows_the_checkout(lab: &mut Lab) {
    lab.write("~/data/table", "rows\n");
    lab.configure(json!({"filesystem": {"read": ["~/data"], "write": ["~/out"]}}));
    lab.make_dir(&lab.path("~/out"));
    let home = lab.home.display().to_string();
    lab.run(
        "T-1",
        &format!("cp {home}/data/table {home}/out/; ! touch {home}/data/x"),
    )
    .ok();
    assert_eq!(lab.read("~/out/table"), "rows\n");
    lab.sh("ln -s shop ~/alias").ok();
    for path in ["~/alias", "~", "~/.orion"] {
        lab.configure(json!({"filesystem": {"read": [path]}}));
        lab.run("T-1", "true")
            .exits(125)
            .says("filesystem.read (config.json) cannot show");
    }
}
