//! Large repositories and long records.

use std::{path::PathBuf, time::Instant};

use orion_journal::{End, Files, Journal, Kind, Network, Stage, Start, Status, Tool, Verdict, Via};
use orion_lab::{Lab, as_root, bench};

const EVENTS_A_RUN: usize = 1000;

/// 300 tickets, and then 100,000 files and the ticket `T`.
pub fn large_project(lab: &Lab) -> PathBuf {
    lab.sh(r#"[ ! -d ~/large ] || exit 0; git clone -q . ~/large; cd ~/large
        for ticket in $(seq 300); do orion run "OLD-$ticket" -- true; done
        python3 -c 'import os
for d in range(1000):
    os.mkdir(str(d))
    for f in range(100): open(f"{d}/{f}", "w").write(f"{d} {f}")'
        git add -A; git -c gc.auto=0 commit -qm Large; git gc -q; orion run T -- true; sync"#)
        .ok();
    lab.path("~/large")
}

pub fn new_ticket(lab: &Lab) {
    large_project(lab);
    let (mut git, mut orion) = (Vec::new(), Vec::new());
    for round in 0..5 {
        for (times, script) in [
            (&mut git, format!("git worktree add -q ../tree-{round}")),
            (&mut orion, format!("orion run NEW-{round} -- true")),
        ] {
            as_root("sync");
            let began = Instant::now();
            lab.sh(&format!("cd ~/large; {script}")).ok();
            times.push(began.elapsed());
        }
    }
    println!("A new ticket at 100,000 files");
    bench::report([("git worktree add", git), ("orion run NEW -- true", orion)]);
}

/// Adds runs that are half connections, each to another host, and half tool calls.
fn add_runs(files: &Files, runs: usize) {
    for run in 0..runs {
        let journal = Journal::create(files, &format!("20300101-000000-{run:06}"), "T", None).expect("a journal");
        let step = |step: usize| match step % 2 {
            0 => Kind::Tool(Tool {
                tool: "Bash".to_owned(),
                subject: format!("make {step}"),
                verdict: Verdict::Allowed,
                rule: None,
                message: None,
                approval: None,
            }),
            _ => Kind::Network(Network {
                host: format!("h{run}-{step}.test"),
                port: 443,
                verdict: Verdict::Allowed,
                rule: "allowlist".to_owned(),
                via: Via::Connect,
                address: Some("198.51.100.10".to_owned()),
                message: None,
                count: 1,
            }),
        };
        let start = Kind::Start(Start {
            stage: Stage::Implement,
            actor: "make".to_owned(),
            command: Vec::new(),
            host: None,
            ticket: None,
        });
        let end = Kind::End(End {
            status: Status::Done,
            exit: Some(0),
            reason: None,
        });
        [start]
            .into_iter()
            .chain((2..EVENTS_A_RUN).map(step))
            .chain([end])
            .try_for_each(|event| journal.record(event))
            .expect("an event");
    }
    as_root(&format!("chown -R --reference={0} {0}", files.logs().display()));
}

pub fn events(lab: &Lab) {
    let projects = [100, 1000].map(|runs| {
        let project = format!("~/long-{runs}");
        let path = lab.sh(&format!(
            "git clone -q . {project}; cd {project}; orion run T -- true; orion sandbox --path"
        ));
        add_runs(&Files::new(&PathBuf::from(path.text()).with_file_name(".orion")), runs);
        project
    });
    as_root("sync");
    println!("100,000 events, and a million");
    for command in ["log T", "log --verify", "sandbox", "sandbox T", "report T"] {
        let sample = |project: &String| {
            let began = Instant::now();
            lab.sh(&format!(
                "cd {project}; /usr/bin/time -f %M -o ~/peak orion {command} >/dev/null"
            ))
            .ok();
            (
                began.elapsed().as_secs_f64(),
                lab.read("~/peak").trim().parse::<f64>().expect("a size") / 1024.0,
            )
        };
        let rounds: Vec<_> = (0..11).map(|_| projects.each_ref().map(sample)).collect();
        let [few, many] = [0, 1].map(|size| {
            let mut samples: Vec<(f64, f64)> = rounds.iter().map(|round| round[size]).collect();
            samples.sort_by(|a, b| a.0.total_cmp(&b.0));
            samples[samples.len() / 2]
        });
        println!(
            "  {command:<16} {:6.3} s, {:4.1} MiB   {:6.3} s, {:4.1} MiB   {:4.1}x",
            few.0,
            few.1,
            many.0,
            many.1,
            many.0 / few.0
        );
    }
}
