//! How long `orion run KEY -- true` takes in an existing ticket, beside a bare bubblewrap. Run it with `scripts/bench`.

use std::process::ExitCode;

use orion_lab::{Lab, bench};

const ROUNDS: usize = 300;
const BARE: &str = "--unshare-all --ro-bind / / --dev /dev --proc /proc true";

fn main() -> ExitCode {
    bench::for_each_user(env!("CARGO_BIN_EXE_orion"), measure)
}

fn measure(lab: &mut Lab) {
    let large = lab.path("~/large");
    lab.sh("mkdir ~/large; cd ~/large; git init -q
        python3 -c 'import os
for d in range(1000):
    os.mkdir(str(d))
    for f in range(100): open(f\"{d}/{f}\", \"w\").write(f\"{d} {f}\")'
        git add -A; git -c gc.auto=0 commit -qm Start; orion run T -- true; sync")
        .ok();

    let orion = |dir| {
        let mut command = lab.command(&lab.binary);
        command.args(["run", "T", "--", "true"]).current_dir(dir);
        command
    };
    let mut bare = lab.command("bwrap");
    bare.args(BARE.split(' '));
    let commands =
        [("bare bubblewrap", bare), ("orion, 1 file", orion(&lab.checkout)), ("orion, 100,000 files", orion(&large))];
    bench::compare(ROUNDS, commands);
}
