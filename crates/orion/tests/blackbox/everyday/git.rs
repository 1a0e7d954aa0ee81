//! Git inside a ticket, and the kinds of repository that a ticket can start from.

use indoc::{formatdoc, indoc};
use orion_lab::{Lab, lab_test};

use crate::snippets::commit_file;

/// Adds the submodule `vendor/lib`, which has a secret file and a submodule of its own, `inner`.
fn add_submodule(lab: &Lab) {
    let script = indoc! {"
        git config --global protocol.file.allow always

        git init -q ~/inner
        cd ~/inner
        echo deep >deep
        git add -A
        git commit -qm Inner

        git init -q ~/lib
        cd ~/lib
        echo one >code
        echo KEY=1 >.env
        git submodule -q add ~/inner inner
        git add -A
        git commit -qm One

        cd ~/shop
        git submodule -q add ~/lib vendor/lib
        git submodule -q update --init --recursive
        git commit -qm Vendor
    "};
    lab.sh(script).ok();
}

/// The content of a file in the one commit that Orion has kept aside for T-1.
fn kept_file(lab: &Lab, file: &str) -> String {
    let kept_ref = lab
        .in_worktree("T-1", "git for-each-ref --format='%(refname)' refs/orion/kept")
        .text();
    assert_eq!(kept_ref.lines().count(), 1, "kept refs: {kept_ref}");
    lab.in_worktree("T-1", &format!("git show {kept_ref}:{file}")).text()
}

#[lab_test(also_as_root)]
fn everyday_git_works_with_the_operators_name_and_ignore_file_but_does_not_sign(lab: &mut Lab) {
    let operators_settings = indoc! {"
        git tag -a v1 -m v1
        echo '*.swp' >~/ignored
        git config --global core.excludesFile '~/ignored'
        git config --global commit.gpgSign true
        git config --global gpg.program false
    "};
    lab.sh(operators_settings).ok();
    let everyday_git = indoc! {"
        echo a >a
        touch a.swp
        git add -A
        git commit -qm First
        git commit -q --amend -m Amended

        echo b >b
        git add b
        git commit -qm Second
        GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi main

        echo c >>a
        git stash -q
        git stash pop -q
        git checkout -q a

        git worktree add -q /tmp/side main
        rm -r /tmp/side
        git worktree prune
        git gc -q --prune=now
        git fsck --no-dangling 2>&1
        git log -1 --format='%an %s' --name-only
    "};

    let ran = lab.run("T-1", everyday_git);

    ran.prints_lines(&["Operator Amended", "", "a", "b"])
        .says("1 new commit");
    let description = lab.run("T-1", "git describe").text();
    assert!(description.starts_with("v1-1-"), "{description}");
    lab.in_worktree("T-1", "git diff --name-only main")
        .prints_lines(&["a", "b"]);
    lab.in_worktree("T-1", "git diff --name-only origin/main")
        .prints_lines(&["a", "b"]);
}

#[lab_test(also_as_root)]
fn tags_settings_and_commits_stay_in_their_ticket(lab: &mut Lab) {
    lab.sh("git tag -a v1 -m v1").ok();
    lab.run("T-2", "true").ok();
    let show_everything = "git tag; git config --default unset local.note; git log --all --topo-order --format=%s";

    lab.run(
        "T-1",
        "git commit -q --allow-empty -m Mine; git tag mine; git config local.note set",
    )
    .ok();

    lab.run("T-1", show_everything)
        .prints_lines(&["mine", "v1", "set", "Mine", "Start"]);
    lab.run("T-2", show_everything).prints_lines(&["v1", "unset", "Start"]);
}

#[lab_test]
fn commits_left_elsewhere_are_kept_and_reported(lab: &mut Lab) {
    let script = indoc! {"
        git switch -q --detach
        git commit -q --allow-empty -m Detached
        git switch -q orion/T-1

        echo x >>README.md
        git stash -q

        git switch -qc idea
        git commit -q --allow-empty -m Idea
    "};

    let ran = lab.run("T-1", script);

    ran.ok()
        .says("commits on branch idea")
        .says("commits on a detached HEAD")
        .says("commits on a stash");
    let kept = lab
        .in_worktree(
            "T-1",
            "git for-each-ref --sort=subject --format='%(subject)' refs/orion/kept",
        )
        .text();
    let first_words: Vec<&str> = kept.lines().map(|subject| subject.split(' ').next().unwrap()).collect();
    assert_eq!(first_words, ["Detached", "Idea", "WIP"]);
}

#[lab_test]
fn a_ticket_that_was_left_on_another_branch_warns_until_it_is_back(lab: &mut Lab) {
    lab.run("T-1", "git switch -qc idea; git commit -q --allow-empty -m Idea")
        .ok();

    lab.run("T-1", "true")
        .ok()
        .says("warning")
        .says("T-1 is on branch idea")
        .says("git switch orion/T-1");

    lab.run("T-1", "git switch -q orion/T-1").ok();
    lab.run("T-1", "true").ok().never_says("warning");
}

#[lab_test]
fn a_ticket_can_fetch_its_moved_base_without_its_new_secrets(lab: &mut Lab) {
    lab.sh("git branch -m trunk").ok();
    lab.run("T-1", &commit_file("mine")).ok();
    lab.write("new", "new\n");
    lab.write(".env", "KEY=1\n");
    lab.commit_all("Moved");

    let ran = lab.run("T-1", "git pull -q --rebase; ls -A");

    ran.prints_lines(&[".git", "README.md", "mine", "new"])
        .says("as secret: .env");
    lab.run("T-1", "git log --format=%s")
        .prints_lines(&["mine", "Moved", "Start"]);
    lab.orion(&["sandbox", "T-1"]).ok().says("1 commit since trunk");
    lab.in_worktree("T-1", "git status --porcelain").prints("");
}

#[lab_test]
fn what_the_operator_has_staged_in_the_worktree_is_kept(lab: &mut Lab) {
    lab.run("T-1", &commit_file("theirs")).ok();
    lab.in_worktree("T-1", "echo staged >note; git add note; echo later >note")
        .ok();

    let ran = lab.run("T-1", "git commit -q --allow-empty -m More");

    ran.ok().says("the changes that you had staged");
    assert_eq!(kept_file(lab, "note"), "staged");
    lab.in_worktree("T-1", "cat note").prints("later");
}

#[lab_test]
fn a_worktree_in_which_the_operator_is_merging_is_not_run_in(lab: &mut Lab) {
    lab.run("T-1", "echo theirs >README.md; git commit -qam Theirs").ok();
    let make_a_conflicting_branch = indoc! {"
        git switch -qc side main
        echo mine >README.md
        git commit -qam Mine
        git switch -q orion/T-1
    "};
    lab.in_worktree("T-1", make_a_conflicting_branch).ok();

    lab.in_worktree("T-1", "git merge side").exits(1).says("CONFLICT");

    lab.run("T-1", "true").exits(125).says("halfway through a merge");
}

#[lab_test]
fn a_commit_to_a_protected_path_is_flagged(lab: &mut Lab) {
    let ordinary = lab.run("T-1", &commit_file("code"));
    let workflow = commit_file(".github/workflows/ci.yml");
    let protected = lab.run("T-1", &format!("mkdir -p .github/workflows; {workflow}"));

    ordinary.ok().never_says("protected");
    protected.ok().says("protected paths: .github/workflows/ci.yml");
}

#[lab_test(also_as_root)]
fn submodules_are_filled_in_follow_the_base_and_keep_their_commits(lab: &mut Lab) {
    add_submodule(lab);

    submodules_are_filled_in_without_their_secrets(lab);
    a_submodule_follows_the_base(lab);
    a_commit_in_a_submodule_is_kept(lab);
}

fn submodules_are_filled_in_without_their_secrets(lab: &Lab) {
    let script = indoc! {"
        cat vendor/lib/code vendor/lib/inner/deep
        test ! -e vendor/lib/.env
        git status --porcelain
        git submodule -q update --init --recursive
    "};
    lab.run("T-1", script).prints_lines(&["one", "deep"]);
}

fn a_submodule_follows_the_base(lab: &Lab) {
    lab.write("vendor/lib/code", "two\n");
    lab.sh("git -C vendor/lib commit -qam Two; git commit -qam Bump").ok();
    let script = indoc! {"
        git pull -q --rebase
        git submodule -q update
        cat vendor/lib/code
        git status --porcelain
    "};

    lab.run("T-1", script).prints("two");
}

fn a_commit_in_a_submodule_is_kept(lab: &Lab) {
    let ran = lab.run("T-1", "cd vendor/lib; echo three >code; git commit -qam Three");

    ran.ok().says("commits on the submodule vendor/lib");
    lab.in_worktree("T-1", "git status").ok();
    assert_eq!(kept_file(lab, "code"), "three");
}

#[lab_test(also_as_root)]
fn lfs_files_are_filled_in_and_new_ones_are_committed_as_pointers(lab: &mut Lab) {
    lab.sh("git lfs install; git lfs track '*.bin'").ok();
    lab.write("model.bin", "payload\n");
    lab.commit_all("Model");

    lab.run("T-1", "cat model.bin; git status --porcelain")
        .prints("payload");
    lab.run("T-1", "rm model.bin; git checkout -q model.bin; cat model.bin")
        .prints("payload");
    let committed = lab
        .run("T-1", &format!("{}; git show HEAD:new.bin", commit_file("new.bin")))
        .text();

    assert!(committed.starts_with("version "), "not an LFS pointer: {committed}");
}

/// Gives the checkout three commits, a submodule and the directory `web`.
fn grow_the_checkout(lab: &Lab) {
    add_submodule(lab);
    lab.write("web/index", "page\n");
    lab.commit_all("Web");
}

/// Starts a ticket from `dir`, checks that `file` is in its working directory, and commits there.
#[track_caller]
fn assert_a_ticket_works_from(lab: &mut Lab, key: &str, dir: &str, file: &str) {
    lab.checkout = lab.path(dir);
    let script = formatdoc! {"
        ls -d {file}
        git log >/dev/null
        git status --porcelain
        {commit}
        git gc -q
        ",
        commit = commit_file("new"),
    };
    lab.run(key, &script).prints(file).says("1 new commit");
}

#[lab_test]
fn a_ticket_starts_from_a_shallow_clone_and_gets_history_that_is_fetched_later(lab: &mut Lab) {
    grow_the_checkout(lab);
    lab.sh("git clone -q --depth 1 file://$PWD ~/shallow").ok();

    assert_a_ticket_works_from(lab, "T-1", "~/shallow", "web");

    lab.sh("git fetch -q --unshallow").ok();
    lab.run("T-2", "git rev-list --count HEAD").prints("3");
}

#[lab_test]
fn a_ticket_starts_from_a_partial_clone_or_a_detached_head(lab: &mut Lab) {
    grow_the_checkout(lab);
    lab.sh("git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD ~/partial")
        .ok();
    lab.sh("git clone -q . ~/detached; git -C ~/detached switch -q --detach")
        .ok();

    assert_a_ticket_works_from(lab, "T-1", "~/partial", "web");
    assert_a_ticket_works_from(lab, "T-2", "~/detached", "web");
}

#[lab_test]
fn a_ticket_starts_from_a_linked_worktree_a_subdirectory_or_a_submodule(lab: &mut Lab) {
    grow_the_checkout(lab);
    lab.sh("git worktree add -q -b side ~/linked").ok();

    assert_a_ticket_works_from(lab, "T-1", "~/linked", "web");
    assert_a_ticket_works_from(lab, "T-2", "~/shop/web", "index");
    assert_a_ticket_works_from(lab, "T-3", "~/shop/vendor/lib", "code");

    let projects = lab.sh("ls ~/.orion/projects").text();
    let shop_projects = projects.lines().filter(|name| name.starts_with("shop")).count();
    assert_eq!(
        shop_projects, 1,
        "a repository has one workspace, wherever Orion is started: {projects}"
    );
}

#[lab_test]
fn a_ticket_starts_from_a_sha256_repository(lab: &mut Lab) {
    lab.sh(&format!(
        "git init -q --object-format=sha256 ~/long; cd ~/long; {}",
        commit_file("file")
    ))
    .ok();

    assert_a_ticket_works_from(lab, "T-1", "~/long", "file");
}
