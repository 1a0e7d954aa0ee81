use orion_lab::{Lab, lab_test};

/// Plants hooks, settings, filters and nested repositories, each of which makes `mark` if git ever obeys it.
pub fn booby_trap(lab: &Lab, key: &str) {
    let (mark, trap) = (
        lab.dir.join("mark"),
        lab.project().join("worktrees").join(key).join("trap"),
    );
    let script = format!(
        r#"printf '#!/bin/sh\ntouch {mark} 2>/dev/null\n[ -t 0 ] || cat\n' >trap; chmod +x trap
        arm() {{
            for key in core.fsmonitor core.pager core.sshCommand diff.external diff.x.textconv filter.x.clean filter.x.smudge \
                merge.x.driver uploadpack.packObjectsHook gpg.program; do git config $key '{trap} </dev/null; cat #'; done
            for hook in post-checkout post-merge post-index-change reference-transaction; do
                cp {trap} "$(git rev-parse --git-dir)/hooks/$hook"; done
        }}
        for nest in tracked loose; do git init -q --template= $nest; mkdir $nest/.git/hooks; (cd $nest; echo x >f; git add f; git commit -qm x); done
        printf '[submodule "t"]\npath = tracked\nurl = ./tracked\nignore = none\n' >.gitmodules
        mkdir .hooks; cp trap .hooks/post-index-change; cp trap git; cp trap bwrap
        echo '*.md filter=x diff=x merge=x' >.gitattributes
        git add trap git bwrap .hooks .gitmodules .gitattributes tracked 2>/dev/null; git commit -qm Trap
        (cd tracked; arm); (cd loose; arm); arm; git config --unset core.fsmonitor; echo changed | tee -a tracked/f >>README.md"#,
        mark = mark.display(),
        trap = trap.display()
    );
    lab.run(key, &script).ok();
}

#[lab_test(also_as_root)]
fn planted_hooks_and_settings_never_run_outside(lab: &mut Lab) {
    lab.sh("git config --global core.hooksPath .hooks; git config --global submodule.recurse true; git config --global diff.submodule diff").ok();
    booby_trap(lab, "T-1");
    lab.in_worktree(
        "T-1",
        "git status; git diff; git log -p; git commit -qam Mine; git status",
    )
    .ok();
    lab.run("T-1", "git commit -q --allow-empty -m More").ok();
    lab.in_worktree(
        "T-1",
        "export PATH=.:$PWD:$PATH; orion sandbox; orion sandbox T-1; orion log; orion doctor; orion run T-1 -- true",
    )
    .ok();
    lab.in_worktree("T-1", "git status").ok();
    assert!(!lab.dir.join("mark").exists());

    // The control: the trap is live for someone who goes into the nested repository.
    lab.in_worktree("T-1", "cd tracked; git status").ok();
    assert!(lab.dir.join("mark").exists());
}

#[lab_test(also_as_root)]
fn the_worktrees_git_link_cannot_be_replaced(lab: &mut Lab) {
    for attempt in [
        "echo gitdir: x >.git",
        "rm .git",
        "mv .git x",
        "chmod 0 .git",
        "ln .git x",
    ] {
        lab.run("T-1", attempt).fails();
    }
    lab.run("T-1", "cp .git x; rm x").ok();
}

#[lab_test(also_as_root)]
fn links_in_the_store_are_not_followed_outside(lab: &mut Lab) {
    lab.write("~/victim", "untouched\n");
    let script = format!(
        "cd $(git rev-parse --git-dir); for f in index packed-refs HEAD refs/heads/orion/T-1; do ln -sf {} $f; done",
        lab.path("~/victim").display()
    );
    lab.run("T-1", &script)
        .exits(125)
        .says("Nothing was removed")
        .never_says("untouched");
    lab.in_worktree("T-1", "git commit -q --allow-empty -m Mine").ok();
    lab.run("T-1", "true").never_says("untouched");
    assert_eq!(lab.read("~/victim"), "untouched\n");
}

#[lab_test(also_as_root)]
fn a_commit_that_would_write_into_a_git_directory_is_refused(lab: &mut Lab) {
    let script = r#"inner=$(printf '100644 blob %s\tconfig\n' $(echo x | git hash-object -w --stdin) | git mktree)
            git update-ref HEAD $(git commit-tree -p HEAD -m Bad $(printf '040000 tree %s\t.git\n' $inner | git mktree))"#;
    lab.run("T-1", script).exits(125).says("hasDotgit");
    lab.in_worktree("T-1", "git log --format=%s").prints("Start");
    lab.run("T-1", "git update-ref HEAD HEAD^; git commit -q --allow-empty -m Good")
        .ok()
        .says("1 new commit");
}
