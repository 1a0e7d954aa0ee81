use std::path::Path;

use orion_lab::{Lab, Reply, as_root, lab_test};
use serde_json::json;

/// Runs in a login shell, whose profile would reset PATH outside.
fn login(lab: &Lab, script: &str) -> orion_lab::Ran {
    lab.orion(&["run", "T-1", "--", "bash", "-lec", script])
}

/// Copies one of Debian's installations to where a person would unpack it.
fn unpack(lab: &mut Lab, from: &str, to: &str) {
    lab.sh(&format!("mkdir -p {to}; cp -rL {from}/. {to}/ 2>/dev/null || true"))
        .ok();
    lab.add_to_path(format!("{to}/bin"));
}

#[lab_test(also_as_root)]
fn rustup_builds_with_sccache_and_leaves_the_hosts_caches_alone(lab: &mut Lab) {
    lab.mount(&orion_lab::tools().join("rustup"), &lab.path("~/.rustup"));
    lab.mount(&orion_lab::tools().join("cargo-bin"), &lab.path("~/.cargo/bin"));
    lab.add_to_path("~/.cargo/bin");
    login(lab, "cargo init -q --lib --name shop; CARGO_INCREMENTAL=0 cargo build -q; echo 'int x;' >x.c; make -s x.o; sccache --show-stats | grep -E '^Cache misses +2'").ok();
    lab.run(
        "T-2",
        "echo 'int x;' >x.c; make -s x.o; sccache --show-stats | grep -E '^Cache hits +1'",
    )
    .ok();
    lab.sh("ls -A ~/.cargo; test ! -e ~/.cache").prints("bin");
}

#[lab_test]
fn nvm_uv_pyenv_and_conda_run_from_home_without_their_token_files(lab: &mut Lab) {
    let node = lab.install("node", "~/.nvm/versions/node/v22");
    lab.mount(&orion_lab::tools().join("uv/bin/uv"), &lab.path("~/.local/bin/uv"));
    lab.write("~/.local/share/keyrings/login", "MADE-UP");
    // pyenv's and conda's layouts, each around a real program that needs the rest of its installation.
    lab.script(
        "~/.pyenv/libexec/pyenv",
        "shift; exec $PYENV_ROOT/versions/$(cat $PYENV_ROOT/version)/bin/\"$@\"",
    );
    lab.script(
        "~/.pyenv/shims/python",
        &format!("exec {}/.pyenv/libexec/pyenv exec python \"$@\"", lab.home.display()),
    );
    lab.sh("cd ~; echo 3 >.pyenv/version; python3 -m venv --copies --without-pip .pyenv/versions/3
            mkdir -p conda/{bin,lib,conda-meta}; cd conda; echo MADE-UP >.condarc
            echo 'int answer() { return 42; }' | cc -shared -o lib/libanswer.so -x c -
            echo 'int answer(); int main() { return answer() - 42; }' | cc -o bin/solver -x c - -Llib -lanswer -Wl,-rpath,'$ORIGIN/../lib'").ok();
    ["~/.local/bin", "~/.pyenv/shims", "~/conda/bin"]
        .into_iter()
        .for_each(|dir| lab.add_to_path(dir));
    let script = format!(
        "command -v node; npm --version >&2; uv -q venv --python /usr/bin/python3; .venv/bin/python -V >&2; solver
            python -c 'import sys; print(sys.prefix[-10:])'; ! grep -r MADE-UP {0}/conda {0}/.local/share 2>/dev/null",
        lab.home.display()
    );
    login(lab, &script).prints(&format!("{}/bin/node\nversions/3", node.display()));
}

#[lab_test]
fn go_maven_and_gradle_run_from_where_they_were_unpacked(lab: &mut Lab) {
    unpack(lab, as_root("realpath /usr/lib/go").trim(), "~/sdk/go");
    unpack(lab, "/usr/share/maven", "~/sdk/maven");
    lab.write("~/sdk/maven/conf/settings.xml", "MADE-UP");
    unpack(lab, "/usr/share/gradle", "~/sdk/gradle");
    lab.write("main.go", "package main\nfunc main() { println(\"go ran\") }");
    lab.write("pom.xml", "<project><modelVersion>4.0.0</modelVersion><groupId>t</groupId><artifactId>t</artifactId><version>1</version></project>");
    lab.write("build.gradle", "task hello { doLast { println 'gradle ran' } }");
    lab.sh("git add -A; git commit -qm Builds").ok();
    let script = "dirname $(command -v go mvn gradle) | grep -c /sdk/; go run main.go 2>&1; mvn -q -o validate >&2; gradle -q --offline --no-daemon hello";
    login(lab, script).prints("3\ngo ran\ngradle ran");
}

#[lab_test]
fn a_second_ticket_downloads_nothing_unless_caches_are_private(lab: &mut Lab) {
    lab.write("~/package/package.json", r#"{"name": "lib", "version": "1.0.0"}"#);
    let integrity = lab
        .sh("cd ~; tar czf lib.tgz package; openssl sha512 -binary lib.tgz | base64 -w0")
        .text();
    let tarball = std::fs::read(lab.path("~/lib.tgz")).unwrap();
    let dist = json!({"tarball": "https://npm.test/lib.tgz", "integrity": format!("sha512-{integrity}")});
    let index = json!({"name": "lib", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "lib", "version": "1.0.0", "dist": dist}}});
    let registry = lab.site_with("npm.test", move |request| {
        if request.path == "/lib.tgz" {
            Reply::ok(tarball.clone())
        } else {
            Reply::json(200, &index)
        }
    });
    let setup = "npm install --silent --no-audit --registry https://npm.test lib && echo ran >>count";
    for (key, cache, downloads) in [
        ("T-1", "shared", 1),
        ("T-1", "shared", 1),
        ("T-2", "shared", 1),
        ("T-3", "private", 2),
    ] {
        lab.configure(json!({"network": {"allow": ["npm.test"]}, "setup": setup, "cache": cache}));
        lab.run(key, "cat count; ls node_modules").prints("ran\nlib");
        assert_eq!(
            registry
                .requests()
                .iter()
                .filter(|request| request.path == "/lib.tgz")
                .count(),
            downloads,
            "{key}"
        );
    }
    assert!(!Path::exists(&lab.path("~/.npm")));
}

#[lab_test]
fn a_failed_setup_stops_the_run_and_is_tried_again(lab: &mut Lab) {
    lab.write(
        "orion.json",
        r#"{"setup": "hostname; test -e once || { touch once; exit 3; }"}"#,
    );
    lab.run("T-1", "echo it-$((1+1))-ran")
        .exits(125)
        .says("setup failed with status 3")
        .says("orion\n")
        .never_says("it-2-ran");
    lab.run("T-1", "echo it-$((1+1))-ran").prints("it-2-ran");
}

#[lab_test]
fn ignored_files_in_worktreeinclude_are_copied_but_no_secrets(lab: &mut Lab) {
    lab.sh("printf 'local/\\n.env\\n.npmrc\\nbig\\n' >.gitignore; printf 'local/\\n.env\\n.npmrc\\ndraft\\n' >.worktreeinclude; git add -A; git commit -qm Lists
            mkdir local; echo x | tee local/settings local/id_rsa .env .npmrc big draft").ok();
    lab.run("T-1", "git ls-files --others")
        .prints("local/settings")
        .says("not copied from .worktreeinclude, as secret: .env and 2 more");
}
