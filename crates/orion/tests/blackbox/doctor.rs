//! `orion doctor`.

use orion_lab::{Lab, Ran, as_root, lab_test};

fn level(ran: Ran, check: &str) -> String {
    let findings = ran.json();
    findings
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["check"] == check)
        .unwrap()["level"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[lab_test(also_as_root)]
fn a_working_machine_is_ok_and_a_missing_sandbox_only_warns(lab: &mut Lab) {
    for check in ["sandbox", "gateway", "git"] {
        assert_eq!(level(lab.orion(&["doctor", "--json"]).ok(), check), "OK");
    }
    as_root("mount --bind /dev/null /usr/bin/bwrap");
    assert_eq!(
        level(
            lab.orion(&["doctor", "--json"]).ok().says("apt install bubblewrap"),
            "sandbox"
        ),
        "WARN"
    );
}

#[lab_test]
fn forbidden_user_namespaces_warn_while_run_refuses(lab: &mut Lab) {
    let forbidding = "unshare --user --map-current-user --keep-caps sh -ec 'echo 0 >/proc/sys/user/max_user_namespaces; exec setpriv --inh-caps -all --ambient-caps -all \"$@\"' sh";
    assert_eq!(
        level(
            lab.sh(&format!("{forbidding} orion doctor --json")).ok().says("sysctl"),
            "sandbox"
        ),
        "WARN"
    );
    lab.sh(&format!("{forbidding} orion run T-1 -- echo it-$((1+1))-ran"))
        .exits(125)
        .says("sysctl")
        .never_says("it-2-ran");
}

#[lab_test]
fn a_broken_config_fails(lab: &mut Lab) {
    lab.write("orion.json", "{");
    assert_eq!(
        level(lab.orion(&["doctor", "--json"]).exits(1).says("orion.json:1"), "config"),
        "FAIL"
    );
}
