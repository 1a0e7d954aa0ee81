//! The only tests outside the lab: the machine's own package managers install real packages through the gateway.

use std::path::Path;

use orion_lab::Operator;

fn on_this_machine() -> (tempfile::TempDir, Operator) {
    Operator::on_this_machine(env!("CARGO_BIN_EXE_orion"), env!("CARGO"))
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
        .run(
            "T-1",
            "npm install --silent is-number@7.0.0; node -p 'require(\"is-number\")(5)'",
        )
        .prints("true")
        .says(" 0 refused");
    operator.run("T-1", "python3 -m venv .venv; .venv/bin/pip -q install six==1.16.0; .venv/bin/python -c 'import six; print(six.PY3)'").prints("True").says(" 0 refused");
}

/// Makes a repository of a published package, and compares the lines of its test results outside and inside.
fn same_results_inside(fetch: &str, test: &str, results: &str) {
    let (_dir, operator) = on_this_machine();
    operator.sh(&format!("cd \"$(mktemp -d -p ~)\"; {fetch}; cp -r \"$source\"/. ~/shop; cd ~/shop; git add -Af; git commit -qm Package; git clone -q . ~/outside")).ok();
    let script = format!("{{ {test}; }} 2>&1 | grep -oE '{results}' | sort");
    let outside = operator.sh(&format!("cd ~/outside; {script}")).text();
    assert!(outside.lines().count() > 3, "too few tests ran: {outside}");
    operator.run("T-1", &script).prints(&outside);
}

#[test]
fn a_real_crate_tests_the_same_inside() {
    let fetch = "cargo info -q semver@1.0.23 >&2; source=$(echo ~/.cargo/registry/src/*/semver-1.0.23)";
    same_results_inside(fetch, "cargo test --tests", r"^test \w+ \.\.\. \w+");
}

#[test]
fn a_real_npm_package_tests_the_same_inside() {
    let fetch = "tar xf $(npm pack --silent minimist@1.2.8); source=package";
    same_results_inside(
        fetch,
        "npm pkg delete devDependencies; npm install --silent --no-audit tape@5; npx tape test/*.js",
        "^(not )?ok [0-9]+",
    );
}

#[test]
fn a_real_python_package_tests_the_same_inside() {
    let fetch = "python3 -m venv v; v/bin/pip -q download --no-deps --no-binary six six==1.17.0; tar xf six-*.tar.gz; source=six-1.17.0";
    same_results_inside(
        fetch,
        "python3 -m venv .venv; .venv/bin/pip -q install pytest; .venv/bin/pytest -v",
        "::[^ ]+ [A-Z]+",
    );
}
