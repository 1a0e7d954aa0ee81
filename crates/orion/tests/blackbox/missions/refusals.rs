//! What keeps a mission from starting is named, and leaves nothing behind.

use indoc::indoc;
use orion_lab::{Engine, KEY, Lab, Ran, VPS_ADDRESS, as_root, lab_test};
use serde_json::json;

use super::{
    forum::GOAL,
    support::{assert_nothing_is_left, mission, preflight},
};

const MISSION_CONFIGURATION: [&str; 2] = ["--agent-dir", "~/own"];

#[lab_test]
fn an_engine_that_is_not_running_is_named(lab: &mut Lab) {
    lab.set("DOCKER_HOST", "unix:///srv/none.sock");

    let ran = preflight(lab, &[]);

    ran.exits(125).says("Docker is not running on the local engine");
}

#[lab_test]
fn podman_in_dockers_place_is_named(lab: &mut Lab) {
    lab.set("DOCKER_HOST", "unix:///srv/none.sock");
    lab.script("~/bin/docker", r#"echo '{"Client": {"Version": "4.3.1"}}'"#);
    lab.add_to_path("~/bin");

    let ran = preflight(lab, &[]);

    ran.exits(125).says("is Podman");
}

#[lab_test]
fn a_host_that_ssh_would_take_for_an_option_is_refused(lab: &mut Lab) {
    let ran = mission(lab, &["list", "--host=-oProxyCommand=x"]);

    ran.exits(2).says("invalid value '-oProxyCommand=x'");
}

#[lab_test]
fn a_vps_that_is_down_or_untrusted_is_named(lab: &mut Lab) {
    let engine = lab.vps();
    let before = engine.inventory();
    let true_host_key = lab.read("~/.ssh/known_hosts");

    a_host_without_sshd_is_named(lab);
    a_refused_login_is_named(lab);
    an_unknown_host_key_is_refused_whatever_ssh_is_set_to(lab);
    a_changed_host_key_is_refused(lab);

    lab.write("~/.ssh/known_hosts", true_host_key);
    mission(lab, &["list", "--host", "vps"]).ok().says("No missions");
    assert_eq!(engine.inventory(), before);
}

fn a_host_without_sshd_is_named(lab: &Lab) {
    lab.host("down.test");

    let ran = preflight(lab, &["--host", "ssh://deploy@down.test"]);

    ran.exits(125)
        .says("cannot reach deploy@down.test")
        .says("Connection refused");
}

fn a_refused_login_is_named(lab: &Lab) {
    let ran = preflight(lab, &["--host", "ssh://stranger@vps"]);

    ran.exits(125).says("refused your ssh login");
}

fn an_unknown_host_key_is_refused_whatever_ssh_is_set_to(lab: &Lab) {
    lab.sh("echo '  StrictHostKeyChecking no' >>~/.ssh/config").ok();
    lab.write("~/.ssh/known_hosts", "");

    let ran = preflight(lab, &["--host", "vps"]);

    ran.exits(125)
        .says("the host key of vps is unknown")
        .says("accept it with: ssh vps");
    assert_eq!(lab.read("~/.ssh/known_hosts"), "");
}

fn a_changed_host_key_is_refused(lab: &Lab) {
    let another_key = lab.read("~/.ssh/id_ed25519.pub");
    lab.write("~/.ssh/known_hosts", format!("{VPS_ADDRESS} {another_key}"));

    let ran = preflight(lab, &["--host", "vps"]);

    ran.exits(125).says("has changed");
}

#[track_caller]
fn refused_start(lab: &Lab, flags: &[&str]) -> Ran {
    let start = ["start", "hall", GOAL, "--image", "lab-ready"];
    mission(lab, &[&start, flags].concat()).exits(125)
}

#[lab_test]
fn bad_configuration_and_a_full_disk_leave_nothing_behind(lab: &mut Lab) {
    let engine = lab.docker();
    let before = engine.inventory();

    a_missing_model_configuration_is_named(lab);
    init_writes_a_configuration_that_only_the_operator_can_read(lab);
    the_operators_own_pi_configuration_is_refused_however_it_is_spelled(lab);
    bad_arguments_are_named(lab);
    a_bad_auth_file_is_named_without_showing_the_key(lab);
    a_misspelled_setting_is_named(lab);
    assert_eq!(engine.inventory(), before);

    a_full_disk_is_named(lab, &engine);
}

fn a_missing_model_configuration_is_named(lab: &Lab) {
    refused_start(lab, &[])
        .says("there is no model configuration")
        .says("orion mission init");
}

fn init_writes_a_configuration_that_only_the_operator_can_read(lab: &Lab) {
    let init = format!("echo {KEY} | orion mission init --model anthropic/m --agent-dir ~/own");

    lab.sh(&init).ok();

    lab.sh("stat -c %a ~/own").prints("700");
    lab.sh("stat -c %a ~/own/auth.json").prints("600");
}

fn the_operators_own_pi_configuration_is_refused_however_it_is_spelled(lab: &Lab) {
    let make_it_and_link_to_it = indoc! {"
        mkdir -p ~/.pi ~/linked
        cp -r ~/own ~/.pi/agent
        ln -s .pi/agent ~/alias
        ln ~/.pi/agent/auth.json ~/linked
    "};
    lab.sh(make_it_and_link_to_it).ok();

    for spelling in ["~/.pi/agent", "../.pi/./agent/", "../alias", "../linked"] {
        refused_start(lab, &["--agent-dir", spelling]).says("is your own Pi configuration");
    }
    lab.sh("PI_AGI_SANDBOX_AGENT_DIR=~/alias orion mission init --model a/b")
        .exits(125)
        .says("is your own Pi configuration");
}

fn bad_arguments_are_named(lab: &Lab) {
    mission(lab, &["start", "hall"]).exits(125).says("needs a goal");

    for (flag, complaint) in [
        (["--expect", "("], "--expect is not a regular expression"),
        (["--linux-binary", "README.md"], "is not a Linux program"),
    ] {
        refused_start(lab, &[MISSION_CONFIGURATION, flag].concat()).says(complaint);
    }
}

fn a_bad_auth_file_is_named_without_showing_the_key(lab: &Lab) {
    let good = lab.read("~/own/auth.json");
    let broken_on_line_two = format!("{{\n\"anthropic\": {{\"key\": \"{KEY}\" ]");
    let unset_variable = r#"{"anthropic": {"type": "api_key", "key": "$UNSET"}}"#;
    let login = r#"{"anthropic": {"type": "oauth", "refresh": "r"}}"#;

    for (content, complaint) in [
        (broken_on_line_two.as_str(), "auth.json:2:"),
        ("[]", "not a JSON object"),
        ("{}", "has no key for anthropic"),
        (unset_variable, "needs the variable UNSET"),
        (login, "--pass-login"),
    ] {
        lab.write("~/own/auth.json", content);

        refused_start(lab, &MISSION_CONFIGURATION)
            .says(complaint)
            .never_says(KEY);
    }

    lab.write("~/own/auth.json", good);
}

fn a_misspelled_setting_is_named(lab: &Lab) {
    lab.write("~/.orion/config.json", r#"{"mission": {"hots": "vps"}}"#);

    refused_start(lab, &MISSION_CONFIGURATION)
        .says("config.json:1:")
        .says("host");

    lab.configure(json!({}));
}

fn a_full_disk_is_named(lab: &Lab, engine: &Engine) {
    const COMPLAINT: &str = "the disk of the local engine is full";
    let before = engine.inventory();
    let volumes = engine.data().join("volumes");
    as_root(&format!("mount -t tmpfs -o size=1m full {}", volumes.display()));

    preflight(lab, &["--image", "lab-ready"]).exits(125).says(COMPLAINT);
    assert_eq!(engine.inventory(), before);

    refused_start(lab, &MISSION_CONFIGURATION).says(COMPLAINT);
    assert_nothing_is_left(engine);
}

/// A real build takes minutes. This image's `cargo` only checks that it got the sources, and writes its flags where
/// the program would be.
fn make_a_fake_rust_image(lab: &Lab, engine: &Engine) {
    let cargo = indoc! {r#"
        set -e
        target=$7
        grep -q marker crates/orion/Cargo.toml
        mkdir -p "target/$target/release"
        echo "$RUSTFLAGS" >"target/$target/release/orion"
    "#};
    lab.script("~/builder/cargo", cargo);
    lab.write("~/builder/Dockerfile", "FROM lab-base\nCOPY cargo /usr/bin\n");
    engine.sh("docker build -t rust:1.95-bookworm /srv/home/builder").ok();
}

#[lab_test]
fn orion_is_built_on_the_engine_from_a_checkout(lab: &mut Lab) {
    let engine = lab.docker();
    let _mirror = lab.mirror();
    let _site = lab.site("site.test");
    make_a_fake_rust_image(lab, &engine);
    let build = || preflight(lab, &["--image", "lab-ready", "--linux-binary", "."]).exits(125);
    build().says("is not a checkout of Orion's sources");
    for file in ["Cargo.toml", "Cargo.lock", "crates/orion/Cargo.toml"] {
        lab.write(file, "marker");
    }

    let first = build();
    let second = build();

    // Both get as far as the fake program, and only the first has to build it.
    first
        .says("is not a Linux program")
        .says("building the image orion-linux");
    second.says("is not a Linux program").never_says("building the image");
    engine
        .sh("docker run --rm $(docker images -q orion-linux) cat /orion")
        .prints("-Ctarget-feature=+crt-static");
}
