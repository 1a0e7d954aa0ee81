//! Times commands side by side in a lab.

use std::{
    process::{Command, ExitCode, Stdio},
    time::{Duration, Instant},
};

use crate::{Lab, User, in_new_lab};

/// The `main` of a benchmark: measures in one lab as an ordinary user, and in another as root.
pub fn for_each_user(orion: &str, measure: fn(&mut Lab)) -> ExitCode {
    for_users(&["an ordinary user", "root"], orion, measure)
}

/// The same, as an ordinary user only.
pub fn once(orion: &str, measure: fn(&mut Lab)) -> ExitCode {
    for_users(&["an ordinary user"], orion, measure)
}

fn for_users(users: &[&str], orion: &str, measure: fn(&mut Lab)) -> ExitCode {
    let user = if std::env::args().any(|argument| argument == "root") {
        User::Root
    } else {
        User::Ordinary
    };
    if let Some(mut lab) = Lab::entered(orion, user) {
        measure(&mut lab);
        return ExitCode::SUCCESS;
    }
    let measured = |user: &&str| {
        println!("\nAs {user}:");
        in_new_lab(|command| command.arg(user).env("ORION_LAB_DEADLINE", "3600").status())
            .expect("unshare")
            .success()
    };
    if users.iter().all(measured) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// Runs the commands in turn, round after round, so that the machine's noise falls on all alike.
pub fn compare<const N: usize>(rounds: usize, mut commands: [(&str, Command); N]) {
    let mut times = commands.each_ref().map(|(name, _)| (*name, Vec::new()));
    let warm_up = rounds / 10;
    for round in 0..warm_up + rounds {
        for ((name, command), (_, times)) in commands.iter_mut().zip(&mut times) {
            let began = Instant::now();
            assert!(
                command
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .status()
                    .expect("the program")
                    .success(),
                "{name} failed"
            );
            times.extend((round >= warm_up).then(|| began.elapsed()));
        }
    }
    report(times);
}

/// Prints each series' median and 90th percentile, and its median against the first's.
pub fn report<const N: usize>(series: [(&str, Vec<Duration>); N]) {
    let mut first = None;
    for (name, mut times) in series {
        times.sort();
        let [median, high] = [50, 90].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1000.0);
        println!(
            "  {name:<34} median {median:7.2} ms   p90 {high:7.2} ms   {:5.2}x",
            median / *first.get_or_insert(median)
        );
    }
}
