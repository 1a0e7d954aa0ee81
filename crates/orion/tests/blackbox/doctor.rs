//! `orion doctor`.

use orion_lab::{Ran, as_root, lab_tests};

fn level(ran: Ran, check: &str) -> String {
    let findings = ran.json();
    findings.as_array().unwrap().iter().find(|finding| finding["check"] == check).unwrap()["level"]
        .as_str()
        .unwrap()
        .to_owned()
}

lab_tests! {
    fn a_working_machine_is_ok_and_a_missing_sandbox_only_warns(lab) {
        for check in ["sandbox", "gateway", "git"] {
            assert_eq!(level(lab.orion(&["doctor", "--json"]).ok(), check), "OK");
        }
        as_root("mount --bind /dev/null /usr/bin/bwrap");
        assert_eq!(level(lab.orion(&["doctor", "--json"]).ok().says("apt install bubblewrap"), "sandbox"), "WARN");
    }

    once fn forbidden_user_namespaces_warn_while_run_refuses(lab) {
        let forbidding = "unshare --user --map-current-user --keep-caps sh -ec 'echo 0 >/proc/sys/user/max_user_namespaces; exec setpriv --inh-caps -all --ambient-caps -all \"$@\"' sh";
        assert_eq!(level(lab.sh(&format!("{forbidding} orion doctor --json")).ok().says("sysctl"), "sandbox"), "WARN");
        lab.sh(&format!("{forbidding} orion run T-1 -- echo it-$((1+1))-ran")).exits(125).says("sysctl").never_says("it-2-ran");
    }

    once fn a_broken_config_fails(lab) {
        lab.write("orion.json", "{");
        assert_eq!(level(lab.orion(&["doctor", "--json"]).exits(1).says("orion.json:1"), "config"), "FAIL");
    }
}
