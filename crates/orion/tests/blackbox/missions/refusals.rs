use orion_lab::{KEY, Lab, VPS_ADDRESS, as_root, lab_test};

use super::{GOAL, PREFLIGHT, mission};

#[lab_test]
fn a_missing_engine_or_an_untrusted_vps_is_named(lab: &mut Lab) {
    lab.set("DOCKER_HOST", "unix:///srv/none.sock");
    lab.orion(&PREFLIGHT)
        .exits(125)
        .says("Docker is not running on the local engine");
    lab.script("~/bin/docker", r#"echo '{"Client": {"Version": "4.3.1"}}'"#);
    lab.add_to_path("~/bin");
    lab.orion(&PREFLIGHT).exits(125).says("is Podman");

    let engine = lab.vps();
    let (before, known) = (engine.inventory(), lab.read("~/.ssh/known_hosts"));
    lab.host("down.test");
    let on = |host| lab.orion(&[&PREFLIGHT[..], &["--host", host]].concat()).exits(125);
    on("ssh://deploy@down.test")
        .says("cannot reach deploy@down.test")
        .says("Connection refused");
    on("ssh://stranger@vps").says("refused your ssh login");
    lab.sh("echo '  StrictHostKeyChecking no' >>~/.ssh/config; : >~/.ssh/known_hosts")
        .ok();
    on("vps")
        .says("the host key of vps is unknown")
        .says("accept it with: ssh vps");
    assert_eq!(lab.read("~/.ssh/known_hosts"), "");
    lab.write(
        "~/.ssh/known_hosts",
        format!("{VPS_ADDRESS} {}", lab.read("~/.ssh/id_ed25519.pub")),
    );
    on("vps").says("has changed");
    lab.write("~/.ssh/known_hosts", known);
    mission(lab, &["list", "--host", "vps"]).ok().says("No missions");
    mission(lab, &["list", "--host=-oProxyCommand=x"]).exits(2);
    assert_eq!(engine.inventory(), before);
}

#[lab_test]
fn bad_configuration_and_a_full_disk_leave_nothing_behind(lab: &mut Lab) {
    let engine = lab.docker();
    let before = engine.inventory();
    let start =
        |flags: &[&str]| mission(lab, &[&["start", "hall", GOAL, "--image", "lab-ready"], flags].concat()).exits(125);
    start(&[])
        .says("there is no model configuration")
        .says("orion mission init");
    lab.sh(&format!(
        "echo {KEY} | orion mission init --model anthropic/m --agent-dir ~/own; stat -c %a ~/own ~/own/auth.json"
    ))
    .says("700\n600");
    lab.sh(
        "mkdir -p ~/.pi ~/linked; cp -r ~/own ~/.pi/agent; ln -s .pi/agent ~/alias; ln ~/.pi/agent/auth.json ~/linked",
    )
    .ok();
    for spelling in ["~/.pi/agent", "../.pi/./agent/", "../alias", "../linked"] {
        start(&["--agent-dir", spelling]).says("is your own Pi configuration");
    }
    lab.sh("PI_AGI_SANDBOX_AGENT_DIR=~/alias orion mission init --model a/b")
        .exits(125)
        .says("is your own Pi configuration");
    let own = ["--agent-dir", "~/own"];
    start(&[&own[..], &["--expect", "("]].concat()).says("--expect is not a regular expression");
    mission(lab, &["start", "hall"]).exits(125).says("needs a goal");
    let auth = lab.read("~/own/auth.json");
    for (content, complaint) in [
        (format!("{{\n\"anthropic\": {{\"key\": \"{KEY}\" ]"), "auth.json:2:"),
        ("[]".to_owned(), "not a JSON object"),
        ("{}".to_owned(), "has no key for anthropic"),
        (
            r#"{"anthropic": {"type": "api_key", "key": "$UNSET"}}"#.to_owned(),
            "needs the variable UNSET",
        ),
        (
            r#"{"anthropic": {"type": "oauth", "refresh": "r"}}"#.to_owned(),
            "--pass-login",
        ),
    ] {
        lab.write("~/own/auth.json", content);
        start(&own).says(complaint).never_says(KEY);
    }
    lab.write("~/own/auth.json", auth);
    start(&[&own[..], &["--linux-binary", "README.md"]].concat()).says("is not a Linux program");
    lab.write("~/.orion/config.json", "{\"mission\": {\"hots\": \"vps\"}}");
    start(&own).says("config.json:1:").says("host");
    lab.configure(serde_json::json!({}));
    assert_eq!(engine.inventory(), before);

    as_root(&format!(
        "mount -t tmpfs -o size=1m full {}/volumes",
        engine.data().display()
    ));
    lab.orion(&[&PREFLIGHT[..], &["--image", "lab-ready"]].concat())
        .exits(125)
        .says("the disk of the local engine is full");
    assert_eq!(engine.inventory(), before);
    start(&own).says("the disk of the local engine is full");
    assert_eq!(
        engine
            .sh("docker ps -aq; docker volume ls -q; docker network ls -qf type=custom")
            .text(),
        ""
    );
}

#[lab_test]
fn orion_is_built_on_the_engine_from_a_checkout(lab: &mut Lab) {
    let (engine, _mirror, _site) = (lab.docker(), lab.mirror(), lab.site("site.test"));
    // A real build takes minutes, so this image's cargo only checks what it was given and hands over a program.
    lab.script("~/builder/cargo", r#"grep -q marker crates/orion/Cargo.toml && mkdir -p "target/$7/release" && echo "$RUSTFLAGS" >"target/$7/release/orion""#);
    engine.sh("printf 'FROM lab-base\\nCOPY cargo /usr/bin\\n' | docker build -t rust:1.95-bookworm -f - /srv/home/builder").ok();
    let from = |path| {
        lab.orion(&[&PREFLIGHT[..], &["--image", "lab-ready", "--linux-binary", path]].concat())
            .exits(125)
    };
    from(".").says("is not a checkout of Orion's sources");
    ["Cargo.toml", "Cargo.lock", "crates/orion/Cargo.toml"]
        .iter()
        .for_each(|file| lab.write(file, "marker"));
    from(".")
        .says("building the image orion-linux")
        .says("is not a Linux program");
    from(".").never_says("building the image");
    engine
        .sh("docker run --rm $(docker images -q orion-linux) cat /orion")
        .prints("-Ctarget-feature=+crt-static");
}
