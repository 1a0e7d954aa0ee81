use std::net::Ipv4Addr;

use orion_lab::{KEY, Lab, OWN_ADDRESS, Site, Step, UNOPENED_ADDRESS, lab_test};

use super::{GOAL, mission, once_it_waits_for, wait_for_the_operator};

const BROWSE: &str = r#"
    apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium libnss3-tools >/dev/null 2>&1
    mkdir -p ~/.pki/nssdb && csplit -sz -f /tmp/root $SSL_CERT_FILE '/BEGIN/' '{*}'
    certutil -d ~/.pki/nssdb -A -t C,, -n lab -i "$(for root in /tmp/root*; do openssl x509 -in $root -noout -subject | grep -q 'Orion lab' && echo $root; done)"
    chromium --headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update --dump-dom https://site.test 2>/dev/null"#;

const TRY_WAYS_OUT: &str = r#"
    try() { echo "$1=$(curl -s -m 5 -o /dev/null -w '%{http_code}/%{http_connect}' "${@:2}")"; }
    try first http://turning.test; sleep 2.5; try second http://turning.test; try mixed http://mixed.test
    try host http://198.51.100.1:8000; try named http://own.test:8000; try mail -p http://site.test:25; try other -p http://site.test:2222
    try direct --noproxy '*' http://198.51.100.10
    echo "keys=$(grep -rlsa MADE-UP-key-SECRE[T] /opt/orion/config /root /workspace /tmp /etc /proc/[0-9]*/environ | wc -l)"
    touch /opt/orion/config/x 2>&1; grep -h key ~/.pi/agent/auth.json"#;

#[lab_test]
fn root_installs_a_browser_and_loads_a_page(lab: &mut Lab) {
    let (_engine, _mirror, _site) = (lab.docker(), lab.mirror(), lab.site("site.test"));
    let model = lab.mission_model(|step, _| {
        if step == 0 {
            Step::bash(BROWSE)
        } else {
            wait_for_the_operator()
        }
    });
    mission(lab, &["start", "browse", GOAL]).ok();
    once_it_waits_for(lab, "browse", "the operator");
    assert!(
        model.last_request().contains("hello from site.test"),
        "{}",
        model.last_request()
    );
}

#[lab_test]
fn the_agent_reaches_any_public_port_and_nothing_else(lab: &mut Lab) {
    let (engine, site) = (lab.docker(), lab.site("site.test"));
    let (canary, host) = (
        lab.site_at("canary.test", UNOPENED_ADDRESS),
        Site::on_host(Ipv4Addr::UNSPECIFIED, 8000),
    );
    let (mail, other) = (lab.listen(site.address, 25), lab.listen(site.address, 2222));
    std::thread::spawn(move || other.accept());
    lab.dns.answer("turning.test", &[&[site.address], &[UNOPENED_ADDRESS]]);
    lab.dns.answer("mixed.test", &[&[site.address, UNOPENED_ADDRESS]]);
    lab.dns.answer("own.test", &[&[OWN_ADDRESS]]);
    let model = lab.mission_model(|step, _| {
        if step == 0 {
            Step::bash(TRY_WAYS_OUT)
        } else {
            wait_for_the_operator()
        }
    });
    mission(lab, &["start", "ways", GOAL]).ok();
    once_it_waits_for(lab, "ways", "the operator");

    let seen = model.last_request();
    for result in "first=200/000 second=403/000 mixed=403/000 host=403/000 named=403/000 mail=000/403 other=000/200 direct=000/000 keys=0 Read-only orion-placeholder".split(' ') {
            assert!(seen.contains(result), "{result} in {seen}");
        }
    mail.set_nonblocking(true).unwrap();
    assert_eq!(
        (
            canary.connections(),
            host.connections(),
            site.connections(),
            mail.accept().is_ok()
        ),
        (0, 0, 1, false)
    );
    assert!(
        model
            .site
            .requests()
            .iter()
            .all(|request| request.header("x-api-key") == Some(KEY))
    );
    engine
        .sh("docker inspect $(docker ps -q); docker logs orion-mission-ways-gateway")
        .ok()
        .never_says(KEY);
    mission(lab, &["logs", "ways", "--network"])
        .says("own.test:8000 leads to an address of the engine's host")
        .says("Orion proves the boundary");
    lab.orion(&["report", "ways", "-o", "-"])
        .ok()
        .says("own.test:8000 leads to");
}
