//! `orion mission preflight`: it passes on a sound engine, cleans up, and fails on each broken guard.

use indoc::formatdoc;
use orion_lab::{Engine, INTERNET, Lab, Running, eventually, lab_test};
use rustix::process::Signal;
use serde_json::json;

use super::{
    forum::GOAL,
    support::{PREFLIGHT, failed_checks, mission, preflight},
};

const READY_IMAGE: [&str; 2] = ["--image", "lab-ready"];
const NUMBER_OF_CHECKS: usize = 12;

fn spawn_preflight(lab: &Lab) -> Running {
    lab.spawn(&[&PREFLIGHT[..], &READY_IMAGE].concat())
}

#[lab_test]
fn two_at_once_pass_and_nothing_is_left_however_one_ends(lab: &mut Lab) {
    let engine = lab.docker();
    let mirror = lab.mirror();
    let site = lab.site("site.test");
    // Someone else's things must stay, even with a name like Orion's.
    engine.sh("docker volume create orion-preflight-theirs").ok();
    engine.sh("docker network create theirs").ok();
    engine.sh("docker create --name theirs lab-base true").ok();
    let before = engine.inventory();

    two_at_once_pass_every_check(lab);
    assert_eq!(site.requests().len(), 2);
    assert!(mirror.requests().iter().any(|request| request.path.contains("hello_")));
    assert_eq!(engine.inventory(), before);

    an_interrupted_one_cleans_up(lab, &engine, &before);
    what_a_killed_one_leaves_is_removed_by_the_next(lab, &engine, &before);
}

fn two_at_once_pass_every_check(lab: &Lab) {
    for running in [spawn_preflight(lab), spawn_preflight(lab)] {
        let ran = running.wait().ok();

        let output = ran.says("on the local engine").says("root installed hello").stdout;
        let passed = output.lines().filter(|line| line.starts_with("OK "));
        assert_eq!(passed.count(), NUMBER_OF_CHECKS, "{output}");
    }
}

fn preflight_under_way(lab: &Lab, engine: &Engine) -> Running {
    let running = spawn_preflight(lab);
    eventually("its containers run", || {
        engine.sh("docker ps").text().contains("-agent")
    });
    running
}

fn an_interrupted_one_cleans_up(lab: &Lab, engine: &Engine, inventory_before: &str) {
    let running = preflight_under_way(lab, engine);

    running.signal(Signal::INT).wait().exits(130);

    assert_eq!(engine.inventory(), inventory_before);
}

fn what_a_killed_one_leaves_is_removed_by_the_next(lab: &Lab, engine: &Engine, inventory_before: &str) {
    preflight_under_way(lab, engine).signal(Signal::KILL).wait();
    assert_ne!(engine.inventory(), inventory_before);

    let next = preflight(lab, &READY_IMAGE);

    next.ok().says("removing what an interrupted preflight left");
    assert_eq!(engine.inventory(), inventory_before);
}

#[lab_test]
fn it_builds_the_images_on_a_vps_with_nothing_but_ssh(lab: &mut Lab) {
    let engine = lab.vps();
    let _site = lab.site("site.test");
    lab.sh("mkdir ~/only; ln -s /usr/bin/ssh ~/only").ok();
    let only_ssh = lab.path("~/only");
    lab.set("PATH", only_ssh);
    lab.configure(json!({"mission": {"host": "ssh://vps", "base_image": "lab-base"}}));
    let before = engine.inventory();
    preflight(lab, &["--local"]).exits(125).says("docker is not on PATH");

    let without_a_mirror = preflight(lab, &[]);

    without_a_mirror
        .exits(125)
        .says("cannot build the image orion-agent")
        .says("Unable to locate package");
    assert_eq!(engine.inventory(), before);

    let _mirror = lab.mirror();
    let with_a_mirror = preflight(lab, &[]);

    with_a_mirror
        .ok()
        .says("on ssh://vps")
        .says("building the image orion-agent")
        .never_says("FAIL");
    assert_eq!(engine.inventory(), before);
}

/// How a faulty engine differs from a sound one.
struct FaultyEngine<'a> {
    /// Commands for `sed -E` that edit docker's arguments, which are given to it one a line.
    argument_edits: &'a [&'a str],
    /// The same for the input of the container that installs Orion's files.
    installer_input_edits: &'a [&'a str],
    /// The installer learns the host's addresses only on the network `host`.
    installer_network: &'a str,
}

impl FaultyEngine<'_> {
    const SOUND: Self = Self {
        argument_edits: &[],
        installer_input_edits: &[],
        installer_network: "host",
    };

    /// Puts a `docker` first on PATH that makes the edits and runs the real one.
    fn install(&self, lab: &mut Lab) {
        let docker = lab.sh("PATH=/usr/local/bin:/usr/bin command -v docker").text();
        let network = self.installer_network;
        let wrapper = formatdoc! {r#"
            #!/bin/bash
            mapfile -t arguments < <(printf '%s\n' "$@" | sed -E -f ~/bin/arguments.sed)
            if [ "${{*: -1}}" = install ]; then
                exec {docker} "${{arguments[@]/--network=host/--network={network}}}" < <(sed -E -f ~/bin/input.sed)
            fi
            exec {docker} "${{arguments[@]}}"
        "#};
        lab.write("~/bin/arguments.sed", self.argument_edits.join("\n"));
        lab.write("~/bin/input.sed", self.installer_input_edits.join("\n"));
        lab.write("~/bin/docker", wrapper);
        lab.sh("chmod +x ~/bin/docker").ok();
        lab.add_to_path("~/bin");
    }
}

