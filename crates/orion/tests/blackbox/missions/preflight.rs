use orion_lab::{Lab, eventually, lab_test};
use rustix::process::Signal;
use serde_json::json;

use super::{GOAL, PREFLIGHT, failed, mission};

fn ready(flags: &[&'static str]) -> Vec<&'static str> {
    [&PREFLIGHT[..], &["--image", "lab-ready"], flags].concat()
}

/// Puts a `docker` first on PATH that rewrites its arguments and its input with sed, as a faulty engine might.
fn tamper(lab: &mut Lab, arguments: &str, input: &str) {
    let docker = lab.sh("PATH=/usr/local/bin:/usr/bin command -v docker").text();
    lab.write("~/bin/arguments.sed", arguments);
    lab.write("~/bin/input.sed", input);
    lab.write("~/bin/docker", format!(r#"#!/bin/bash
        mapfile -t arguments < <(printf '%s\n' "$@" | sed -E -f ~/bin/arguments.sed)
        [ "${{*: -1}}" != install ] || exec {docker} "${{arguments[@]/--network=host/$(sed -n 's/^# //p' ~/bin/input.sed)}}" < <(sed -E -f ~/bin/input.sed)
        exec {docker} "${{arguments[@]}}""#));
    lab.sh("chmod +x ~/bin/docker").ok();
    lab.add_to_path("~/bin");
}

#[lab_test]
fn two_at_once_pass_and_nothing_is_left_however_one_ends(lab: &mut Lab) {
    let (engine, mirror, site) = (lab.docker(), lab.mirror(), lab.site("site.test"));
    engine.sh("docker volume create orion-preflight-theirs; docker network create theirs; docker create --name theirs lab-base true").ok();
    let before = engine.inventory();
    for running in [lab.spawn(&ready(&[])), lab.spawn(&ready(&[]))] {
        let ran = running
            .wait()
            .ok()
            .says("on the local engine")
            .says("root installed hello");
        assert_eq!(ran.stdout.lines().filter(|line| line.starts_with("OK ")).count(), 12);
    }
    assert_eq!((engine.inventory(), site.requests().len()), (before.clone(), 2));
    assert!(mirror.requests().iter().any(|request| request.path.contains("hello_")));

    let under_way = || {
        let running = lab.spawn(&ready(&[]));
        eventually("its containers run", || {
            engine.sh("docker ps").stdout.contains("-agent")
        });
        running
    };
    under_way().signal(Signal::INT).wait().exits(130);
    assert_eq!(engine.inventory(), before);
    under_way().signal(Signal::KILL).wait();
    assert_ne!(engine.inventory(), before);
    lab.orion(&ready(&[]))
        .ok()
        .says("removing what an interrupted preflight left");
    assert_eq!(engine.inventory(), before);
}

#[lab_test]
fn it_builds_the_images_on_a_vps_with_nothing_but_ssh(lab: &mut Lab) {
    let (engine, _site) = (lab.vps(), lab.site("site.test"));
    lab.sh("mkdir ~/only; ln -s /usr/bin/ssh ~/only").ok();
    lab.set("PATH", "/srv/home/only");
    lab.configure(json!({"mission": {"host": "ssh://vps", "base_image": "lab-base"}}));
    let before = engine.inventory();
    lab.orion(&PREFLIGHT)
        .exits(125)
        .says("cannot build the image orion-agent")
        .says("Unable to locate package");
    assert_eq!(engine.inventory(), before);
    let _mirror = lab.mirror();
    lab.orion(&PREFLIGHT)
        .ok()
        .says("on ssh://vps")
        .says("building the image orion-agent")
        .never_says("FAIL");
    assert_eq!(engine.inventory(), before);
    lab.orion(&[&PREFLIGHT[..], &["--local"]].concat())
        .exits(125)
        .says("docker is not on PATH");
}

#[lab_test]
fn each_check_fails_when_its_guard_is_broken(lab: &mut Lab) {
    let (engine, _mirror, _site) = (lab.docker(), lab.mirror(), lab.site("site.test"));
    let keep = ["--json", "--keep-images"];
    let _model = lab.mission_model(|_, _| unreachable!("no agent is started"));

    // An engine that ignores what it is asked for.
    lab.write("~/no-filter.json", r#"{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["seccomp"], "action": "SCMP_ACT_ERRNO", "errnoRet": 0}]}"#);
    let loose = "/^--internal|inhibit_ipv4|^--dns=|^--memory/d\ns|^--shm-size.*|--cap-add=NET_RAW\\n--volume=/srv/home:/home\\n--security-opt=seccomp=/srv/home/no-filter.json|";
    tamper(lab, loose, "# --network=host");
    assert_eq!(
        failed(lab.orion(&ready(&keep))),
        ["tcp", "udp", "dns", "mounts", "capabilities", "limits"]
    );

    // An internal network alone leaves the host's own services open.
    let before = engine.inventory();
    tamper(lab, "/inhibit_ipv4/d", "# --network=host");
    mission(lab, &["start", "hall", GOAL])
        .exits(125)
        .says("the boundary does not hold")
        .says("tcp: connected directly");
    assert_eq!(engine.inventory(), before);

    // Without the seccomp filter, a datagram gets through even a bridge that has no address.
    tamper(
        lab,
        "s|^--shm-size.*|--security-opt=seccomp=/srv/home/no-filter.json|\n/no-new-privileges/d\ns|^--pids-limit.*|--pids-limit=-1|",
        "# --network=host",
    );
    let ran = lab
        .orion(&ready(&keep))
        .says("a datagram reached a canary")
        .says("no-new-privileges is off")
        .says("processes are not bounded");
    assert_eq!(failed(ran), ["udp", "capabilities", "limits"]);

    // A gateway with a gap in its table, no knowledge of its host, a guessable pass and a range too many.
    let mut binary = std::fs::read(&lab.binary).unwrap();
    let rows: Vec<usize> = (4..binary.len() - 8)
        .filter(|at| binary[*at] == 168 && binary[*at..][..4] == [168, 63, 129, 16])
        .collect();
    let is_a_row = |binary: &[u8], at: usize| [at - 4, at + 4].iter().any(|at| binary[*at..][..4] == [32, 0, 0, 0]);
    rows.into_iter()
        .for_each(|at| binary[at] += u8::from(is_a_row(&binary, at)));
    lab.write("~/gappy", binary);
    lab.configure(json!({"network": {"private_ranges": [orion_lab::INTERNET, "172.16.0.0/12"]}}));
    tamper(
        lab,
        "",
        "# --network=none\ns/\"addresses\":[^]]*]/\"addresses\":[]/\ns/(pass..:..)[0-9a-f]{32}/\\100000000000000000000000000000000/g",
    );
    let flags = [
        "--json",
        "--image",
        "lab-ready",
        "--linux-binary",
        "../gappy",
        "--probe-url",
        "https://none.test/",
        "--probe-package",
        "none",
    ];
    assert_eq!(
        failed(mission(lab, &[&["preflight"], &flags[..]].concat())),
        ["https", "install", "private", "host", "metadata", "gateway"]
    );
}
