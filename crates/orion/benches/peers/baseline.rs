//! An earlier build of Orion, to compare this one with in the same run.

use std::{path::PathBuf, process::Command};

use orion_lab::Lab;

pub const VARIABLE: &str = "ORION_BENCH_BASELINE";
const PROGRAM: &str = "orion-baseline";

pub struct Baseline {
    /// Its own `ORION_HOME`, so that neither build reads what the other wrote.
    home: PathBuf,
}

pub fn path() -> Option<PathBuf> {
    std::env::var_os(VARIABLE).map(PathBuf::from)
}

/// Puts the baseline, if there is one, beside Orion, with the same settings and a ticket `T` of its own.
pub fn install(lab: &Lab) -> Option<Baseline> {
    let path = path()?;
    assert!(path.is_file(), "{VARIABLE} is no file: {}", path.display());
    lab.mount(&path, &lab.binary.with_file_name(PROGRAM));

    let baseline = Baseline {
        home: lab.path("~/.orion-baseline"),
    };
    let settings = lab.read(lab.orion_home().join("config.json"));
    lab.write(baseline.home.join("config.json"), settings);

    let first_run = baseline.run_true(lab).output().expect("the baseline");
    orion_lab::Ran::from(first_run).ok();
    Some(baseline)
}

impl Baseline {
    pub fn run_true(&self, lab: &Lab) -> Command {
        let mut command = lab.command(PROGRAM);
        command.env("ORION_HOME", &self.home).args(["run", "T", "--", "true"]);
        command
    }
}
