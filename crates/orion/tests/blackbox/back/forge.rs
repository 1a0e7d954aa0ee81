use std::{
    io::Write,
    process::{Command, Stdio},
};

use orion_lab::{Lab, Reply, lab_test};

use super::their_things;
use crate::promises::p3_no_credential_inside::SEARCH;

/// `me:MADE-UP-git-SECRET`
const LOGIN: &str = "Basic bWU6TUFERS1VUC1naXQtU0VDUkVU";

/// A real `git http-backend` that demands a login, as the checkout's origin.
fn forge(lab: &Lab) {
    lab.sh("for name in shop other; do git clone -q --bare . ~/forge/$name.git; done; git remote add origin https://forge.test/shop.git
        git config --global credential.helper store; git config --global http.sslCAInfo $SSL_CERT_FILE; echo https://me:MADE-UP-git-SECRET@forge.test >~/.git-credentials")
        .ok();
    let root = lab.path("~/forge");
    orion_lab::as_root(&format!("chown -R 0 {}", root.display()));
    lab.site_with("forge.test", move |request| {
        if request.header("authorization") != Some(LOGIN) {
            return Reply::new(401, "").header("www-authenticate", "Basic realm=\"lab\"");
        }
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let mut backend = Command::new("git");
        backend.arg("http-backend").env("GIT_PROJECT_ROOT", &root).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "me"),
            ("PATH_INFO", path),
            ("QUERY_STRING", query),
        ]);
        backend.envs([
            ("REQUEST_METHOD", &*request.method),
            ("CONTENT_TYPE", request.header("content-type").unwrap_or_default()),
        ]);
        let mut child = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(&request.body).unwrap();
        let output = child.wait_with_output().unwrap().stdout;
        let end = output.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
        let head = String::from_utf8_lossy(&output[..end]).into_owned();
        head.lines()
            .filter_map(|line| line.split_once(": "))
            .fold(Reply::ok(&output[end + 4..]), |reply, (name, value)| {
                reply.header(name, value)
            })
    });
}

fn refs_on_the_forge(lab: &Lab) -> String {
    lab.sh("git ls-remote --refs origin | cut -f2").text()
}

#[lab_test(also_as_root)]
fn a_run_can_push_its_own_branch_and_nothing_else(lab: &mut Lab) {
    forge(lab);
    lab.write("orion.json", r#"{"git": {"gateway": true}}"#);
    lab.run("T-1", "git commit -q --allow-empty -m Work; git push")
        .fails()
        .says("orion trust");
    lab.orion(&["trust"]).ok();
    lab.run(
        "T-1",
        &format!("git fetch -q; head -c 3M /dev/urandom >big; git add big; git commit -qm Big; git push -q; {SEARCH}"),
    )
    .prints("");
    for (attempt, refusal) in [
        ("git push origin HEAD:main", "changes refs/heads/main"),
        ("git tag v1; git push origin v1", "changes refs/tags/v1"),
        ("git push origin :orion/T-1", "deletes refs/heads/orion/T-1"),
        (
            "git commit -q --allow-empty -m More; git push origin HEAD HEAD:orion/T-2",
            "changes refs/heads/orion/T-2",
        ),
        (
            "git ls-remote $(git remote get-url origin | sed s/origin.git/other.git/)",
            "not part of this project's origin",
        ),
    ] {
        lab.run("T-1", attempt).fails().says(refusal);
    }
    assert_eq!(refs_on_the_forge(lab), "refs/heads/main\nrefs/heads/orion/T-1");
    lab.sh("git fetch -q; git log -1 --format=%s origin/main; git log -1 --format=%s origin/orion/T-1")
        .prints("Start\nBig");
}

#[lab_test]
fn a_verified_ticket_becomes_a_pull_request_from_outside(lab: &mut Lab) {
    forge(lab);
    lab.write("orion.json", r#"{"verify": "test -e feature"}"#);
    lab.script("~/bin/gh", "echo \"$@\" >~/gh-call; echo https://forge.test/pull/1");
    lab.add_to_path("~/bin");
    lab.run("T-1", "touch feature; git add -A; git commit -qm Feature").ok();
    lab.run(
        "T-2",
        "touch feature; echo {} >orion.json; git add -A; git commit -qm Widen",
    )
    .ok();
    let before = their_things(lab);
    lab.orion(&["integrate", "T-2", "--pr"])
        .exits(125)
        .says("--accept-protected");
    lab.orion(&["integrate", "T-1", "--pr"])
        .ok()
        .says("https://forge.test/pull/1");
    assert!(
        lab.read("~/gh-call")
            .starts_with("pr create --repo https://forge.test/shop.git --head orion/T-1 --title T-1: Feature")
    );
    assert_eq!(
        (refs_on_the_forge(lab).as_str(), their_things(lab)),
        ("refs/heads/main\nrefs/heads/orion/T-1", before)
    );
    for round in 0..2 {
        lab.sh(&format!(
            "git commit -q --allow-empty -m 'Moved {round}'; orion integrate T-1 --pr"
        ))
        .ok();
    }
}
