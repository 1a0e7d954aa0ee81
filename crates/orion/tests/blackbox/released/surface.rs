//! Commands, flags, settings, exit statuses and `--json` fields may be added, but never removed or changed.

use std::collections::BTreeSet;

use orion_lab::{Lab, lab_test};

use super::support::{
    interface,
    release::{COMMANDS, Release, SETTINGS},
    scenario,
};

#[track_caller]
fn assert_has_every_line_of(file: &str, offered: &BTreeSet<String>) {
    for release in Release::all() {
        let recorded = release.read(file);
        let missing: Vec<&str> = recorded.lines().filter(|line| !offered.contains(*line)).collect();

        assert!(!recorded.is_empty(), "{file} is empty");
        assert!(missing.is_empty(), "this build lacks {missing:#?}");
    }
}

#[lab_test]
fn every_command_and_flag_is_still_there(lab: &mut Lab) {
    assert_has_every_line_of(COMMANDS, &interface::commands(lab));
}

#[lab_test]
fn every_setting_still_takes_its_types(lab: &mut Lab) {
    assert_has_every_line_of(SETTINGS, &interface::settings(lab));
}

#[lab_test]
fn ticket_commands_keep_their_statuses_and_fields(lab: &mut Lab) {
    scenario::TICKETS.assert_kept(lab);
}
