//! A warm `cargo build` of one of Orion's crates after an edit, inside a ticket and outside. Run it with `scripts/bench`.
//!
//! It fetches real dependencies once, so it runs on this machine rather than in a lab. The timed builds are offline.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use orion_lab::{Operator, Ran, bench};

const ROUNDS: usize = 30;
/// Prints the microseconds that the build itself took.
const BUILD: &str = "touch crates/policy/src/lib.rs; began=${EPOCHREALTIME/./}
    cargo build --quiet --offline --package orion-journal; echo $((${EPOCHREALTIME/./} - began))";

fn main() {
    let (_dir, mut operator) = Operator::on_this_machine(env!("CARGO_BIN_EXE_orion"), env!("CARGO"));
    // Orion would use sccache if it is installed. An empty wrapper makes Cargo probe rustc anew each time, so both get one.
    operator.set("RUSTC_WRAPPER", "");
    operator.write("orion.json", r#"{"env": {"set": {"RUSTC_WRAPPER": ""}}}"#);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    operator
        .sh(&format!(
            "cp -r '{}'/{{Cargo.toml,Cargo.lock,crates}} .; echo target >.gitignore; git add -A; git commit -qm Orion",
            source.display()
        ))
        .ok();
    operator
        .sh("cargo build --package orion-journal; orion run T -- cargo build --package orion-journal")
        .ok();

    let took = |ran: Ran| Duration::from_micros(ran.text().parse().expect("a number"));
    let (mut outside, mut inside, mut whole) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        outside.push(took(operator.sh(BUILD)));
        let began = Instant::now();
        inside.push(took(operator.run("T", BUILD)));
        whole.push(began.elapsed());
    }
    println!("\nA warm build:");
    bench::report([
        ("outside", outside),
        ("inside", inside),
        ("inside, with Orion's start and end", whole),
    ]);
}
