use orion_lab::{Lab, lab_test};

/// Ways to leave the text `@` as work in a ticket.
const WORK: [&str; 13] = [
    "echo @ >@; git add @; git commit -qm @",
    "echo @ >@; git add @; git commit -qm @",
    "echo @ >>README.md",
    "echo @ >@",
    "mkdir -p logs; echo @ >logs/@",
    "echo @ >@; git add @; rm @",
    "echo @ >@; git stash -qu -- @",
    "git switch -qc @; echo @ >@; git add @; git commit -qm @; git switch -q -",
    "git update-index --assume-unchanged kept; echo @ >>kept",
    "echo @ >>local.cfg",
    "mkdir -p src/build; echo @ >src/build/@",
    "git init -q src; echo @ | git -C src hash-object -w --stdin; echo @ >src/.git/description",
    "git config status.showUntrackedFiles no; echo '/@' >>$(git rev-parse --git-dir)/info/exclude; echo @ >@",
];
const MERGES: [&str; 4] = [
    "true",
    "git merge -q --no-edit B",
    "git merge -q --squash B; git commit -q --allow-empty -m Squash",
    "git commit -q --allow-empty -m Moved; git cherry-pick main..B",
];

fn project(lab: &Lab) {
    lab.sh("printf '/logs\\n/target\\nlocal.cfg\\n' >.gitignore; echo local.cfg >.worktreeinclude; mkdir src; touch kept src/lib local.cfg .env; git add -A; git commit -qm Project").ok();
}

#[lab_test(also_as_root)]
fn only_idle_clean_and_merged_tickets_go(lab: &mut Lab) {
    project(lab);
    for key in ["merged", "squashed", "rebased", "taken"] {
        lab.run(key, &format!("for n in 1 2; do echo $n >>{key}; git add -A; git commit -qm $n; done; mkdir -p target/x; touch target/x/y; chmod 500 target/x")).ok();
        lab.orion(&["take", key]).ok();
    }
    lab.sh("git merge -q orion/merged; git merge -q --squash orion/squashed; git commit -qm Squash; git cherry-pick main..orion/rebased; echo later | tee squashed rebased; git commit -qam Later").ok();
    let _running = lab.start("busy", "echo ready; sleep 300");
    let own = lab.project().join("worktrees/not-orions");
    lab.make_dir(&own);
    lab.orion(&["sandbox", "prune", "--dry-run"])
        .ok()
        .says("merged    would remove");
    let decisions = lab
        .orion(&["sandbox", "prune"])
        .ok()
        .says("taken     kept     its commits are not merged")
        .says("busy is busy")
        .stdout;
    assert_eq!(decisions.matches("removed").count(), 3, "{decisions}");
    lab.sh("ls ~/.orion/projects/*/worktrees; orion log merged --verify >&2")
        .prints("busy\nnot-orions\ntaken");
    lab.run("merged", "cat squashed").prints("later");
}

#[lab_test]
fn work_that_git_status_does_not_show_keeps_a_ticket(lab: &mut Lab) {
    lab.sh("git init -q ~/lib; git -C ~/lib commit -q --allow-empty -m Lib; git -c protocol.file.allow=always submodule -q add ~/lib lib
            git -c protocol.file.allow=always submodule -q add ~/lib empty; git commit -qm Submodules; git submodule -q deinit empty").ok();
    lab.run("clean", "true").ok();
    lab.run("unpopulated", "echo x >empty/new").ok();
    lab.run(
        "reflog",
        "git -C lib commit -q --allow-empty -m Mine; git submodule -q update lib",
    )
    .ok();
    lab.run(
        "spaces",
        "printf 'if x:\\n  a()\\nb()\\n' >w.py; git add w.py; git commit -qm W",
    )
    .ok();
    lab.run("detached", "true").ok();
    lab.in_worktree(
        "detached",
        "git switch -q --detach; git commit -q --allow-empty -m Mine; git switch -q orion/detached",
    )
    .ok();
    lab.sh("printf 'if x:\\n  a()\\n  b()\\n' >w.py; git add w.py; git commit -qm W; orion sandbox prune >&2; ls ~/.orion/projects/*/worktrees")
            .prints("detached\nreflog\nspaces\nunpopulated");
}

#[lab_test(also_as_root)]
fn force_saves_a_ref_and_an_archive_first(lab: &mut Lab) {
    project(lab);
    lab.run("T-1", "git commit -q --allow-empty -m Unmerged; echo draft >draft; mkdir target; touch target/big; ln -s /etc/hostname link").ok();
    lab.orion(&["sandbox", "prune", "--force"]).exits(2);
    let decision = lab.orion(&["sandbox", "prune", "T-1", "--force", "--json"]).ok().json()[0].take();
    let (archive, reference) = (
        decision["archive"].as_str().unwrap(),
        decision["recovery_ref"].as_str().unwrap(),
    );
    let check = format!(
        "tar xOf {archive} T-1/draft; tar tf {archive} | grep -cE 'target|/T-1/HEAD$'; git -C $(orion sandbox --path) log -1 --format=%s {reference}"
    );
    lab.sh(&check).prints("draft\n1\nUnmerged");
    lab.orion(&["sandbox", "T-1"]).exits(125).says("no ticket");
}

#[lab_test]
fn prune_never_loses_work_in_random_histories(lab: &mut Lab) {
    project(lab);
    let (mut random, mut removed) = (fastrand::Rng::with_seed(5), 0);
    for round in 0..40 {
        let key = format!("T-{round}");
        // Every kind of work comes up alone, and then in random company.
        let kinds: Vec<usize> = if round < WORK.len() {
            vec![round]
        } else {
            (0..random.usize(..4))
                .map(|_| if random.bool() { 0 } else { random.usize(..WORK.len()) })
                .collect()
        };
        let marks: Vec<String> = (0..kinds.len()).map(|step| format!("work-{round}-{step}-")).collect();
        let script: Vec<String> = kinds
            .iter()
            .zip(&marks)
            .map(|(kind, mark)| WORK[*kind].replace('@', mark))
            .collect();
        lab.run(&key, &format!("mkdir target; touch target/x; {}", script.join("\n")))
            .ok();
        let merge = MERGES[random.usize(..MERGES.len())].replace('B', &format!("orion/{key}"));
        lab.sh(&format!("orion take {key}; {merge} || git reset -q --hard"))
            .ok();

        if lab.orion(&["sandbox", "prune", &key, "--json"]).ok().json()[0]["removed"] == true {
            removed += 1;
            for mark in &marks {
                assert_eq!(
                    lab.sh(&format!("git grep -q {mark} main")).status,
                    0,
                    "lost {mark} of {script:?} after {merge}"
                );
            }
        }
    }
    assert!(
        (5..35).contains(&removed),
        "{removed} were removed, so one outcome was hardly tested"
    );
}
