//! The only tests outside the lab: the machine's own package managers install real packages through the gateway.

use std::{ffi::OsStr, path::Path};

use orion_lab::{Operator, User};

/// An operator with an empty HOME, this machine's toolchains, and only the variables that a company network needs.
pub fn on_this_machine() -> (tempfile::TempDir, Operator) {
    let dir = tempfile::Builder::new().prefix("orion-test-").tempdir_in("/var/tmp").unwrap();
    let mut operator = Operator::new(dir.path(), Path::new(env!("CARGO_BIN_EXE_orion")), User::Root);
    let home = std::env::home_dir().unwrap();
    operator.set("RUSTUP_HOME", std::env::var_os("RUSTUP_HOME").unwrap_or_else(|| home.join(".rustup").into()));
    operator.add_to_path(Path::new(env!("CARGO")).parent().unwrap());
    operator.add_to_path(&std::env::var_os("CARGO_HOME").map_or_else(|| home.join(".cargo"), Into::into).join("bin"));
    for name in
        ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"]
    {
        std::env::var_os(name).as_deref().into_iter().for_each(|value: &OsStr| operator.set(name, value));
    }
    (dir, operator)
}

#[test]
fn orions_own_tests_fetch_their_dependencies_through_the_gateway() {
    let (_dir, operator) = on_this_machine();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    operator
        .sh(&format!(
            "cp -r '{}'/{{Cargo.toml,Cargo.lock,crates}} .; git add -A; git commit -qm Orion",
            source.display()
        ))
        .ok();
    operator
        .orion(&["run", "T-1", "--", "cargo", "test", "--locked", "-p", "orion-journal"])
        .ok()
        .says("test result: ok")
        .says("Downloaded")
        .says(" 0 refused");
    assert!(!operator.path("~/.cargo").exists());
}

#[test]
fn npm_and_pip_install_with_no_configuration() {
    let (_dir, operator) = on_this_machine();
    operator
        .run("T-1", "npm install --silent is-number@7.0.0; node -p 'require(\"is-number\")(5)'")
        .prints("true")
        .says(" 0 refused");
    operator.run("T-1", "python3 -m venv .venv; .venv/bin/pip -q install six==1.16.0; .venv/bin/python -c 'import six; print(six.PY3)'").prints("True").says(" 0 refused");
}
