//! The target for a ticket's logs.

use std::fs;

use orion_journal::{Files, Tally};

const RUN_ID: &str = "r";

/// Reads `input` both as a ticket's shared log and as the log of a run.
pub fn logs(input: &[u8]) {
    let directory = tempfile::tempdir().expect("a scratch directory can be made");
    let files = Files::new(directory.path());
    fs::create_dir(files.logs()).expect("the directory of logs can be made");
    for path in [files.shared(), files.events(RUN_ID)] {
        fs::write(path, input).expect("a log can be written");
    }

    // Only a panic is a fault. An error is not: for example, a run's id in the log can be too long for a file name.
    let _ = orion_journal::runs(&files);
    let _ = orion_journal::verify(&files, |_| true);
    let _ = Tally::of_run(&files, RUN_ID);
}
