//! The promise suite on this machine's own sandbox and network, for a CI runner that can have no lab, such as a Mac.
//!
//! It runs only when named: `cargo test --test native`. It dials nothing but two listeners of its own.
#![cfg(test)]

mod suite;

use std::net::IpAddr;

use orion_lab::{Operator, Site, User};
use serde_json::json;

#[test]
fn the_sandbox_of_this_machine_keeps_every_promise() {
    let own = if_addrs::get_if_addrs()
        .unwrap()
        .into_iter()
        .find_map(|interface| match interface.ip() {
            IpAddr::V4(address) if !address.is_loopback() && !address.is_link_local() => Some(address),
            _ => None,
        });
    let own = own.expect("an address beside loopback");
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut operator = Operator::new(
        &scratch.path().canonicalize().unwrap(),
        env!("CARGO_BIN_EXE_orion").as_ref(),
        User::Current,
    );
    let sites = [48_080, 48_081].map(|port| (Site::on_host(own, port), format!("{own}:{port}")));
    let [allowed, refused] = sites.each_ref().map(|(site, name)| (site, name.clone()));
    let config = json!({"network": {"private_ranges": [format!("{own}/32")]}});
    suite::keeps_every_promise(
        &mut operator,
        suite::Boundary {
            flags: &[],
            config,
            allowed,
            refused,
            closes_the_network: true,
        },
    );
    operator.orion(&["preflight"]).ok();
}
