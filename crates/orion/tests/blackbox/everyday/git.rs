use orion_lab::{Lab, lab_test};

fn add_submodule(lab: &Lab) {
    lab.sh("git config --global protocol.file.allow always
        git init -q ~/inner; cd ~/inner; echo deep >deep; git add -A; git commit -qm Inner
        git init -q ~/lib; cd ~/lib; echo one >code; echo KEY=1 >.env; git submodule -q add ~/inner inner; git add -A; git commit -qm One
        cd ~/shop; git submodule -q add ~/lib vendor/lib; git submodule -q update --init --recursive; git commit -qm Vendor")
        .ok();
}

#[lab_test(also_as_root)]
fn everyday_git_works_and_stays_in_its_ticket(lab: &mut Lab) {
    lab.sh("git tag -a v1 -m v1; echo '*.swp' >~/ignored
            git config --global core.excludesFile '~/ignored'; git config --global commit.gpgSign true; git config --global gpg.program false").ok();
    lab.run("T-2", "true").ok();
    let script = "echo a >a; touch a.swp; git add -A; git commit -qm First; git commit -q --amend -m Amended; echo b >b; git add b; git commit -qm Second
            GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi main
            echo c >>a; git stash -q; git stash pop -q; git checkout -q a; git tag mine; git config local.note yes
            git worktree add -q /tmp/side main; rm -r /tmp/side; git worktree prune; git gc -q --prune=now; git fsck --no-dangling 2>&1
            git describe | cut -c1-4; git log -1 --format='%an %s' --name-only";
    lab.run("T-1", script)
        .prints("v1-1\nOperator Amended\n\na\nb")
        .says("1 new commit");
    lab.run("T-2", "git tag; git config local.note || git log --all --format=%s")
        .prints("v1\nStart");
    lab.in_worktree("T-1", "git diff --name-only main; git diff --name-only origin/main")
        .prints("a\nb\na\nb");
}

#[lab_test]
fn commits_left_elsewhere_are_kept_and_reported(lab: &mut Lab) {
    let script = "git switch -q --detach; git commit -q --allow-empty -m Detached; git switch -q orion/T-1
            echo x >>README.md; git stash -q; git switch -qc idea; git commit -q --allow-empty -m Idea";
    lab.run("T-1", script)
        .ok()
        .says("commits on branch idea")
        .says("commits on a detached HEAD")
        .says("commits on a stash");
    lab.in_worktree(
        "T-1",
        "git for-each-ref --format='%(subject)' refs/orion/kept | cut -c1-4 | sort",
    )
    .prints("Deta\nIdea\nWIP");
    lab.run("T-1", "true")
        .ok()
        .says("T-1 is on branch idea")
        .says("git switch orion/T-1");
    lab.run("T-1", "git switch -q orion/T-1").ok();
    lab.run("T-1", "true").ok().never_says("warning");
}

#[lab_test]
fn a_ticket_can_fetch_its_moved_base_without_its_new_secrets(lab: &mut Lab) {
    lab.sh("git branch -m trunk").ok();
    lab.run("T-1", "echo mine >mine; git add mine; git commit -qm Mine")
        .ok();
    lab.sh("echo new >new; echo KEY=1 >.env; git add -A; git commit -qm Moved")
        .ok();
    lab.run("T-1", "git pull -q --rebase; git log --format=%s; ls -A")
        .prints("Mine\nMoved\nStart\n.git\nREADME.md\nmine\nnew")
        .says("as secret: .env");
    lab.orion(&["sandbox", "T-1"]).ok().says("1 commit since trunk");
    lab.in_worktree("T-1", "git status --porcelain").prints("");
}

#[lab_test]
fn what_the_operator_has_begun_in_the_worktree_is_not_lost(lab: &mut Lab) {
    lab.run("T-1", "echo theirs >README.md; git commit -qam Theirs").ok();
    lab.in_worktree("T-1", "echo staged >note; git add note; echo later >note")
        .ok();
    lab.run("T-1", "git commit -q --allow-empty -m More")
        .ok()
        .says("the changes that you had staged");
    lab.in_worktree(
        "T-1",
        "git show $(git for-each-ref --format='%(refname)' refs/orion/kept):note; cat note",
    )
    .prints("staged\nlater");
    lab.in_worktree(
        "T-1",
        "git switch -qc side main; echo mine >README.md; git commit -qam Mine; git switch -q orion/T-1; git merge side",
    )
    .fails();
    lab.run("T-1", "true").exits(125).says("halfway through a merge");
}

#[lab_test]
fn a_commit_to_a_protected_path_is_flagged(lab: &mut Lab) {
    lab.run("T-1", "touch code; git add -A; git commit -qm Code")
        .ok()
        .never_says("protected");
    lab.run(
        "T-1",
        "mkdir -p .github/workflows; touch .github/workflows/ci.yml; git add -A; git commit -qm CI",
    )
    .ok()
    .says("protected paths: .github/workflows/ci.yml");
}

#[lab_test(also_as_root)]
fn submodules_are_filled_in_follow_the_base_and_keep_their_commits(lab: &mut Lab) {
    add_submodule(lab);
    lab.run("T-1", "cat vendor/lib/code vendor/lib/inner/deep; test ! -e vendor/lib/.env; git status --porcelain; git submodule -q update --init --recursive").prints("one\ndeep");
    lab.sh("cd vendor/lib; echo two >code; git commit -qam Two; cd ../..; git commit -qam Bump")
        .ok();
    lab.run(
        "T-1",
        "git pull -q --rebase; git submodule -q update; cat vendor/lib/code; git status --porcelain",
    )
    .prints("two");
    lab.run("T-1", "cd vendor/lib; echo three >code; git commit -qam Three")
        .ok()
        .says("commits on the submodule vendor/lib");
    lab.in_worktree(
        "T-1",
        "git status >&2; git show $(git for-each-ref --format='%(refname)' refs/orion/kept):code",
    )
    .prints("three");
}

#[lab_test(also_as_root)]
fn lfs_files_are_filled_in(lab: &mut Lab) {
    lab.sh("git lfs install >&2; git lfs track '*.bin' >&2; echo payload >model.bin; git add -A; git commit -qm Model")
        .ok();
    let script = "cat model.bin; git status --porcelain; rm model.bin; git checkout -q model.bin; cat model.bin
            echo new >new.bin; git add -A; git commit -qm New; git show HEAD:new.bin | head -c 7";
    lab.run("T-1", script).prints("payload\npayload\nversion");
}

#[lab_test]
fn any_kind_of_checkout_can_be_started_from(lab: &mut Lab) {
    add_submodule(lab);
    lab.sh(
        "mkdir web; echo page >web/index; git add -A; git commit -qm Web; git config uploadpack.allowFilter true
            git clone -q --depth 1 file://$PWD ~/shallow; git clone -q --filter=blob:none file://$PWD ~/partial
            git clone -q . ~/detached; git -C ~/detached switch -q --detach; git worktree add -q -b side ~/linked
            git init -q --object-format=sha256 ~/long; cd ~/long; touch f; git add f; git commit -qm Long",
    )
    .ok();
    for (number, (dir, file)) in [
        ("shallow", "web"),
        ("partial", "web"),
        ("detached", "web"),
        ("linked", "web"),
        ("shop/web", "index"),
        ("shop/vendor/lib", "code"),
        ("long", "f"),
    ]
    .into_iter()
    .enumerate()
    {
        lab.checkout = lab.home.join(dir);
        let script = format!(
            "ls -d {file}; git log >/dev/null; git status --porcelain; echo x >new; git add new; git commit -qm New; git gc -q"
        );
        lab.run(&format!("T-{number}"), &script)
            .prints(file)
            .says("1 new commit");
    }
    lab.sh("ls ~/.orion/projects | grep -c ^shop").prints("1");
    lab.sh("cd ~/shallow; git fetch -q --unshallow; orion run T-9 -- git rev-list --count HEAD")
        .prints("3");
}
