//! The program that `scripts/fuzz` runs. `ORION_FUZZ` names the target.
#![no_main]

use std::sync::LazyLock;

use orion_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("ORION_FUZZ").unwrap_or_default();
    TARGETS
        .iter()
        .find(|target| target.name == name)
        .expect("ORION_FUZZ names no parser")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| (TARGET.run)(input));
