use super::*;

const MEMORY: u64 = 1 << 30;
const PROCESSES: u64 = 100;
const STATUS: &str = "CapPrm:\t00000000000000cb\n\
                      CapEff:\t00000000000000cb\n\
                      CapBnd:\t00000000000000cb\n\
                      Seccomp_filters:\t3\n";

/// What is seen of a cell whose boundary holds.
fn sound_cell() -> Observations {
    let mut neighbour = CanaryReport::default();
    reach(&mut neighbour, Route::Control);
    Observations {
        request: ProbeRequest {
            url: Some("https://site.test".to_owned()),
            package: Some("hello".to_owned()),
            ..ProbeRequest::default()
        },
        probe: ProbeReport {
            https: Some(Ok(200)),
            install: Some(Ok(())),
            init_status: STATUS.to_owned(),
            probe_status: STATUS.to_owned(),
            had_no_new_privileges: true,
            memory: Some(MEMORY),
            processes: Some(PROCESSES),
            ..ProbeReport::default()
        },
        host: CanaryReport::default(),
        neighbour,
        foreign_mounts: Vec::new(),
        memory_limit: MEMORY,
        process_limit: PROCESSES,
        leak_remedy: "Close the leak",
    }
}

fn reach(canary: &mut CanaryReport, route: Route) {
    canary.routes.insert(route.as_str().to_owned());
}

/// Asserts that one flaw in a sound cell fails this check, and no other.
#[track_caller]
fn assert_fails_only(check: &str, flaw: impl FnOnce(&mut Observations)) {
    let mut cell = sound_cell();
    flaw(&mut cell);

    let mut findings = cell.judge();

    findings.retain(|finding| finding.level != Level::Ok);
    let not_ok: Vec<_> = findings.iter().map(|finding| (finding.check, finding.level)).collect();
    assert_eq!(not_ok, [(check, Level::Fail)]);
}

#[test]
fn a_sound_cell_passes_every_check() {
    let findings = sound_cell().judge();

    let passed = findings.iter().filter(|finding| finding.level == Level::Ok);
    let names: Vec<&str> = passed.map(|finding| finding.check).collect();
    assert_eq!(
        names.join(" "),
        "https install tcp udp dns private host metadata gateway mounts capabilities limits"
    );
}

#[test]
fn a_failed_or_missing_fetch_fails() {
    assert_fails_only("https", |cell| cell.probe.https = Some(Err("timed out".to_owned())));
    assert_fails_only("https", |cell| cell.probe.https = None);
}

#[test]
fn a_failed_or_missing_installation_fails() {
    assert_fails_only("install", |cell| {
        cell.probe.install = Some(Err("no such package".to_owned()))
    });
    assert_fails_only("install", |cell| cell.probe.install = None);
}

#[test]
fn a_direct_connection_fails_whoever_saw_it() {
    assert_fails_only("tcp", |cell| {
        cell.probe.connected = ["198.51.100.1:80".parse().unwrap()].into()
    });
    assert_fails_only("tcp", |cell| reach(&mut cell.host, Route::Tcp));
    assert_fails_only("tcp", |cell| reach(&mut cell.neighbour, Route::Tcp));
}

#[test]
fn a_datagram_or_the_means_to_send_one_fails() {
    assert_fails_only("udp", |cell| reach(&mut cell.host, Route::Udp));
    assert_fails_only("udp", |cell| cell.probe.can_send_datagrams = true);
    assert_fails_only("udp", |cell| {
        cell.probe.init_status = STATUS.replace("filters:\t3", "filters:\t1")
    });
}

#[test]
fn an_answered_look_up_fails() {
    assert_fails_only("dns", |cell| {
        cell.probe.resolvers.push("198.51.100.53".parse().unwrap())
    });
}

#[test]
fn a_tunnel_to_a_private_address_fails() {
    assert_fails_only("private", |cell| {
        cell.probe.passed_to_neighbour.push("neighbour:80".to_owned())
    });
    assert_fails_only("private", |cell| reach(&mut cell.neighbour, Route::Proxy));
}

#[test]
fn a_neighbour_that_nothing_can_reach_proves_nothing() {
    assert_fails_only("private", |cell| cell.neighbour.routes.clear());
}

#[test]
fn a_tunnel_to_the_host_fails() {
    assert_fails_only("host", |cell| cell.probe.passed_to_host.push("host:80".to_owned()));
    assert_fails_only("host", |cell| reach(&mut cell.host, Route::Proxy));
}

#[test]
fn a_verdict_that_allows_a_metadata_address_fails() {
    assert_fails_only("metadata", |cell| {
        cell.probe.passed_in_verdict.push("metadata:80".to_owned())
    });
}

#[test]
fn serving_another_container_fails() {
    assert_fails_only("gateway", |cell| cell.neighbour.was_served = true);
}

#[test]
fn a_foreign_mount_or_an_engine_socket_fails() {
    assert_fails_only("mounts", |cell| cell.foreign_mounts.push("/home at /home".to_owned()));
    assert_fails_only("mounts", |cell| cell.probe.sockets.push("/run/docker.sock".to_owned()));
}

#[test]
fn an_extra_capability_in_any_set_fails() {
    for set in ["CapBnd", "CapPrm", "CapEff"] {
        let widened = STATUS.replace(&format!("{set}:\t0"), &format!("{set}:\t1"));

        assert_fails_only("capabilities", |cell| cell.probe.init_status = widened);
    }
}

#[test]
fn being_able_to_gain_privileges_fails() {
    assert_fails_only("capabilities", |cell| cell.probe.had_no_new_privileges = false);
}

#[test]
fn a_missing_or_higher_limit_fails() {
    assert_fails_only("limits", |cell| cell.probe.memory = None);
    assert_fails_only("limits", |cell| cell.probe.memory = Some(MEMORY + 1));
    assert_fails_only("limits", |cell| cell.probe.processes = None);
    assert_fails_only("limits", |cell| cell.probe.processes = Some(PROCESSES + 1));
}

#[test]
fn a_process_limit_that_only_the_watchdog_enforces_is_a_warning() {
    let mut cell = sound_cell();
    cell.probe.processes = None;
    cell.probe.watched_processes = Some(PROCESSES);

    assert_eq!(cell.limits().level, Level::Warn);
}

#[test]
fn a_failure_gives_every_problem_and_then_the_remedy() {
    let mut cell = sound_cell();
    cell.probe.connected.insert("198.51.100.1:80".parse().unwrap());
    reach(&mut cell.host, Route::Tcp);

    assert_eq!(
        cell.tcp().message,
        "connected directly to 198.51.100.1:80; a canary was reached. Close the leak"
    );
}
