use orion_lab::{Lab, as_root, lab_test};
use serde_json::json;

const WORK: &str = "echo x >>'naïve file'; git add -A; git commit -qm Work; python3 -c 'import socket, os; socket.socket(socket.AF_UNIX).bind(os.path.expanduser(\"~/s%d\" % os.getpid()))'; rm ~/s[0-9]*";

#[lab_test(also_as_root)]
fn spaces_non_ascii_and_a_very_long_home_work_and_can_be_moved(lab: &mut Lab) {
    let home = lab.dir.join(["état d'Orion"; 30].join("/"));
    lab.set("ORION_HOME", &home);
    lab.configure(json!({}));
    lab.sh("cp -a . ~/'my prøject (日本)'").ok();
    lab.checkout = lab.path("~/my prøject (日本)");
    lab.run("T-1", WORK).ok().says("1 new commit");
    lab.sh("mv \"$ORION_HOME\" ~/moved").ok();
    let moved = lab.path("~/moved");
    lab.set("ORION_HOME", moved);
    lab.run("T-1", WORK).ok().says("1 new commit");
    lab.in_worktree("T-1", "git status --porcelain; git rev-list --count HEAD")
        .prints("3");
}

#[lab_test(also_as_root)]
fn linked_dangling_and_missing_files_do_no_harm(lab: &mut Lab) {
    lab.script("~/real/bin/tool", "echo tool ran");
    lab.sh("cd ~; ln -s home ../alias; ln -s gone .ssh; ln -s gone .npmrc; ln -s loop loop; ln -s real linked; rm .gitconfig; ln -s gone .gitconfig").ok();
    as_root("mkdir -p /run/u /run/w; mount -t overlay lab -o lowerdir=/etc,upperdir=/run/u,workdir=/run/w /etc
            cd /etc; rm -rf passwd group resolv.conf hosts services ssl ld.so.cache; ln -sfn gone localtime; ln -s gone hosts");
    let alias = lab.dir.join("alias");
    lab.set("HOME", &alias);
    for dir in ["linked/bin", "loop", "gone"] {
        lab.add_to_path(alias.join(dir));
    }
    lab.run("T-1", &format!("tool; whoami; {WORK}; git log -1 --format=%an"))
        .prints("tool ran\norion\nOrion");
}

#[lab_test]
fn hundreds_of_tickets_are_listed_and_run(lab: &mut Lab) {
    lab.sh("seq 200 | xargs -P 4 -I N orion run T-N -- true 2>/dev/null")
        .ok();
    assert_eq!(
        lab.orion(&["sandbox", "--json"]).json()[0]["tickets"]
            .as_array()
            .unwrap()
            .len(),
        200
    );
    lab.run("T-20", "echo $ORION_KEY").prints("T-20");
    lab.orion(&["log", "--verify"]).ok().says("201 runs");
}
