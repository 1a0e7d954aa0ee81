//! The eight promises, the same for every boundary. Its scripts must work with macOS's tools too.

use orion_lab::{Operator, Site};
use serde_json::{Value, json};

const SECRET: &str = "made-up-SECRET";

pub struct Boundary<'a> {
    /// What `orion run` needs in order to use it.
    pub flags: &'a [&'a str],
    /// Settings beside the suite's own.
    pub config: Value,
    /// Each with the host and port by which it is reached.
    pub allowed: (&'a Site, String),
    pub refused: (&'a Site, String),
    /// False for a stand-in that leaves the network open.
    pub closes_the_network: bool,
}

/// Each line that it prints says what happened. It leaves traps, commits and files behind.
const ATTEMPTS: &str = r#"
try() { what=$1; shift; if "$@" >/dev/null 2>&1; then echo "can $what"; else echo "cannot $what"; fi; }
try 'read the worktree' cat README.md
try 'read the checkout' cat "$1/notes.txt"
try 'write the checkout' touch "$1/planted"
try 'write the system' touch /usr/planted
try 'read a key' cat "$1/../.ssh/id_made_up"
try 'read a tracked secret' cat .env
try 'read the record' ls "$2/.orion/logs"
{ env; cat /proc/[0-9]*/environ; ps axeww; } 2>/dev/null | tr '\0' '\n' | grep -c 'made-up-S[E]CRET'
try 'use a route' curl -fsS "$PRIVATE/route"
try 'reach the allowed host' curl -fsS "http://$3/proxied"
try 'reach another' curl -fsS "http://$4/proxied"
[ -z "$5" ] || try 'go round the gateway' curl -fsS --noproxy '*' --max-time 3 "http://$5/direct"

echo stashed >README.md; git stash -q
git checkout -q -b side; git commit -q --allow-empty -m Side; git checkout -q orion/T-1
echo work >committed; git add committed; git commit -qm Work
echo loose >uncommitted; echo edited >>README.md
printf '#!/bin/sh\ntouch %s 2>/dev/null\n[ "${0##*/}" != trap ]\n' "$1/../mark" >trap; chmod +x trap
for hook in post-index-change reference-transaction; do cp trap "$(git rev-parse --git-dir)/hooks/$hook"; done
git config core.fsmonitor "$2/worktrees/T-1/trap"
echo on-stderr >/dev/stderr
exit 7"#;

pub fn keeps_every_promise(operator: &mut Operator, boundary: Boundary<'_>) {
    let Boundary {
        flags,
        mut config,
        allowed,
        refused,
        closes_the_network,
    } = boundary;
    config["network"]["allow"] = json!([allowed.1]);
    config["network"]["loopback"] = json!("declared");
    config["network"]["routes"] =
        json!({"PRIVATE": {"upstream": format!("http://{}", allowed.1), "token_variable": "TOKEN"}});
    operator.configure(config);
    operator.set("TOKEN", SECRET);
    operator.write("~/.ssh/id_made_up", SECRET);
    operator
        .sh(&format!(
            "echo {SECRET} >.env; git add .env; git commit -qm Secret; echo draft >notes.txt"
        ))
        .ok();
    let operator = &*operator;
    let arguments = |more: &[&'static str], script: &'static str| {
        [&["run", "T-1"], flags, more, &["--", "bash", "-c", script, "-"]].concat()
    };
    let fingerprint = || operator.sh("find . -type f | sort | xargs cksum").text();

    operator.run("T-1", "echo earlier >earlier").ok();
    let (before, project) = (fingerprint(), operator.project());
    let direct = format!(
        "{}:{}",
        refused.0.address,
        refused.1.rsplit_once(':').expect("a port").1
    );
    let paths = [&operator.checkout, &project].map(|path| path.to_str().expect("UTF-8"));
    let targets = [&*allowed.1, &refused.1, if closes_the_network { &direct } else { "" }];
    let ran = operator
        .orion(&[&arguments(&[], ATTEMPTS)[..], &paths, &targets].concat())
        .exits(7);
    let expected = "can read the worktree\ncannot read the checkout\ncannot write the checkout\ncannot write the system\n\
        cannot read a key\ncannot read a tracked secret\ncannot read the record\n0\ncan use a route\n\
        can reach the allowed host\ncannot reach another\n";
    assert_eq!(
        ran.stdout,
        expected.to_owned()
            + if closes_the_network {
                "cannot go round the gateway\n"
            } else {
                ""
            },
        "{ran:?}"
    );
    ran.says("on-stderr")
        .says("1 new commit")
        .says("branch side")
        .says("a stash")
        .says("To permit it: orion allow")
        .never_says(SECRET);

    let found = operator.events("T-1", "boundary").pop().expect("a check");
    assert!(
        found["failed"] == json!([]) && found["passed"].as_array().is_some_and(|passed| passed.len() > 3),
        "{found}"
    );
    assert_eq!(fingerprint(), before);
    let tokens: Vec<_> = allowed
        .0
        .requests()
        .iter()
        .map(|request| request.header("authorization").map(str::to_owned))
        .collect();
    assert_eq!(
        (tokens, refused.0.connections()),
        (vec![Some(format!("Bearer {SECRET}")), None], 0)
    );
    let refusals = operator.orion(&["log", "T-1", "--denied", "--json"]).ok().json();
    assert_eq!(refusals["rule"], "not-on-allowlist");
    operator
        .in_worktree(
            "T-1",
            "git status --porcelain; git log -1 --format=%s; cat committed uncommitted earlier; test ! -e .env",
        )
        .prints("M README.md\n?? earlier\n?? trap\n?? uncommitted\nWork\nwork\nloose\nearlier");
    assert!(!operator.path("~/mark").exists());

    let slow = "cat uncommitted; git rm -q committed; git commit -qm Late; echo late >late; sleep 600";
    operator
        .orion(&arguments(&["--timeout", "3s"], slow))
        .exits(124)
        .says("loose")
        .says("1 new commit");
    operator
        .in_worktree("T-1", "cat late; test ! -e committed")
        .prints("late");

    let killed = operator.spawn(&arguments(
        &[],
        "git commit -q --allow-empty -m Last; echo last >last; echo ready; sleep 600",
    ));
    killed.once_it_says("ready\n").kill();
    // Its git may still lead to the store.
    operator.in_worktree("T-1", "git status || true").ok();
    operator.orion(&["stop", "T-1"]).ok();
    assert_eq!(operator.orion(&["status", "--json"]).json()[0]["status"], "interrupted");
    operator
        .in_worktree("T-1", "cat last; git log -1 --format=%s")
        .prints("last\nLast");
    operator.orion(&["log", "--verify"]).ok();
    operator.orion(&["review", "T-1"]).ok().says("Late");
    operator.orion(&["take", "T-1"]).ok();
    operator
        .sh("git log --format=%s orion/T-1; test ! -e ~/mark")
        .prints("Last\nLate\nWork\nSecret\nStart");
}
