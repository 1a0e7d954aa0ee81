//! What one mission costs a cluster.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use orion_lab::{CLUSTER, CLUSTER_IMAGE, Cluster, Lab, Step, as_root, bench};
use serde_json::json;

const WAITING_TIME: Duration = Duration::from_secs(60);

fn main() -> ExitCode {
    bench::once(env!("CARGO_BIN_EXE_orion"), measure)
}

fn measure(lab: &mut Lab) {
    let cluster = lab.cluster();
    let _site = lab.site("site.test");
    let _model = lab.mission_model(|_, _| Step::Tool("wait", json!({"url": "https://site.test/", "every": 5})));
    lab.configure(json!({
        "mission": {"host": CLUSTER, "image": CLUSTER_IMAGE},
        "kubernetes": {"registry": "images.test:5000/team"},
    }));
    // The first command fills kubectl's cache of the API.
    lab.orion(&["mission", "list"]).ok();
    let inventory_before = cluster.inventory();

    report_cost(&cluster, "start", || {
        lab.orion(&["mission", "start", "idle", "Wait."]).ok();
    });
    lab.mission_once("idle", |status| status["working"] == json!([]));
    report_cost(&cluster, "status", || {
        lab.orion(&["mission", "status", "idle"]).ok();
    });
    report_cost(&cluster, "waiting", || std::thread::sleep(WAITING_TIME));

    report_objects(&cluster, &inventory_before);
    report_memory("gateway", "__cell gateway");
    report_memory("runner", "__cell runner");
    report_memory("shims", "shim-runc-v2 -namespace k8s");

    report_cost(&cluster, "destroy", || {
        lab.orion(&["mission", "destroy", "idle", "--yes"]).ok();
    });
}

fn report_cost(cluster: &Cluster, name: &str, step: impl FnOnce()) {
    let requests_before = cluster.requests();
    let began = Instant::now();

    step();

    let requests = cluster.requests() - requests_before;
    let seconds = began.elapsed().as_secs_f64();
    println!("  {name:<8} {requests:3} API requests, {seconds:4.1} s");
}

fn report_objects(cluster: &Cluster, inventory_before: &str) {
    let inventory = cluster.inventory();
    let new_objects = inventory.lines().filter(|object| !inventory_before.contains(object));
    // An object is listed as `KIND/NAME` or `KIND.GROUP/NAME`.
    let kinds: Vec<&str> = new_objects.filter_map(|name| name.split(['/', '.']).next()).collect();
    println!("  {} objects: {}", kinds.len(), kinds.join(" "));

    let secrets = cluster.sh("kubectl get secrets -o json").text();
    println!("  Secrets: {} bytes as JSON", secrets.len());
}

/// Sums the processes whose command line has `pattern`.
fn report_memory(name: &str, pattern: &str) {
    let mut kib = 0.0;
    for row in as_root("ps -eo rss=,args=").lines() {
        let (resident, command) = row.trim_start().split_once(' ').expect("two columns");
        if command.contains(pattern) {
            kib += resident.parse::<f64>().expect("a size");
        }
    }
    assert!(kib > 0.0, "no process has {pattern:?} in its command line");
    println!("  {name:<8} {:.1} MiB resident", kib / 1024.0);
}
