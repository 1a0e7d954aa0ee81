//! Orion beside its peers, interleaved, in one run. `ORION_BENCH` may name some of its parts.

mod contenders;
mod load;
mod network;
mod scale;
mod start;

use std::process::ExitCode;

use orion_lab::{Lab, bench};

fn main() -> ExitCode {
    match std::env::args().nth(1).as_deref() {
        Some("load") => load::main(),
        _ => bench::once(env!("CARGO_BIN_EXE_orion"), measure),
    }
}

fn measure(lab: &mut Lab) {
    contenders::install(lab);
    let wanted = std::env::var("ORION_BENCH").unwrap_or_default();
    let part = |name: &str, measure: fn(&Lab)| (wanted.is_empty() || wanted.contains(name)).then(|| measure(lab));
    part("network", network::measure);
    part("crowd", start::crowd);
    part("start", start::measure);
    part("ticket", scale::new_ticket);
    part("events", scale::events);
}
