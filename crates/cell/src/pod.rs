//! What Orion does in a pod because a cluster does not: a firewall, a check of it at every start, and a bound on processes.

use std::{
    io,
    net::{IpAddr, SocketAddr, TcpStream},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use orion_engine::{BUNDLE, BUNDLE_VOLUME, DECOYS_VARIABLE, GATEWAY_PORT, GATEWAY_VARIABLE, PROCESSES_VARIABLE};

use crate::{canary::BRIEF, probe::in_parallel, proof::field};

const LOOK: Duration = Duration::from_millis(500);
/// How long a network plugin may take to apply a policy to a new pod.
const LATE: Duration = Duration::from_secs(30);

fn gateway() -> io::Result<IpAddr> {
    std::env::var(GATEWAY_VARIABLE)
        .map_err(io::Error::other)?
        .parse()
        .map_err(io::Error::other)
}

/// The init container.
pub fn furnish(with_firewall: bool) -> io::Result<()> {
    crate::install::copy(Path::new(BUNDLE), Path::new(BUNDLE_VOLUME))?;
    fs_err::create_dir_all(Path::new(BUNDLE_VOLUME).join("config"))?;
    let raised: io::Result<()> = match with_firewall {
        #[cfg(target_os = "linux")]
        true => crate::firewall::raise(gateway()?),
        _ => Ok(()),
    };
    raised.map_err(|error| {
        let remedy = r#"If the cluster enforces NetworkPolicy, set kubernetes.network to "network-policy""#;
        io::Error::other(format!("the pod's kernel takes no nftables rules ({error}). {remedy}"))
    })
}

/// A helper pod, in which programs are run until it is deleted.
pub fn idle() -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    crate::runtime()?.block_on(async {
        signal(SignalKind::terminate())?.recv().await;
        Ok(())
    })
}

/// Empty outside a pod.
pub fn decoys() -> Vec<SocketAddr> {
    let parse = |word: &str| {
        let (address, port) = word.rsplit_once(':')?;
        Some(SocketAddr::new(address.parse().ok()?, port.parse().ok()?))
    };
    std::env::var(DECOYS_VARIABLE)
        .unwrap_or_default()
        .split_whitespace()
        .filter_map(parse)
        .collect()
}

/// Returns once the door is open and every decoy is closed. The cluster restarts pods while no operator is watching, and
/// may apply a policy late or never. `on_leak` is told of a decoy that has stayed open for longer than a late one would.
pub fn await_confinement(on_leak: impl Fn(SocketAddr)) -> io::Result<()> {
    let (decoys, is_open) = (decoys(), |to: &SocketAddr| {
        TcpStream::connect_timeout(to, BRIEF).is_ok()
    });
    if decoys.is_empty() {
        return Ok(());
    }
    let (door, mut leaks_since) = ((gateway()?, GATEWAY_PORT).into(), None);
    loop {
        // While the gateway is down, the silence of its decoy would prove nothing.
        if is_open(&door) {
            match in_parallel(&decoys, is_open).first() {
                None if is_open(&door) => return Ok(()),
                None => {}
                Some(reached) => {
                    eprintln!(
                        "orion: this pod can reach {reached}, so no agent is started. Check with: orion mission preflight"
                    );
                    if leaks_since.get_or_insert_with(Instant::now).elapsed() >= LATE {
                        on_leak(**reached);
                    }
                    thread::sleep(20 * LOOK);
                }
            }
        }
        thread::sleep(LOOK);
    }
}

pub fn process_limit() -> Option<u64> {
    std::env::var(PROCESSES_VARIABLE).ok()?.parse().ok()
}

/// Calls `on_excess` when the container has too many processes. A burst can overshoot between two looks.
pub fn watch_processes(on_excess: impl Fn() + Send + 'static) {
    let Some(limit) = process_limit() else { return };
    let threads = |entry: std::fs::DirEntry| {
        entry.file_name().to_str()?.parse::<u32>().ok()?;
        field(&std::fs::read_to_string(entry.path().join("status")).ok()?, "Threads")
            .parse::<u64>()
            .ok()
    };
    thread::spawn(move || {
        loop {
            thread::sleep(LOOK);
            if std::fs::read_dir("/proc")
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(threads)
                .sum::<u64>()
                > limit
            {
                eprintln!("orion: there are more than {limit} processes and threads, so they are ended");
                on_excess();
            }
        }
    });
}
