//! Throughput, new connections, held tunnels and memory.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
};

use orion_lab::{Lab, eventually};

use crate::{
    contenders::{Contender, Contender::*, HOST, SQUID},
    load,
};

const ROUNDS: usize = 5;

struct Sample {
    figures: Vec<f64>,
    /// The peak resident memory of each of the contender's processes, in MiB.
    peaks: Vec<f64>,
}

/// Of a process and all below it, less the load itself.
fn peaks(pid: &str, found: &mut Vec<f64>) {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let peak = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?
            .split_whitespace()
            .next()?
            .parse::<f64>()
            .ok()
    });
    found.extend(
        peak.filter(|_| !status.starts_with("Name:\tpeers"))
            .map(|kib| kib / 1024.0),
    );
    for task in fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten()
    {
        fs::read_to_string(task.path().join("children"))
            .unwrap_or_default()
            .split_whitespace()
            .for_each(|child| peaks(child, found));
    }
}

fn sample(lab: &Lab, contender: Contender, work: &str) -> Sample {
    let squid = (contender == Squid).then(|| {
        let squid = lab
            .command("/usr/sbin/squid")
            .args(["-N", "-f", "/srv/home/squid.conf"])
            .spawn()
            .expect("squid");
        eventually("squid listens", || {
            std::net::TcpStream::connect(&SQUID["http://".len()..]).is_ok()
        });
        squid
    });
    let mut command = contender.run(lab, "T", &["peers", "load", work]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("the contender");
    let (mut line, mut found) = (String::new(), Vec::new());
    BufReader::new(child.stdout.as_mut().expect("stdout"))
        .read_line(&mut line)
        .expect("its figures");
    peaks(&squid.as_ref().unwrap_or(&child).id().to_string(), &mut found);
    let ended = child.wait_with_output().expect("wait");
    assert!(
        !line.is_empty(),
        "{}: {}",
        contender.name(),
        String::from_utf8_lossy(&ended.stderr)
    );
    if let Some(mut squid) = squid {
        squid.kill().and_then(|()| squid.wait()).expect("kill");
    }
    Sample {
        figures: line
            .split_whitespace()
            .map(|figure| figure.parse().expect("a number"))
            .collect(),
        peaks: found,
    }
}

fn median(samples: &[Sample], of: impl Fn(&Sample) -> f64) -> f64 {
    let mut figures: Vec<f64> = samples.iter().map(of).collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

pub fn measure(lab: &Lab) {
    load::raise_descriptor_limit();
    let listener = lab.listen(lab.host(HOST), 443);
    std::thread::spawn(move || load::serve(listener));
    let contenders = [Direct, Orion, Squid, Codex, SandboxRuntime];
    let interleaved = |work, rounds| {
        let mut samples = contenders.map(|contender| (contender.name(), Vec::new()));
        for _ in 0..rounds {
            contenders
                .iter()
                .zip(&mut samples)
                .for_each(|(contender, (_, samples))| samples.push(sample(lab, *contender, work)));
        }
        samples
    };
    let memory = |samples: &[Sample]| {
        let largest = median(samples, |sample| sample.peaks.iter().copied().fold(0.0, f64::max));
        let (sum, processes) = (
            median(samples, |sample| sample.peaks.iter().fold(0.0, |sum, peak| sum + peak)),
            samples[0].peaks.len(),
        );
        format!("peak {largest:.1} MiB in the largest of {processes} processes, {sum:.1} MiB in all")
    };

    println!("A download of 1 GiB");
    let downloads = interleaved("download", ROUNDS);
    let direct = median(&downloads[0].1, |sample| sample.figures[0]);
    for (name, samples) in &downloads {
        let speed = median(samples, |sample| sample.figures[0]);
        println!(
            "  {name:<16} {speed:5.2} GiB/s  {:4.2}x  {}",
            speed / direct,
            memory(samples)
        );
    }
    println!("New connections, one at a time");
    for (name, samples) in interleaved("connect", ROUNDS) {
        let [rate, slow] = [0, 1].map(|place| median(&samples, |sample| sample.figures[place]));
        println!("  {name:<16} {rate:6.0} a second, p99 {slow:.2} ms");
    }
    println!("{} tunnels held open", load::TUNNELS);
    for (name, samples) in interleaved("hold", 1) {
        println!("  {name:<16} {:4} held, {}", samples[0].figures[0], memory(&samples));
    }
}
