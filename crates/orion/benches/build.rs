//! A warm `cargo build` of one of Orion's crates after an edit, inside a ticket and outside. Run it with `scripts/bench`.
//!
//! It fetches real dependencies once, so it runs on this machine rather than in a lab. The timed builds are offline.

use std::path::Path;

use orion_lab::{Operator, bench};

const ROUNDS: usize = 20;
const BUILD: &str = "touch crates/policy/src/lib.rs; cargo build --quiet --offline --package orion-journal";

fn main() {
    let (_dir, operator) = Operator::on_this_machine(env!("CARGO_BIN_EXE_orion"), env!("CARGO"));
    // Orion would use sccache if it is installed, and Cargo outside would not.
    operator.write("orion.json", r#"{"env": {"set": {"RUSTC_WRAPPER": ""}}}"#);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    operator
        .sh(&format!(
            "cp -r '{}'/{{Cargo.toml,Cargo.lock,crates}} .; echo target >.gitignore; git add -A; git commit -qm Orion",
            source.display()
        ))
        .ok();
    operator.sh("cargo build --package orion-journal; orion run T -- cargo build --package orion-journal").ok();

    let (mut outside, mut inside) = (operator.command("sh"), operator.command(&operator.binary));
    outside.args(["-c", BUILD]);
    inside.args(["run", "T", "--", "sh", "-c", BUILD]);
    println!("\nA warm build:");
    bench::compare(ROUNDS, [("outside", outside), ("inside, with Orion's start and end", inside)]);
}
