use std::{net::TcpStream, process::Command};

use orion_lab::{Lab, Reply, as_root, eventually, lab_test};
use serde_json::json;

use crate::promises::{p3_no_credential_inside::SEARCH, p4_gateway_only::NO_PROXY};

/// A real squid on a lab host, which demands a password and alone can resolve `outside.test`.
fn squid(lab: &mut Lab, outside: std::net::Ipv4Addr) {
    let address = lab.host("proxy.test");
    lab.script(
        "/srv/squid/check",
        "while read -r user password; do [ $password = MADE-UP-proxy-SECRET ] && echo OK || echo ERR; done",
    );
    lab.write("/srv/squid/hosts", format!("{outside} outside.test\n"));
    let config = format!(
        "http_port {address}:3128\nhosts_file /srv/squid/hosts\nauth_param basic program /srv/squid/check\nacl known proxy_auth REQUIRED\nhttp_access allow known
        pid_filename none\ncache deny all\ncache_mem 0\naccess_log stdio:/srv/squid/log\ncache_log /dev/null\npinger_enable off\nvisible_hostname proxy.test\n"
    );
    lab.write("/srv/squid/conf", config);
    as_root("chmod 777 /srv/squid; mount -t tmpfs lab /dev/shm");
    // It ends with the lab.
    let mut squid = Command::new("ip")
        .args("netns exec far squid -N -f /srv/squid/conf".split(' '))
        .spawn()
        .unwrap();
    std::thread::spawn(move || squid.wait());
    eventually("squid listens", || TcpStream::connect((address, 3128)).is_ok());
    lab.set("HTTPS_PROXY", "http://me:MADE-UP-proxy-SECRET@proxy.test:3128");
}

mod toolchains {
    use super::*;

    #[lab_test]
    fn the_company_proxy_is_chained_with_the_policy_in_force(lab: &mut Lab) {
        let (outside, _internal) = (
            lab.site_at("outside.test", lab.host("other-name.test")),
            lab.site("wiki.corp.test"),
        );
        squid(lab, outside.address);
        lab.set("NO_PROXY", ".corp.test");
        lab.configure(json!({"network": {"allow": ["outside.test", "wiki.corp.test"]}}));
        let script = format!(
            "curl -sS https://outside.test http://outside.test https://wiki.corp.test; ! curl -fs refused.test; {SEARCH} {NO_PROXY} curl -sS https://outside.test"
        );
        lab.run("T-1", &script).prints(
            "hello from outside.test\nhello from outside.test\nhello from wiki.corp.test\nhello from outside.test",
        );
        assert_eq!(lab.events("T-1", "network")[0]["address"], "unchecked");
        assert!(
            outside
                .requests()
                .iter()
                .all(|request| request.header("proxy-authorization").is_none())
        );

        lab.configure(json!({"network": {"mode": "public"}}));
        lab.run("T-1", "curl -ksS https://other-name.test")
            .prints("hello from outside.test");
        eventually("squid was given the judged address", || {
            lab.read("/srv/squid/log")
                .contains(&format!("CONNECT {}:443", outside.address))
        });
        assert!(
            ["refused.test", "corp.test", "other-name"]
                .iter()
                .all(|name| !lab.read("/srv/squid/log").contains(name))
        );

        lab.set("HTTPS_PROXY", "http://me:wrong@proxy.test:3128");
        lab.run(
            "T-1",
            "python3 -c 'import urllib.request as r; r.urlopen(\"https://other-name.test\")'",
        )
        .fails()
        .says("answered 407");
    }

    #[lab_test(also_as_root)]
    fn a_private_registry_works_through_a_route_with_the_token_outside(lab: &mut Lab) {
        lab.write("~/package/package.json", r#"{"name": "corp-lib", "version": "1.0.0"}"#);
        lab.sh("cd ~; echo 'module.exports = 42' >package/index.js; tar czf lib.tgz package")
            .ok();
        let tarball = std::fs::read(lab.path("~/lib.tgz")).unwrap();
        let registry = lab.site_with("npm.corp.test", move |request| match (request.header("authorization"), request.path.as_str()) {
            (Some("Bearer MADE-UP-route-SECRET"), "/repo/corp-lib") => {
                let version = json!({"name": "corp-lib", "version": "1.0.0", "dist": {"tarball": "https://npm.corp.test/repo/corp-lib/-/lib.tgz"}});
                Reply::json(200, &json!({"name": "corp-lib", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}))
            }
            (Some("Bearer MADE-UP-route-SECRET"), "/repo/corp-lib/-/lib.tgz") => Reply::ok(tarball.clone()),
            (given, _) => Reply::new(404, format!("nothing for {given:?}")),
        });
        let route =
            json!({"upstream": "https://npm.corp.test/repo/", "token_variable": "CORP_TOKEN", "paths": ["/corp-*"]});
        lab.write(
            "orion.json",
            json!({"network": {"routes": {"npm_config_registry": route}}, "env": {"pass": ["CORP_TOKEN"]}}).to_string(),
        );
        lab.orion(&["trust"])
            .ok()
            .says("sends $CORP_TOKEN to https://npm.corp.test/repo/");
        lab.run("T-1", "true").exits(125).says("needs a token in CORP_TOKEN");
        lab.set("CORP_TOKEN", "MADE-UP-route-SECRET");

        lab.run(
            "T-1",
            &format!("npm install --silent --no-audit corp-lib; node -p 'require(\"corp-lib\")'; {SEARCH}"),
        )
        .prints("42");
        let script = "r=$npm_config_registry; curl -s ${r}corp-none; curl -s -X PUT ${r}corp-lib; curl -s --path-as-is ${r}corp-lib/../../admin ${r}other";
        lab.run("T-1", script)
            .ok()
            .says("[removed by orion]")
            .never_says("MADE-UP")
            .says("PUT /repo/corp-lib is outside the route")
            .says("3 refused");
        assert!(registry.requests().iter().all(|request| request.method == "GET"
            && request.path.starts_with("/repo/corp-")
            && !request.path.contains("..")));
    }
}
