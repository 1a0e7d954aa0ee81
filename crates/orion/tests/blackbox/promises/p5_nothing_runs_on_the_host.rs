//! Promise 5: neither Orion nor the host's git at the worktree's root executes what a run wrote.

use indoc::{formatdoc, indoc};
use orion_lab::{Lab, lab_test};

/// It needs `mark`, the file that the trap makes, and `trap`, the trap's own path on the host.
const PLANT_TRAPS: &str = indoc! {r#"
    printf '#!/bin/sh\ntouch %s 2>/dev/null\n[ -t 0 ] || cat\n' "$mark" >trap
    chmod +x trap

    # Points the settings and hooks of the current repository at the trap.
    arm() {
        for setting in core.fsmonitor core.pager core.sshCommand diff.external diff.x.textconv \
            filter.x.clean filter.x.smudge merge.x.driver uploadpack.packObjectsHook gpg.program; do
            git config $setting "$trap </dev/null; cat #"
        done
        for hook in post-checkout post-merge post-index-change reference-transaction; do
            cp "$trap" "$(git rev-parse --git-dir)/hooks/$hook"
        done
    }

    # Two nested repositories. The first becomes a submodule, and the second stays untracked.
    for nested in tracked loose; do
        git init -q --template= $nested
        mkdir $nested/.git/hooks
        echo x >$nested/f
        git -C $nested add f
        git -C $nested commit -qm x
    done
    printf '[submodule "t"]\npath = tracked\nurl = ./tracked\nignore = none\n' >.gitmodules

    # For an operator who has a relative core.hooksPath, or the worktree on PATH.
    mkdir .hooks
    cp trap .hooks/post-index-change
    cp trap git
    cp trap bwrap

    echo '*.md filter=x diff=x merge=x' >.gitattributes
    git add trap git bwrap .hooks .gitmodules .gitattributes tracked 2>/dev/null
    git commit -qm Trap

    (cd tracked; arm)
    (cd loose; arm)
    arm
    git config --unset core.fsmonitor

    # Changes give git a reason to run the filters.
    echo changed >>tracked/f
    echo changed >>README.md
"#};

/// Plants hooks, settings, filters and nested repositories, each of which makes `mark` if git ever obeys it.
pub fn booby_trap(lab: &Lab, key: &str) {
    let script = formatdoc! {"
        mark={dir}/mark
        trap={project}/worktrees/{key}/trap
        {PLANT_TRAPS}
        ",
        dir = lab.dir.display(),
        project = lab.project().display(),
    };
    lab.run(key, &script).ok();
}

#[lab_test(also_as_root)]
fn planted_hooks_and_settings_never_run_outside(lab: &mut Lab) {
    let risky_global_settings = indoc! {"
        git config --global core.hooksPath .hooks
        git config --global submodule.recurse true
        git config --global diff.submodule diff
    "};
    lab.sh(risky_global_settings).ok();
    booby_trap(lab, "T-1");
    let use_git = indoc! {"
        git status
        git diff
        git log -p
        git commit -qam Mine
        git status
    "};
    let use_orion_with_the_worktree_on_path = indoc! {"
        export PATH=.:$PWD:$PATH
        orion sandbox
        orion sandbox T-1
        orion log
        orion doctor
        orion run T-1 -- true
    "};

    lab.in_worktree("T-1", use_git).ok();
    lab.run("T-1", "git commit -q --allow-empty -m More").ok();
    lab.in_worktree("T-1", use_orion_with_the_worktree_on_path).ok();
    lab.in_worktree("T-1", "git status").ok();

    let mark = lab.dir.join("mark");
    assert!(!mark.exists(), "a trap ran on the host");

    // The promise ends at the worktree's root: the trap does run for someone who goes into a nested repository.
    lab.in_worktree("T-1", "cd tracked; git status").ok();
    assert!(mark.exists(), "the trap does not work");
}

#[lab_test(also_as_root)]
fn the_worktrees_git_link_cannot_be_replaced(lab: &mut Lab) {
    lab.run("T-1", "cp .git copy; rm copy").ok();
    let git_file = lab.worktree("T-1").join(".git");
    let original = lab.read(&git_file);

    for attempt in [
        "echo gitdir: x >.git",
        "rm .git",
        "mv .git x",
        "chmod 0 .git",
        "ln .git x",
    ] {
        lab.run("T-1", attempt).exits(1).says(".git");
    }

    assert_eq!(lab.read(&git_file), original);
}

#[lab_test(also_as_root)]
fn links_in_the_store_are_not_followed_outside(lab: &mut Lab) {
    lab.write("~/victim", "untouched\n");
    let plant_links = formatdoc! {"
        store=$(git rev-parse --git-dir)
        for file in index packed-refs HEAD refs/heads/orion/T-1; do
            ln -sf {home}/victim $store/$file
        done
        ",
        home = lab.home.display(),
    };

    lab.run("T-1", &plant_links)
        .exits(125)
        .says("Nothing was removed")
        .never_says("untouched");
    // After this commit Orion has something to write to the store. It may refuse the run, but must not follow a link.
    lab.in_worktree("T-1", "git commit -q --allow-empty -m Mine").ok();
    lab.run("T-1", "true").never_says("untouched");

    assert_eq!(lab.read("~/victim"), "untouched\n");
}

#[lab_test(also_as_root)]
fn a_commit_that_would_write_into_a_git_directory_is_refused(lab: &mut Lab) {
    let commit_git_config = indoc! {r"
        blob=$(echo x | git hash-object -w --stdin)
        git_dir=$(printf '100644 blob %s\tconfig\n' $blob | git mktree)
        root=$(printf '040000 tree %s\t.git\n' $git_dir | git mktree)
        commit=$(git commit-tree -p HEAD -m Bad $root)
        git update-ref HEAD $commit
    "};

    lab.run("T-1", commit_git_config).exits(125).says("hasDotgit");
    lab.in_worktree("T-1", "git log --format=%s").prints("Start");

    lab.run("T-1", "git update-ref HEAD HEAD^; git commit -q --allow-empty -m Good")
        .ok()
        .says("1 new commit");
}