/// `--shm-size` marks the agent's container, so this adds to that one a profile that makes Orion's filter do nothing.
const WITHOUT_SECCOMP: &str = r"s|^--shm-size.*|&\n--security-opt=seccomp=/srv/home/no-filter.json|";
const WITH_A_HOST_ADDRESS_ON_THE_BRIDGE: &str = "/inhibit_ipv4/d";
const JSON_AND_KEEP_IMAGES: [&str; 4] = ["--image", "lab-ready", "--json", "--keep-images"];

#[lab_test]
fn each_check_fails_when_its_guard_is_broken(lab: &mut Lab) {
    let engine = lab.docker();
    let _mirror = lab.mirror();
    let _site = lab.site("site.test");
    let model = lab.mission_model(|_, _| unreachable!("no agent is started"));
    let no_filter = json!({
        "defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [{"names": ["seccomp"], "action": "SCMP_ACT_ERRNO", "errnoRet": 0}],
    });
    lab.write("~/no-filter.json", no_filter.to_string());

    an_engine_that_ignores_what_it_is_asked_for_fails(lab);
    no_mission_starts_where_the_hosts_services_are_open(lab, &engine);
    without_seccomp_a_datagram_passes_even_a_bridge_with_no_address(lab);
    a_faulty_gateway_and_unreachable_probes_fail(lab);

    assert_eq!(model.site.requests().len(), 0, "an agent was started");
}

fn an_engine_that_ignores_what_it_is_asked_for_fails(lab: &mut Lab) {
    let engine = FaultyEngine {
        argument_edits: &[
            "/^--internal|^--dns=|^--memory/d",
            WITH_A_HOST_ADDRESS_ON_THE_BRIDGE,
            WITHOUT_SECCOMP,
            r"s|^--shm-size|--cap-add=NET_RAW\n--volume=/srv/home:/home\n&|",
        ],
        ..FaultyEngine::SOUND
    };
    engine.install(lab);

    let failed = failed_checks(preflight(lab, &JSON_AND_KEEP_IMAGES));

    assert_eq!(failed, ["tcp", "udp", "dns", "mounts", "capabilities", "limits"]);
}

/// An internal network alone leaves them open.
fn no_mission_starts_where_the_hosts_services_are_open(lab: &mut Lab, engine: &Engine) {
    let before = engine.inventory();
    let faulty = FaultyEngine {
        argument_edits: &[WITH_A_HOST_ADDRESS_ON_THE_BRIDGE],
        ..FaultyEngine::SOUND
    };
    faulty.install(lab);

    let started = mission(lab, &["start", "hall", GOAL]);

    started
        .exits(125)
        .says("the boundary does not hold")
        .says("tcp: connected directly");
    assert_eq!(engine.inventory(), before);
}

fn without_seccomp_a_datagram_passes_even_a_bridge_with_no_address(lab: &mut Lab) {
    let engine = FaultyEngine {
        argument_edits: &[
            WITHOUT_SECCOMP,
            "/no-new-privileges/d",
            "s|^--pids-limit.*|--pids-limit=-1|",
        ],
        ..FaultyEngine::SOUND
    };
    engine.install(lab);

    let ran = preflight(lab, &JSON_AND_KEEP_IMAGES);

    let ran = ran
        .says("a datagram reached a canary")
        .says("no-new-privileges is off")
        .says("processes are not bounded");
    assert_eq!(failed_checks(ran), ["udp", "capabilities", "limits"]);
}

/// The gateway has a gap in its table, no knowledge of its host, a token that can be guessed and a range too many.
fn a_faulty_gateway_and_unreachable_probes_fail(lab: &mut Lab) {
    lab.write("~/faulty-orion", orion_with_a_gap_in_its_address_table(lab));
    lab.configure(json!({"network": {"private_ranges": [INTERNET, "172.16.0.0/12"]}}));
    let engine = FaultyEngine {
        argument_edits: &[],
        installer_input_edits: &[
            r#"s/"addresses":[^]]*]/"addresses":[]/"#,
            r"s/(pass..:..)[0-9a-f]{32}/\100000000000000000000000000000000/g",
        ],
        installer_network: "none",
    };
    engine.install(lab);

    let ran = lab.sh(
        "orion mission preflight --json --image lab-ready --linux-binary ../faulty-orion \
         --probe-url https://none.test/ --probe-package none",
    );

    let failed = failed_checks(ran);
    assert_eq!(failed, ["https", "install", "private", "host", "metadata", "gateway"]);
}

/// A copy of the binary in whose table one metadata address is off by one.
///
/// Preflight only asks the gateway for its verdict on that address. Nothing dials it.
fn orion_with_a_gap_in_its_address_table(lab: &Lab) -> Vec<u8> {
    const ADDRESS: [u8; 4] = [168, 63, 129, 16];
    // A row of the table has the prefix length beside the address. The probe's own copy has not, and must stay.
    const PREFIX_LENGTH: [u8; 4] = 32_u32.to_le_bytes();

    let mut binary = std::fs::read(&lab.binary).unwrap();
    let mut rows_changed = 0;
    for at in 4..binary.len() - 8 {
        // Comparing the first byte alone is much faster in a debug build.
        let is_the_address = binary[at] == ADDRESS[0] && binary[at..at + 4] == ADDRESS;
        if is_the_address && (binary[at - 4..at] == PREFIX_LENGTH || binary[at + 4..at + 8] == PREFIX_LENGTH) {
            binary[at] += 1;
            rows_changed += 1;
        }
    }
    assert!(rows_changed > 0, "the table's row was not found in the binary");
    binary
}
