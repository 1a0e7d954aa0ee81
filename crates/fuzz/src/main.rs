//! The program that `scripts/fuzz` runs. `ORION_FUZZ` names the parser.
#![no_main]

use std::sync::LazyLock;

static PARSER: LazyLock<orion_fuzz::Parser> = LazyLock::new(|| {
    let name = std::env::var("ORION_FUZZ").unwrap_or_default();
    orion_fuzz::PARSERS
        .into_iter()
        .find(|(known, _)| *known == name)
        .expect("ORION_FUZZ names no parser")
        .1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| PARSER(input));
