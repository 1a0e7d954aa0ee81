//! What one mission costs a cluster.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use orion_lab::{CLUSTER, CLUSTER_IMAGE, Lab, Step, as_root, bench};
use serde_json::json;

const WATCHED: Duration = Duration::from_secs(60);

fn measure(lab: &mut Lab) {
    let (cluster, _site) = (lab.cluster(), lab.site("site.test"));
    let _model = lab.mission_model(|_, _| Step::Tool("wait", json!({"url": "https://site.test/", "every": 5})));
    lab.configure(json!({"mission": {"host": CLUSTER, "image": CLUSTER_IMAGE}, "kubernetes": {"registry": "images.test:5000/team"}}));
    let step = |name: &str, work: &dyn Fn()| {
        let (before, began) = (cluster.requests(), Instant::now());
        work();
        println!(
            "  {name:<8} {:3} API requests, {:4.1} s",
            cluster.requests() - before,
            began.elapsed().as_secs_f64()
        );
    };
    // The first command fills kubectl's cache of the API.
    lab.orion(&["mission", "list"]).ok();
    let before = cluster.inventory();
    step("start", &|| {
        drop(lab.orion(&["mission", "start", "idle", "Wait."]).ok())
    });
    lab.mission_once("idle", |status| status["working"] == json!([]));
    step("status", &|| drop(lab.orion(&["mission", "status", "idle"]).ok()));
    step("waiting", &|| std::thread::sleep(WATCHED));

    let after = cluster.inventory();
    let made: Vec<&str> = after
        .lines()
        .filter(|line| !before.contains(line))
        .filter_map(|line| line.split(['/', '.']).next())
        .collect();
    println!("  {} objects: {}", made.len(), made.join(" "));
    println!(
        "  Secrets: {} bytes as JSON",
        cluster.sh("kubectl get secrets -o json").text().len()
    );
    for (name, pattern) in [
        ("gateway", "__cell gateway"),
        ("runner", "__cell runner"),
        ("shims", "shim-runc-v2 -namespace k8s"),
    ] {
        let resident = format!(
            "ps -eo rss,args | grep -v grep | grep '{pattern}' | awk '{{sum += $1}} END {{printf \"%.1f\", sum / 1024}}'"
        );
        println!("  {name:<8} {} MiB resident", as_root(&resident));
    }
    step("destroy", &|| {
        drop(lab.orion(&["mission", "destroy", "idle", "--yes"]).ok())
    });
}

fn main() -> ExitCode {
    bench::once(env!("CARGO_BIN_EXE_orion"), measure)
}
