//! The part of a release that needs Docker.

use orion_lab::{Lab, lab_test};

use super::support::scenario;

#[lab_test]
fn mission_commands_keep_their_statuses_and_fields(lab: &mut Lab) {
    scenario::MISSION.assert_kept(lab);
}

#[lab_test]
fn a_stored_remote_run_is_closed_when_its_containers_are_gone(lab: &mut Lab) {
    scenario::STORED_REMOTE_RUN.assert_kept(lab);
}
