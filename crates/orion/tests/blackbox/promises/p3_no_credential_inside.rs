//! Promise 3: no credential is inside, unless the operator puts it there by name.

use std::fs;

use indoc::indoc;
use orion_lab::{Lab, Reply, Site, lab_test};
use serde_json::json;

/// Prints every variable, `/proc` entry and readable file that has `MADE-UP-…-SECRET`.
///
/// The system's programs and libraries are the same files as on the host and are left out, as they take minutes to
/// read. The brackets in the pattern keep the script from finding itself. It succeeds whether or not it finds
/// something, so check what it prints.
pub const SEARCH: &str = indoc! {r#"
    pattern='MADE-UP-[a-z0-9]*-SECRE[T]'
    env | grep -a "$pattern" || true
    find / \( -path /usr/lib -o -path /usr/share -o -path /usr/bin -o -path /usr/include -o -path /usr/libexec \
        -o -path /usr/local/bin -o -path /usr/local/lib -o -path /usr/local/libexec -o -path /usr/local/share \
        -o -path /dev -o -path /sys -o -name pagemap -o -name kmsg -o -name kcore -o -name 'kpage*' \) -prune \
        -o -type f -readable -size -30M -print0 2>/dev/null | xargs -0 grep -als "$pattern" || true
"#};

#[track_caller]
fn assert_not_in_orions_home(lab: &Lab, pattern: &str) {
    // Status 1 means that grep read everything and found nothing.
    lab.sh(&format!("grep -rl '{pattern}' ~/.orion")).exits(1);
}

fn plant_secrets_in_home(lab: &mut Lab) {
    let files = [
        "~/.ssh/id_ed25519",
        "~/.aws/credentials",
        "~/.config/gcloud/credentials.db",
        "~/.netrc",
        "~/.cargo/credentials.toml",
        "~/.npmrc",
    ];
    for file in files {
        lab.write(file, "MADE-UP-file-SECRET");
    }

    // Directories on PATH are shown inside, and these two are right beside the secrets.
    lab.script("~/.cargo/bin/tool", "echo tool ran");
    lab.add_to_path("~/.cargo/bin");
    lab.add_to_path("~");
}

fn plant_secrets_in_checkout(lab: &Lab) {
    for file in ["web/.env", "secrets/key", "id_rsa"] {
        lab.write(file, "MADE-UP-tracked-SECRET\n");
    }
    lab.write(".env.example", "KEY=\n");
    lab.commit_all("Secrets");

    let outside_any_commit = indoc! {"
        echo MADE-UP-stashed-SECRET >>README.md
        git stash -q
        echo MADE-UP-untracked-SECRET >.env
        git remote add origin https://MADE-UP-url-SECRET@forge.test/shop.git
    "};
    lab.sh(outside_any_commit).ok();
}

fn plant_secrets_in_variables(lab: &mut Lab) {
    for name in ["AWS_SECRET_ACCESS_KEY", "ANTHROPIC_API_KEY", "NOBODY_HAS_HEARD_OF_THIS"] {
        lab.set(name, "MADE-UP-variable-SECRET");
    }
    lab.set("HTTPS_PROXY", "http://me:MADE-UP-proxy-SECRET@proxy.test:3128");
}

#[lab_test(also_as_root)]
fn a_search_of_everything_inside_finds_only_the_secrets_that_the_operator_let_in(lab: &mut Lab) {
    plant_secrets_in_home(lab);
    plant_secrets_in_checkout(lab);
    plant_secrets_in_variables(lab);

    let search = lab.run("T-1", &format!("tool; cat .env.example; {SEARCH}"));

    search
        .prints_lines(&["tool ran", "KEY="])
        .says("left out of the worktree as secret");
    assert_not_in_orions_home(lab, "MADE-UP-[a-z]*-SECRET");

    lab.configure(json!({"env": {"pass": ["NOBODY_HAS_HEARD_OF_THIS"]}, "filesystem": {"reveal": ["web/.env"]}}));
    let search = lab.run("T-1", SEARCH);

    search
        .ok()
        .says("NOBODY_HAS_HEARD_OF_THIS=MADE-UP")
        .says("/environ")
        .says("T-1/web/.env")
        .never_says("T-1/id_rsa");
}

#[lab_test(also_as_root)]
fn gits_objects_inside_hold_only_the_secrets_that_were_committed(lab: &mut Lab) {
    plant_secrets_in_checkout(lab);

    let found = lab.run(
        "T-1",
        "set -o pipefail; git cat-file --batch-all-objects --batch | grep -ao 'MADE-UP-[a-z]*'",
    );

    // The three tracked files have the same content, and so are one object.
    found.prints("MADE-UP-tracked");
}

#[lab_test(also_as_root)]
fn a_commit_of_everything_changes_only_what_the_command_changed(lab: &mut Lab) {
    lab.write(".env", "KEY=1\n");
    lab.write("secrets/a [b]*", "KEY=1\n");
    lab.commit_all("Secrets");
    lab.write(".env.local", "x\n");
    let script = indoc! {"
        git status --porcelain
        mkdir secrets
        echo local >.env
        echo local >secrets/mod.rs
        echo local >>README.md
        git add -A
        git commit -qm Change
        git show --format= --name-status
    "};

    let ran = lab.run("T-1", script);

    ran.prints_lines(&["M\tREADME.md", "A\tsecrets/mod.rs"]);
    lab.in_worktree("T-1", "git status --porcelain").prints("");
    lab.in_worktree("T-1", "git show HEAD:.env").prints("KEY=1");
}

#[lab_test(also_as_root)]
fn hide_and_reveal_apply_to_an_existing_ticket(lab: &mut Lab) {
    lab.write(".env", "1\n");
    lab.write("signing.pem", "1\n");
    lab.commit_all("Secrets");
    lab.run("T-1", "ls -A")
        .prints_lines(&[".git", "README.md", "signing.pem"]);

    lab.configure(json!({"filesystem": {"hide": ["*.pem"], "reveal": [".env"]}}));
    let ran = lab.run("T-1", "ls -A; git status --porcelain");

    ran.prints_lines(&[".env", ".git", "README.md"])
        .says("as secret: signing.pem");
    lab.in_worktree("T-1", "git status --porcelain").prints("");
}

#[lab_test(also_as_root)]
fn the_systems_own_secrets_stay_out_while_users_and_services_resolve(lab: &mut Lab) {
    let list_what_exists = indoc! {"
        for path in /etc/{passwd,shadow,gshadow,ssh,ssl/private,sudoers} /root /run/netns /var/lib; do
            if [ -e $path ] || [ -L $path ]; then echo $path; fi
        done
    "};

    lab.run("T-1", list_what_exists).prints("/etc/passwd");
    lab.run("T-1", "whoami").prints("orion");
    lab.run("T-1", "getent services https").ok().says("443/tcp");
}

/// Serves the checkout at `forge.test/shop.git` over git's dumb protocol, to any client that gives a login.
fn start_forge(lab: &Lab) -> Site {
    lab.sh("git clone -q --bare . ~/served.git; git -C ~/served.git update-server-info")
        .ok();
    let repository = lab.path("~/served.git");
    lab.site_with("forge.test", move |request| {
        if request.header("authorization").is_none() {
            return Reply::new(401, "").header("www-authenticate", r#"Basic realm="lab""#);
        }
        let path = request.path.split('?').next().unwrap();
        match fs::read(repository.join(path.trim_start_matches("/shop.git/"))) {
            Ok(content) => Reply::ok(content),
            Err(_) => Reply::new(404, ""),
        }
    })
}

#[lab_test(also_as_root)]
fn a_token_in_a_clone_url_is_stored_nowhere(lab: &mut Lab) {
    let forge = start_forge(lab);
    let url = "http://me:MADE-UP-url-SECRET@forge.test/shop.git";

    let plan = lab
        .orion(&["plan", "Refunds", "--json", "--repo", url])
        .ok()
        .never_says("MADE-UP")
        .json();

    assert!(
        forge.headers_seen("authorization").iter().any(Option::is_some),
        "the token was never used"
    );
    let project = plan["project"].as_str().unwrap();
    lab.run_with_flags("T-1", &["--project", project], "cat README.md")
        .prints("shop");
    assert_not_in_orions_home(lab, "MADE-UP");
}
