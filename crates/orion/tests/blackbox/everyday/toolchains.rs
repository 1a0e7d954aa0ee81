//! Real toolchains, installed under the operator's HOME as people install them.

use indoc::indoc;
use orion_lab::{Lab, Ran, Reply, lab_test, tools};
use serde_json::json;

use super::npm_registry::Package;

/// Runs in a login shell, whose profile would reset PATH outside.
fn run_in_login_shell(lab: &Lab, script: &str) -> Ran {
    lab.orion(&["run", "T-1", "--", "bash", "-lec", script])
}

/// One of the counters in the output of `sccache --show-stats`.
#[track_caller]
fn sccache_counter(stats: &str, name: &str) -> u32 {
    let counter = stats
        .lines()
        .find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    counter.unwrap_or_else(|| panic!("no counter {name:?} in\n{stats}"))
}

#[lab_test(also_as_root)]
fn rustup_builds_with_sccache_and_leaves_the_hosts_caches_alone(lab: &mut Lab) {
    lab.mount(&tools().join("rustup"), &lab.path("~/.rustup"));
    lab.mount(&tools().join("cargo-bin"), &lab.path("~/.cargo/bin"));
    lab.add_to_path("~/.cargo/bin");
    let build_rust = "cargo init -q --lib --name shop; CARGO_INCREMENTAL=0 cargo build -q";
    let build_c = "echo 'int x;' >x.c; make -s x.o";

    let first_ticket = run_in_login_shell(lab, &format!("{build_rust}; {build_c}; sccache --show-stats")).text();
    let second_ticket = lab.run("T-2", &format!("{build_c}; sccache --show-stats")).text();

    assert_eq!(sccache_counter(&first_ticket, "Cache misses"), 2);
    assert_eq!(sccache_counter(&second_ticket, "Cache hits"), 1);
    lab.sh("ls -A ~/.cargo").prints("bin");
    assert!(!lab.path("~/.cache").exists());
}

#[lab_test]
fn node_runs_from_nvm(lab: &mut Lab) {
    let installation = lab.install("node", "~/.nvm/versions/node/v22");

    let ran = run_in_login_shell(lab, "command -v node; npm --version >&2");

    ran.prints(&format!("{}/bin/node", installation.display()));
}

/// Checks that the operator can find `MADE-UP` below `dir`, and that a run cannot.
#[track_caller]
fn assert_token_is_hidden(lab: &Lab, dir: &str) {
    let search = format!("grep -rhs MADE-UP {}", lab.path(dir).display());
    lab.sh(&search).prints("MADE-UP");

    // grep's status is 1 if it finds nothing, and 2 if the directory or the file cannot be read.
    let inside = lab.run("T-1", &search);
    assert!(matches!(inside.status, 1 | 2) && inside.stdout.is_empty(), "{inside}");
}

#[lab_test]
fn uv_runs_from_local_bin_without_the_keyring_beside_it(lab: &mut Lab) {
    lab.mount(&tools().join("uv/bin/uv"), &lab.path("~/.local/bin/uv"));
    lab.add_to_path("~/.local/bin");
    lab.write("~/.local/share/keyrings/login", "MADE-UP");

    run_in_login_shell(lab, "uv -q venv --python /usr/bin/python3; .venv/bin/python -V")
        .ok()
        .says("Python 3");

    assert_token_is_hidden(lab, "~/.local/share");
}

