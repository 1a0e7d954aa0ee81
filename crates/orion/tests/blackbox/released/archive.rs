//! A mission's archive that a release exported.
//!
//! A certificate is checked for the time of its receipt, so these tests do not depend on today's date.

use orion_lab::{Lab, Ran, lab_test};

use super::support::{
    release::{AUTHORITY, MISSION_ARCHIVE, Release},
    scenario,
    servers::ANSWER,
};

fn verify(lab: &Lab) -> Ran {
    lab.sh(&format!(
        "SSL_CERT_FILE=~/{AUTHORITY} orion mission evidence --verify ~/{MISSION_ARCHIVE}"
    ))
}

#[lab_test]
fn it_shows_what_it_showed(lab: &mut Lab) {
    scenario::STORED_MISSION.assert_kept(lab);
}

#[lab_test]
fn it_verifies(lab: &mut Lab) {
    for release in Release::all() {
        release.restore_archive(lab);

        verify(lab).ok().says("valid for forum.test").never_says("FAIL");
    }
}

#[lab_test]
fn it_fails_to_verify_once_the_reply_is_edited(lab: &mut Lab) {
    for release in Release::all() {
        release.restore_archive(lab);
        lab.sh(&format!(
            "cd $(mktemp -d -p ~)
            tar -xzf ~/{MISSION_ARCHIVE}
            sed -i 's/{ANSWER}/It is free./' gateway/blobs/*
            tar -czf ~/{MISSION_ARCHIVE} gateway"
        ))
        .ok();

        verify(lab).exits(1).says("FAIL");
    }
}
