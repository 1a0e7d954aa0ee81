//! Missions and tickets on a real Kubernetes node.

use std::time::{Duration, Instant};

use orion_lab::{CLUSTER, CLUSTER_IMAGE, KEY, Lab, VPS_ADDRESS, eventually, lab_test};
use serde_json::{Value, json};

use crate::missions::{ANSWER, Forum, GOAL, PREFLIGHT, ask_and_wait, failed, mission, once_it_is, once_it_waits_for};

fn configure(lab: &Lab, mut kubernetes: Value) {
    kubernetes["registry"] = json!("images.test:5000/team");
    lab.configure(json!({"mission": {"host": CLUSTER, "image": CLUSTER_IMAGE}, "kubernetes": kubernetes}));
}

#[lab_test]
fn preflight_passes_confined_and_fails_where_network_policy_is_ignored(lab: &mut Lab) {
    let (cluster, _mirror, _site) = (lab.cluster(), lab.mirror(), lab.site("site.test"));
    let (before, images) = (cluster.inventory(), cluster.docker.inventory());
    lab.orion(&[&PREFLIGHT[..], &["--host", CLUSTER, "--image", CLUSTER_IMAGE]].concat())
        .exits(125)
        .says("Set kubernetes.registry");
    configure(lab, json!({}));
    lab.orion(&PREFLIGHT)
        .ok()
        .says("on kube://lab/agents")
        .says("root installed hello")
        .says("podPidsLimit")
        .never_says("FAIL");
    assert_eq!(cluster.docker.inventory(), images);

    configure(lab, json!({"network": "network-policy"}));
    let ran = lab
        .orion(&[&PREFLIGHT[..], &["--json"]].concat())
        .says("does not enforce NetworkPolicy");
    assert_eq!(
        failed(
            ran.says(&format!("{VPS_ADDRESS}:10250"))
                .says("10.96.0.1:443")
                .says("a canary was reached")
        ),
        ["tcp"]
    );
    eventually("no object is left", || cluster.inventory() == before);

    configure(lab, json!({"runtime_class": "gvisor"}));
    let printed = mission(lab, &["start", "hall", "--print-manifests"]).ok().json();
    assert!(printed.to_string().contains(r#""runtimeClassName":"gvisor""#));
    lab.orion(&[&PREFLIGHT[..], &["--keep-images"]].concat())
        .exits(125)
        .says("RuntimeClass \"gvisor\" not found");
    configure(lab, json!({}));
    cluster
        .sh("kubectl label namespace agents pod-security.kubernetes.io/enforce=baseline")
        .ok();
    lab.orion(&PREFLIGHT)
        .exits(125)
        .says("needs NET_ADMIN for its init container")
        .says("\"network-policy\"");
    for (host, says) in [
        ("kube://none/agents", "no context"),
        ("kube://lab/default", "Ask for the Role"),
    ] {
        mission(lab, &["list", "--host", host]).exits(125).says(says);
    }
    assert_eq!(cluster.inventory(), before);
}

#[lab_test]
fn a_mission_completes_although_both_pods_are_deleted_while_it_waits(lab: &mut Lab) {
    let (cluster, forum) = (lab.cluster(), Forum::open(lab));
    let before = cluster.inventory();
    let model = lab.mission_model(|_, conversation| ask_and_wait(conversation));
    configure(lab, json!({}));
    mission(lab, &["start", "hall", GOAL]).ok();
    once_it_waits_for(lab, "hall", "to change");

    // Each target answers another pod, and none answers the agent.
    let inside = |pod: &str, script: &str| cluster.sh(&format!("kubectl exec {pod} -- bash -ec '{script}'"));
    cluster.sh(&format!("kubectl run other --image {CLUSTER_IMAGE} -- node -e 'net.createServer(s => s.on(`error`, Date)).listen(80)'; kubectl wait --for condition=Ready pod/other")).ok();
    let [other, door] = ["pod/other", "pod/orion-mission-hall-gate-0"].map(|pod| {
        cluster
            .sh(&format!("kubectl get {pod} -o jsonpath={{.status.podIP}}"))
            .text()
    });
    let targets =
        format!("10.96.0.1/443 {VPS_ADDRESS}/6443 {VPS_ADDRESS}/10250 10.88.0.1/10250 {other}/80 {door}/61000");
    let knock = format!("for to in {targets}; do timeout 2 bash -c \": <>/dev/tcp/$to\" && echo open & done; wait");
    eventually("the other pod reaches them all", || {
        inside("other", &knock).stdout == "open\n".repeat(6)
    });
    inside(
        "orion-mission-hall-agent-0",
        &format!("{knock}; test ! -e /run/secrets/kubernetes.io; grep -r {KEY} /opt/orion/config || true"),
    )
    .prints("");
    inside(
        "orion-mission-hall-agent-0",
        &format!("curl -sS http://{other} http://10.96.0.1:443"),
    )
    .ok()
    .says("a private address");
    inside(
        "other",
        &format!("curl -m 5 -x {door}:61000 https://forum.test/a-long-enough-request"),
    )
    .fails();
    cluster.sh("kubectl delete pod other --now").ok();

    // A pod that starts unconfined, with no operator watching, runs no agent.
    let agent = "statefulset/orion-mission-hall-agent";
    cluster.sh(&format!(r#"kubectl patch {agent} --type json -p '[{{"op": "remove", "path": "/spec/template/spec/initContainers/0/command/3"}}]'"#)).ok();
    eventually("it refuses", || {
        cluster
            .sh("kubectl logs orion-mission-hall-agent-0")
            .stdout
            .contains("so no agent is started")
    });
    let asked = model.site.requests().len();
    mission(lab, &["send", "hall", "We need a kitchen."]).ok();
    once_it_is(lab, "hall", "parked");
    lab.orion(&["status"])
        .ok()
        .says("needs attention")
        .says("its pod says that it can reach");
    mission(lab, &["stop", "hall"]).ok();
    assert_eq!(
        (
            cluster.sh("kubectl get pods -o name").text(),
            model.site.requests().len()
        ),
        (String::new(), asked)
    );
    mission(lab, &["list"]).ok().says("hall  parked");
    mission(lab, &["start", "hall"]).ok();
    lab.mission_once("hall", |status| {
        status["unread_messages"] == 0 && status["working"] == json!([])
    });

    cluster.sh("kubectl delete pods --all").ok();
    forum.post(ANSWER);
    once_it_is(lab, "hall", "completed");
    mission(lab, &["evidence", "hall"]).ok().says(ANSWER);
    mission(lab, &["export", "hall"]).ok();
    lab.sh("tar -tzf hall.tar.gz; orion mission evidence --verify hall.tar.gz")
        .ok()
        .says("_main-1.jsonl")
        .never_says("FAIL");
    mission(lab, &["destroy", "hall", "--yes"]).ok();
    eventually("no object is left", || cluster.inventory() == before);
}

#[lab_test]
fn ten_tickets_at_once_all_finish_under_a_quota_that_fits_three(lab: &mut Lab) {
    let cluster = lab.cluster();
    configure(lab, json!({}));
    cluster
        .sh("kubectl create quota three --hard pods=6; kubectl wait --for jsonpath={.status.used.pods}=0 quota/three")
        .ok();
    let before = cluster.inventory();
    let keys: Vec<String> = (0..10).map(|number| format!("T-{number}")).collect();
    // None ends until one has had to wait.
    let (gate, work) = (
        "until curl -fsS http://gate.test; do sleep 1; done",
        "echo $ORION_KEY >$ORION_KEY; git add -A; git commit -qm Work",
    );
    let script = format!("{gate}; {work}");
    let submit = |key: &String| {
        lab.spawn(&[
            "run",
            key,
            "--host",
            CLUSTER,
            "--image",
            CLUSTER_IMAGE,
            "--allow",
            "gate.test",
            "--detach",
            "--",
            "bash",
            "-ec",
            &script,
        ])
    };
    let submitted: Vec<_> = keys.iter().map(submit).collect();
    submitted.into_iter().for_each(|running| drop(running.wait().ok()));
    eventually("seven have met the quota", || {
        lab.orion(&["status"]).stdout.matches("exceeded quota").count() == 7
    });
    let (_gate, began) = (lab.site("gate.test"), Instant::now());
    let statuses = || lab.orion(&["status", "--json"]).json();
    while statuses().as_array().unwrap().iter().any(|row| row["status"] != "done") {
        assert!(began.elapsed().as_secs() < 600, "{:#}", statuses());
        std::thread::sleep(Duration::from_secs(2));
    }
    for key in &keys {
        lab.sh(&format!("orion take {key} >/dev/null; git show orion/{key}:{key}"))
            .prints(key);
    }
    lab.write("orion.json", r#"{"limits": {"processes": 50}}"#);
    lab.orion(&[
        "run",
        "T-0",
        "--host",
        CLUSTER,
        "--image",
        CLUSTER_IMAGE,
        "--",
        "sh",
        "-c",
        "for n in $(seq 60); do sleep 99 & done; wait",
    ])
    .exits(124)
    .says("raise limits.processes");

    // With no node to take them, two runs are queued. One is stopped there, and the other goes on when there is room.
    cluster.sh("kubectl cordon --selector kubernetes.io/os=linux").ok();
    submit(&"T-10".to_owned())
        .wait()
        .ok()
        .says("queued: no node takes the pod");
    lab.orion(&["status"]).ok().says("T-10 queued").says("unschedulable");
    lab.orion(&["stop", "T-10"]).ok().says("has stopped");
    eventually("no object is left", || cluster.inventory() == before);
    let queued = lab
        .spawn(&[
            "run",
            "T-10",
            "--host",
            CLUSTER,
            "--image",
            CLUSTER_IMAGE,
            "--",
            "echo",
            "placed",
        ])
        .once_it_says("queued");
    cluster.sh("kubectl uncordon --selector kubernetes.io/os=linux").ok();
    queued.wait().ok().says("\nplaced\n");
    lab.orion(&["log", "--verify"]).ok();
    eventually("no object is left", || cluster.inventory() == before);
}