/// Only pyenv's layout is real: a shim that needs the rest of the installation.
#[lab_test]
fn python_runs_through_pyenvs_shim(lab: &mut Lab) {
    let pyenv = lab.path("~/.pyenv").display().to_string();
    lab.script(
        "~/.pyenv/libexec/pyenv",
        r#"shift; exec $PYENV_ROOT/versions/$(cat $PYENV_ROOT/version)/bin/"$@""#,
    );
    lab.script(
        "~/.pyenv/shims/python",
        &format!(r#"exec {pyenv}/libexec/pyenv exec python "$@""#),
    );
    lab.write("~/.pyenv/version", "3\n");
    lab.sh("python3 -m venv --copies --without-pip ~/.pyenv/versions/3")
        .ok();
    lab.add_to_path("~/.pyenv/shims");

    let ran = run_in_login_shell(lab, "python -c 'import sys; print(sys.prefix)'");

    ran.prints(&format!("{pyenv}/versions/3"));
}

/// Only conda's layout is real: a program that needs a library of the same installation.
#[lab_test]
fn a_conda_program_runs_without_condas_token_file(lab: &mut Lab) {
    let install = indoc! {"
        mkdir -p ~/conda/{bin,lib,conda-meta}
        cd ~/conda
        echo MADE-UP >.condarc
        echo 'int answer() { return 42; }' | cc -shared -o lib/libanswer.so -x c -
        echo 'int answer(); int main() { return answer() - 42; }' |
            cc -o bin/solver -x c - -Llib -lanswer -Wl,-rpath,'$ORIGIN/../lib'
    "};
    lab.sh(install).ok();
    lab.add_to_path("~/conda/bin");

    run_in_login_shell(lab, "solver").ok();

    assert_token_is_hidden(lab, "~/conda");
}

/// Copies one of Debian's installations to `~/sdk/NAME`, where a person would unpack it, and puts it on PATH.
fn unpack(lab: &mut Lab, from: &str, name: &str) {
    // The status is ignored, because Debian's installations have dangling links, which cannot be copied.
    lab.sh(&format!("mkdir -p ~/sdk/{name}; cp -rL {from}/. ~/sdk/{name}/"));
    lab.add_to_path(format!("~/sdk/{name}/bin"));
}

/// Runs `program` with `arguments`, and checks that it is the copy in `~/sdk` that runs, not Debian's.
#[track_caller]
fn run_unpacked(lab: &Lab, program: &str, arguments: &str) -> Ran {
    let found = run_in_login_shell(lab, &format!("command -v {program}")).text();
    assert!(found.contains("/sdk/"), "{found}");
    run_in_login_shell(lab, &format!("{program} {arguments}"))
}

#[lab_test]
fn go_runs_from_where_it_was_unpacked(lab: &mut Lab) {
    unpack(lab, "/usr/lib/go", "go");
    let program = indoc! {r#"
        package main
        func main() { println("go ran") }
    "#};
    lab.write("main.go", program);
    lab.commit_all("Program");

    run_unpacked(lab, "go", "run main.go 2>&1").prints("go ran");
}

#[lab_test]
fn maven_runs_from_where_it_was_unpacked_without_its_settings_file(lab: &mut Lab) {
    unpack(lab, "/usr/share/maven", "maven");
    // This is no XML, so Maven fails if it can read the file.
    lab.write("~/sdk/maven/conf/settings.xml", "MADE-UP");
    let project = indoc! {"
        <project>
            <modelVersion>4.0.0</modelVersion>
            <groupId>test</groupId>
            <artifactId>test</artifactId>
            <version>1</version>
        </project>
    "};
    lab.write("pom.xml", project);
    lab.commit_all("Project");

    run_unpacked(lab, "mvn", "-q -o validate").ok();
}

#[lab_test]
fn gradle_runs_from_where_it_was_unpacked(lab: &mut Lab) {
    unpack(lab, "/usr/share/gradle", "gradle");
    lab.write("build.gradle", "task hello { doLast { println 'gradle ran' } }");
    lab.commit_all("Build");

    run_unpacked(lab, "gradle", "-q --offline --no-daemon hello").prints("gradle ran");
}

#[lab_test]
fn a_second_ticket_downloads_nothing_unless_caches_are_private(lab: &mut Lab) {
    let package = Package::build(lab, "lib", "https://npm.test/lib.tgz");
    let registry = lab.site_with("npm.test", move |request| match request.path.as_str() {
        "/lib.tgz" => Reply::ok(package.tarball.clone()),
        _ => Reply::json(200, &package.metadata),
    });
    let setup = "npm install --silent --no-audit --registry https://npm.test lib && echo ran >>setup-runs";
    let downloads_after_running = |key: &str, cache: &str| {
        lab.configure(json!({"network": {"allow": ["npm.test"]}, "setup": setup, "cache": cache}));
        // The set-up has run exactly once in this ticket.
        lab.run(key, "cat setup-runs; ls node_modules")
            .prints_lines(&["ran", "lib"]);
        registry
            .requests()
            .iter()
            .filter(|request| request.path == "/lib.tgz")
            .count()
    };

    assert_eq!(downloads_after_running("T-1", "shared"), 1);
    assert_eq!(downloads_after_running("T-1", "shared"), 1);
    assert_eq!(downloads_after_running("T-2", "shared"), 1);
    assert_eq!(downloads_after_running("T-3", "private"), 2);
    assert!(!lab.path("~/.npm").exists());
}
