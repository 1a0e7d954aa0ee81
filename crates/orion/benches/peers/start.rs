//! How long a start takes, alone and in a crowd.

use std::{process::Stdio, time::Instant};

use orion_lab::{Lab, bench};

use crate::{contenders::Contender::*, scale};

const BAREST: &str = "--unshare-all --ro-bind / / true";
const BARE: &str = "--unshare-all --ro-bind / / --dev /dev --proc /proc true";
const CROWD: usize = 50;

pub fn measure(lab: &Lab) {
    // The arguments that Orion gives bubblewrap, with `true` in place of its init.
    lab.script(
        "~/spy/bwrap",
        "printf '%s\\n' \"$@\" >/srv/home/arguments; exec /usr/bin/bwrap \"$@\"",
    );
    lab.sh("orion run T -- true; PATH=$HOME/spy:$PATH orion run T -- true")
        .ok();
    let arguments = lab
        .read("~/arguments")
        .replace("--ro-bind\n/srv/home/spy\n/srv/home/spy\n", "");
    let own: Vec<&str> = arguments
        .lines()
        .take_while(|word| *word != "--")
        .chain(["/usr/bin/true"])
        .collect();
    let large = scale::large_project(lab);

    let bwrap = |arguments: &[&str]| {
        let mut command = lab.command("bwrap");
        command.args(arguments);
        command
    };
    let (bare, mut in_large) = (
        || bwrap(&BARE.split(' ').collect::<Vec<_>>()),
        Orion.run(lab, "T", &["true"]),
    );
    in_large.current_dir(large);
    println!("Starting `true`");
    bench::compare(
        300,
        [
            ("bare bubblewrap", bare()),
            (
                "without --dev and --proc",
                bwrap(&BAREST.split(' ').collect::<Vec<_>>()),
            ),
            ("with Orion's mounts", bwrap(&own)),
            ("Orion", Orion.run(lab, "T", &["true"])),
            ("Orion, 100,000 files, 300 tickets", in_large),
        ],
    );
    let [orion, codex, runtime] =
        [Orion, Codex, SandboxRuntime].map(|contender| (contender.name(), contender.run(lab, "T", &["true"])));
    bench::compare(30, [("bare bubblewrap", bare()), orion, codex, runtime]);
}

pub fn crowd(lab: &Lab) {
    println!("{CROWD} runs started at once in one new project");
    for (place, contender) in [Orion, Codex, SandboxRuntime].into_iter().enumerate() {
        lab.sh(&format!("git clone -q . ~/crowd-{place}")).ok();
        let began = Instant::now();
        let start = |run| {
            let mut command = contender.run(lab, &format!("C-{run}"), &["true"]);
            command
                .current_dir(lab.path(format!("~/crowd-{place}")))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .expect("the contender")
        };
        let children: Vec<_> = (0..CROWD).map(start).collect();
        let succeeded = children
            .into_iter()
            .filter_map(|mut child| child.wait().ok())
            .filter(|status| status.success())
            .count();
        println!(
            "  {:<16} {succeeded} succeeded, in {:.1} s",
            contender.name(),
            began.elapsed().as_secs_f64()
        );
    }
}
