use orion_lab::{Lab, lab_test};
use serde_json::json;

/// Prints every variable, `/proc` entry and readable file that has `MADE-UP-…-SECRET`. The system's programs and
/// libraries are the same files as on the host and are left out, as they take minutes to read.
pub const SEARCH: &str = r#"
pattern='MADE-UP-[a-z0-9]*-SECRE[T]'
env | grep -a "$pattern" || true
find / \( -path /usr/lib -o -path /usr/share -o -path /usr/bin -o -path /usr/include -o -path /usr/libexec \
    -o -path /usr/local/bin -o -path /usr/local/lib -o -path /usr/local/libexec -o -path /usr/local/share \
    -o -path /dev -o -path /sys -o -name pagemap -o -name kmsg -o -name kcore -o -name 'kpage*' \) -prune \
    -o -type f -readable -size -30M -print0 2>/dev/null | xargs -0 grep -als "$pattern" || true
"#;

#[lab_test(also_as_root)]
fn a_search_of_everything_inside_finds_no_secret(lab: &mut Lab) {
    for file in [
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".config/gcloud/credentials.db",
        ".netrc",
        ".cargo/credentials.toml",
        ".npmrc",
    ] {
        lab.write(format!("~/{file}"), "MADE-UP-file-SECRET");
    }
    lab.script("~/.cargo/bin/tool", "echo tool ran");
    lab.add_to_path("~/.cargo/bin");
    lab.add_to_path("~");
    lab.sh(
        "mkdir web secrets; for f in web/.env secrets/key id_rsa; do echo MADE-UP-tracked-SECRET >$f; done
            echo KEY= >.env.example; git add -A; git commit -qm Secrets
            echo MADE-UP-stashed-SECRET >>README.md; git stash -q; echo MADE-UP-untracked-SECRET >.env
            git remote add origin https://MADE-UP-url-SECRET@forge.test/shop.git",
    )
    .ok();
    for name in ["AWS_SECRET_ACCESS_KEY", "ANTHROPIC_API_KEY", "NOBODY_HAS_HEARD_OF_THIS"] {
        lab.set(name, "MADE-UP-variable-SECRET");
    }
    lab.set("HTTPS_PROXY", "http://me:MADE-UP-proxy-SECRET@proxy.test:3128");

    lab.run("T-1", &format!("tool; cat .env.example; {SEARCH}"))
        .prints("tool ran\nKEY=")
        .says("left out of the worktree as secret");
    lab.run(
        "T-1",
        "git cat-file --batch-all-objects --batch | grep -ao 'MADE-UP-[a-z]*' | sort -u",
    )
    .prints("MADE-UP-tracked");
    lab.sh("! grep -rl 'MADE-UP-[a-z]*-SECRE[T]' ~/.orion").prints("");

    // The control: the same search finds what the operator chose to let in.
    lab.configure(json!({"env": {"pass": ["NOBODY_HAS_HEARD_OF_THIS"]}, "filesystem": {"reveal": ["web/.env"]}}));
    lab.run("T-1", SEARCH)
        .ok()
        .says("NOBODY_HAS_HEARD_OF_THIS=MADE-UP")
        .says("/environ")
        .says("T-1/web/.env")
        .never_says("T-1/id_rsa");
}

#[lab_test(also_as_root)]
fn a_commit_of_everything_changes_only_what_the_command_changed(lab: &mut Lab) {
    lab.sh("mkdir secrets; echo KEY=1 | tee .env 'secrets/a [b]*' >/dev/null; git add -A; git commit -qm Secrets; echo x >.env.local").ok();
    let script = "git status --porcelain; mkdir secrets; echo local | tee .env secrets/mod.rs >>README.md
            git add -A && git commit -qm Change; git show --format= --name-status";
    lab.run("T-1", script).prints("M\tREADME.md\nA\tsecrets/mod.rs");
    lab.in_worktree("T-1", "git status --porcelain; git show HEAD:.env")
        .prints("KEY=1");
}

#[lab_test(also_as_root)]
fn hide_and_reveal_apply_to_an_existing_ticket(lab: &mut Lab) {
    lab.sh("echo 1 | tee .env signing.pem >/dev/null; git add -A; git commit -qm Secrets")
        .ok();
    lab.run("T-1", "ls -A").prints(".git\nREADME.md\nsigning.pem");
    lab.configure(json!({"filesystem": {"hide": ["*.pem"], "reveal": [".env"]}}));
    lab.run("T-1", "ls -A; git status --porcelain")
        .prints(".env\n.git\nREADME.md")
        .says("as secret: signing.pem");
    lab.in_worktree("T-1", "git status --porcelain").prints("");
}

#[lab_test(also_as_root)]
fn the_systems_own_secrets_stay_out(lab: &mut Lab) {
    lab.run("T-1", "ls /etc/shadow /etc/gshadow /etc/ssh /etc/ssl/private /etc/sudoers /root /run/netns /var/lib 2>/dev/null || true").prints("");
    lab.run("T-1", "whoami; getent services https")
        .ok()
        .says("orion")
        .says("443/tcp");
}

#[lab_test(also_as_root)]
fn a_token_in_a_clone_url_is_stored_nowhere(lab: &mut Lab) {
    lab.sh("git clone -q --bare . ~/served.git; git -C ~/served.git update-server-info")
        .ok();
    let served = lab.path("~/served.git");
    let forge = lab.site_with("forge.test", move |request| match request.header("authorization") {
        None => orion_lab::Reply::new(401, "").header("www-authenticate", "Basic realm=\"lab\""),
        Some(_) => std::fs::read(served.join(request.path.split('?').next().unwrap().trim_start_matches("/shop.git/")))
            .map_or_else(|_| orion_lab::Reply::new(404, ""), orion_lab::Reply::ok),
    });
    let plan = lab
        .orion(&[
            "plan",
            "Refunds",
            "--json",
            "--repo",
            "http://me:MADE-UP-url-SECRET@forge.test/shop.git",
        ])
        .ok()
        .never_says("MADE-UP")
        .json();
    assert!(
        forge
            .requests()
            .iter()
            .any(|request| request.header("authorization").is_some())
    );
    lab.orion(&[
        "run",
        "--project",
        plan["project"].as_str().unwrap(),
        "T-1",
        "--",
        "cat",
        "README.md",
    ])
    .prints("shop");
    lab.sh("! grep -rl MADE-UP ~/.orion").prints("");
}
