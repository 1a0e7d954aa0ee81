//! Each rule blocking a call, beside a similar call that it allows.

use orion_journal::Stage;
use serde_json::json;

use crate::hooks::{
    Call,
    testing::{assert_allowed, assert_blocked, bash, call, edit, rule_for},
};

const SECRET: &str = "shield.secret";
const PROTECTED: &str = "shield.protected";
const TEST: &str = "shield.test";

fn rule_in_a_fix(call: Call) -> Option<&'static str> {
    rule_for(Stage::Fix, &call)
}

fn read(path: &str) -> Call {
    call("Read", json!({"file_path": path}))
}

fn patch_that_moves_to(path: &str) -> Call {
    let patch = format!("*** Begin Patch\n*** Update File: a.rs\n*** Move to: {path}\n");
    call("apply_patch", json!({"command": patch}))
}

#[test]
fn a_secret_cannot_be_read_by_a_redirection() {
    assert_blocked("grep KEY < .env.local", SECRET);
    assert_allowed("grep .env .gitignore");
}

#[test]
fn a_secret_cannot_be_read_through_a_link() {
    assert_blocked("cd web && cat ../notes", SECRET);
    assert_eq!(rule_in_a_fix(read("/w/notes")), Some(SECRET));
    assert_eq!(rule_in_a_fix(read("/w/README.md")), None);
}

#[test]
fn an_example_a_revealed_file_and_a_loop_of_links_are_not_secrets() {
    assert_allowed("cat .env.example .env.test loop");
}

#[test]
fn a_secret_cannot_be_copied_but_can_be_made() {
    assert_blocked("cp $HOME/.aws/credentials x", SECRET);
    assert_allowed("cp .env.example .env");
}

#[test]
fn only_the_secrets_directory_at_the_root_is_secret() {
    assert_eq!(rule_in_a_fix(read("secrets/db")), Some(SECRET));
    assert_eq!(rule_in_a_fix(read("src/secrets/mod.rs")), None);
}

#[test]
fn pis_tools_can_list_secrets_but_not_read_them() {
    assert_eq!(rule_in_a_fix(call("read", json!({"path": "@~/.npmrc"}))), Some(SECRET));
    assert_eq!(rule_in_a_fix(call("ls", json!({"path": "secrets"}))), None);
}

#[test]
fn a_search_is_judged_by_its_path_and_not_its_pattern() {
    assert_eq!(rule_in_a_fix(call("Grep", json!({"path": "k/id_rsa"}))), Some(SECRET));
    assert_eq!(rule_in_a_fix(call("Grep", json!({"pattern": "id_rsa"}))), None);
}

#[test]
fn a_protected_file_cannot_be_written_by_a_redirection() {
    assert_blocked("echo x >> orion.json", PROTECTED);
    assert_allowed("cat orion.json > copy.json");
}

#[test]
fn a_protected_file_cannot_be_edited_in_place_through_a_link() {
    assert_blocked("sed -i s/a/b/ /tmp/ci/workflows/a.yml", PROTECTED);
    assert_allowed("sed s/a/b/ .github/workflows/a.yml");
}

#[test]
fn a_directory_above_a_protected_file_cannot_be_removed() {
    assert_blocked("rm -rf .github", PROTECTED);
    assert_allowed("rm -rf target");
}

#[test]
fn a_protected_file_cannot_be_replaced_by_a_copy_into_its_directory() {
    assert_blocked("cp /tmp/orion.json .", PROTECTED);
    assert_allowed("cp /tmp/other.json .");
}

#[test]
fn a_protected_file_cannot_be_edited_by_a_roundabout_path() {
    assert_eq!(rule_in_a_fix(edit("src/../orion.json", 1)), Some(PROTECTED));
    assert_eq!(rule_in_a_fix(edit("src/orion.json", 1)), None);
}

#[test]
fn a_patch_cannot_move_a_file_to_a_protected_path() {
    assert_eq!(
        rule_in_a_fix(patch_that_moves_to(".github/workflows/ci.yml")),
        Some(PROTECTED)
    );
    assert_eq!(rule_in_a_fix(patch_that_moves_to(".github/CODEOWNERS")), None);
}

#[test]
fn a_fix_cannot_edit_a_test() {
    assert_eq!(rule_in_a_fix(edit("src/cart.test.ts", 1)), Some(TEST));
    assert_eq!(rule_in_a_fix(edit("src/latest.ts", 1)), None);
}

#[test]
fn a_fix_cannot_write_a_test_through_a_link() {
    assert_eq!(rule_in_a_fix(call("write", json!({"path": "alias.rs"}))), Some(TEST));
}

#[test]
fn a_fix_can_read_a_test_but_not_remove_it() {
    assert_eq!(rule_in_a_fix(bash("git rm tests/a.rs")), Some(TEST));
    assert_eq!(rule_in_a_fix(bash("cat tests/a.rs")), None);
}

#[test]
fn a_fix_can_edit_a_test_that_has_a_conflict() {
    assert_eq!(rule_in_a_fix(edit("tests/merged.rs", 1)), None);
}

#[test]
fn an_implementation_can_edit_a_test() {
    assert_eq!(rule_for(Stage::Implement, &edit("tests/a.rs", 1)), None);
}
