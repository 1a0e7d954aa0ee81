use orion_lab::{Lab, as_root, eventually, lab_test};
use rustix::process::Signal;
use serde_json::json;

#[lab_test(also_as_root)]
fn a_run_cannot_find_its_record(lab: &mut Lab) {
    lab.run("T-1", "echo printed").ok();
    let find = |root: &str| {
        format!("find {root} -name events.jsonl -o -name task.json -o -name '2*.jsonl' -o -name '2*.log' | wc -l")
    };
    let root = lab.dir.display().to_string();
    lab.sh(&find(&root)).prints("4");
    lab.run("T-1", &find(&format!("{root} /run /tmp /proc/*/fd/")))
        .prints("0");
    lab.sh("cat ~/.orion/projects/*/.orion/logs/*.log").ok().says("printed");
}

#[lab_test(also_as_root)]
fn the_record_survives_a_kill_and_no_process_does(lab: &mut Lab) {
    let _site = lab.site("allowed.test");
    lab.configure(json!({"network": {"allow": ["allowed.test"]}}));
    let running = lab.start(
        "T-1",
        "curl -s allowed.test refused.test; setsid sleep 987 & (trap '' TERM HUP; sleep 987) & echo ready; wait",
    );
    eventually("the processes run", || {
        lab.processes("sleep 987 ")
            .iter()
            .filter(|line| line.starts_with("sleep"))
            .count()
            == 2
    });
    running.signal(Signal::KILL).wait();
    eventually("nothing is left", || {
        lab.processes("sleep 987").is_empty() && lab.processes("__init").is_empty()
    });

    let verdicts: Vec<_> = lab
        .events("T-1", "network")
        .iter()
        .map(|event| format!("{} {}", event["host"], event["verdict"]))
        .collect();
    assert_eq!(verdicts, [r#""allowed.test" "allowed""#, r#""refused.test" "denied""#]);
    lab.orion(&["log", "--verify"]).ok();
    lab.orion(&["sandbox"]).ok().says("T-1  interrupted");
    lab.run("T-1", "true").ok();
    let ends: Vec<_> = lab
        .events("T-1", "end")
        .iter()
        .map(|event| event["status"].clone())
        .collect();
    assert_eq!(ends, ["interrupted", "done"]);
    lab.orion(&["log", "--verify"]).ok().says("2 runs");
}

#[lab_test(also_as_root)]
fn without_a_record_nothing_passes(lab: &mut Lab) {
    let site = lab.site("allowed.test");
    lab.configure(json!({"network": {"allow": ["allowed.test"]}}));
    let logs = lab.project().join(".orion/logs");
    as_root(&format!("mount -t tmpfs -o size=16k,mode=1777 lab {}", logs.display()));
    let script = "head -c 20000 /dev/zero; for i in $(seq 40); do curl -fs allowed.test -o /dev/null || break; sleep 0.1; done; sleep 300";
    lab.run("T-1", script)
        .exits(125)
        .says("cannot write the journal")
        .says("No space left");
    let recorded = lab.events("T-1", "network").len();
    assert!(
        recorded > 0 && site.requests().len() <= recorded,
        "{recorded} recorded, {} passed",
        site.requests().len()
    );
    lab.run("T-1", "echo it-$((1+1))-ran").exits(125).never_says("it-2-ran");
    as_root(&format!("mount -o remount,size=1m {}", logs.display()));
    lab.run("T-1", "true").ok();
    lab.orion(&["log", "--verify"]).ok();
}
