//! Machines and homes that are out of the ordinary.

use indoc::indoc;
use orion_lab::{Lab, as_root, lab_test};
use serde_json::json;

/// Commits a file with an awkward name, and binds a socket in HOME, which fails if the path is long.
const WORK: &str = indoc! {r#"
    echo x >>'naïve file'
    git add -A
    git commit -qm Work
    python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])' ~/socket
    rm ~/socket
"#};

fn move_orion_home_to(lab: &mut Lab, dir: &str) {
    let dir = lab.path(dir);
    lab.set("ORION_HOME", dir);
}

#[lab_test(also_as_root)]
fn spaces_non_ascii_and_a_very_long_home_work_and_can_be_moved(lab: &mut Lab) {
    let long_path = format!("/srv/{}", ["état d'Orion"; 30].join("/"));
    move_orion_home_to(lab, &long_path);
    lab.configure(json!({}));
    lab.sh("cp -a . ~/'my prøject (日本)'").ok();
    lab.checkout = lab.path("~/my prøject (日本)");

    lab.run("T-1", WORK).ok().says("1 new commit");

    lab.sh(r#"mv "$ORION_HOME" ~/moved"#).ok();
    move_orion_home_to(lab, "~/moved");

    lab.run("T-1", WORK).ok().says("1 new commit");
    lab.in_worktree("T-1", "git status --porcelain").prints("");
    lab.in_worktree("T-1", "git rev-list --count HEAD").prints("3");
}

/// Reaches HOME through a link, and fills it and PATH with links that dangle, loop or lead to a program `tool`.
fn fill_home_with_links(lab: &mut Lab) {
    lab.script("~/real/bin/tool", "echo tool ran");
    let make_links = indoc! {"
        cd ~
        ln -s home ../alias
        ln -s real linked
        ln -s loop loop
        ln -s gone .ssh
        ln -s gone .npmrc
        ln -sf gone .gitconfig
    "};
    lab.sh(make_links).ok();

    let alias = lab.dir.join("alias");
    lab.set("HOME", &alias);
    for dir in ["linked/bin", "loop", "gone"] {
        lab.add_to_path(alias.join(dir));
    }
}

/// Removes most of what Orion reads from `/etc`. An overlay in the lab's mount namespace takes the changes.
fn strip_etc() {
    as_root(indoc! {"
        mkdir /run/upper /run/work
        mount -t overlay lab -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work /etc
        cd /etc
        rm -rf passwd group resolv.conf hosts services ssl ld.so.cache
        ln -sfn gone localtime
        ln -s gone hosts
    "});
}

#[lab_test(also_as_root)]
fn linked_dangling_and_missing_files_do_no_harm(lab: &mut Lab) {
    fill_home_with_links(lab);
    strip_etc();

    let ran = lab.run("T-1", &format!("tool; whoami; {WORK} git log -1 --format=%an"));

    ran.prints_lines(&["tool ran", "orion", "Orion"]);
}

#[lab_test]
fn hundreds_of_tickets_are_listed_and_run(lab: &mut Lab) {
    lab.sh("seq 200 | xargs -P 4 -I N orion run T-N -- true").ok();

    let projects = lab.orion(&["sandbox", "--json"]).ok().json();

    assert_eq!(projects[0]["tickets"].as_array().unwrap().len(), 200);
    lab.run("T-20", "echo $ORION_KEY").prints("T-20");
    lab.orion(&["log", "--verify"]).ok().says("201 runs");
}
