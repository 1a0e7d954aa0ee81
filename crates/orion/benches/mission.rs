//! What a mission costs while it waits.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use orion_lab::{Lab, Step, bench};
use serde_json::json;

const WATCHED: Duration = Duration::from_secs(60);

fn measure(lab: &mut Lab) {
    let (engine, site) = (lab.docker(), lab.site("site.test"));
    let model = lab.mission_model(|_, _| Step::Tool("wait", json!({"url": "https://site.test/", "every": 5})));
    let began = Instant::now();
    lab.orion(&["mission", "start", "idle", "Wait."]).ok();
    println!("  start, with a ready image: {:.1} s", began.elapsed().as_secs_f64());
    lab.mission_once("idle", |status| status["working"] == json!([]));
    let before = (model.site.requests().len(), site.requests().len());
    std::thread::sleep(WATCHED);
    let (requests, looks) = (model.site.requests().len() - before.0, site.requests().len() - before.1);
    println!(
        "  in {} s: {requests} model requests, {looks} looks at the watched page",
        WATCHED.as_secs()
    );
    let processes = r#"for role in agent gateway; do for pid in $(docker top orion-mission-idle-$role -o pid | tail -n +2); do
        echo "$(awk '/VmRSS/ {print $2}' /proc/$pid/status) $(tr '\0' ' ' </proc/$pid/cmdline | awk '{print $NF}')"; done; done"#;
    let mut total = 0.0;
    for line in engine.sh(processes).text().lines() {
        let (kib, name) = line.split_once(' ').expect("two words");
        let mib = kib.parse::<f64>().expect("a size") / 1024.0;
        total += mib;
        println!("  {name:<10} {mib:5.1} MiB resident");
    }
    println!("  together   {total:5.1} MiB");
}

fn main() -> ExitCode {
    bench::once(env!("CARGO_BIN_EXE_orion"), measure)
}
