//! The part of a release that needs the real agents.

use orion_lab::{Lab, lab_test};

use super::support::{release::Release, scenario, servers};

/// What `tests/fixtures/pin/home.sh` gave to `orion login`.
const STORED_KEY: &str = "sk-ant-api03-MADE-UP-stored";

#[lab_test]
fn agent_runs_keep_their_statuses_and_fields(lab: &mut Lab) {
    scenario::AGENTS.assert_kept(lab);
}

#[lab_test]
fn each_agent_resumes_its_stored_conversation(lab: &mut Lab) {
    let model = servers::start_ticket_model(lab);
    for release in Release::all() {
        release.restore_home(lab);

        // Each of these tickets is named after its agent.
        for agent in ["claude", "codex", "pi"] {
            lab.orion(&["run", agent, "--agent", agent, "--resume", "Carry on from there"])
                .prints("Resumed.");

            assert!(model.last_request().contains("remembered-2"), "{agent} began anew");
        }
    }
}

#[lab_test]
fn the_stored_login_reaches_the_provider(lab: &mut Lab) {
    let model = servers::start_ticket_model(lab);
    lab.unset("ANTHROPIC_API_KEY");
    lab.unset("OPENAI_API_KEY");
    for release in Release::all() {
        release.restore_home(lab);

        lab.orion(&["run", "DONE", "--agent", "pi", "Add one and one"]).ok();

        let request = model.site.requests().pop().unwrap();
        assert_eq!(request.header("x-api-key"), Some(STORED_KEY));
    }
}

#[lab_test]
fn the_unused_approval_permits_its_command_once(lab: &mut Lab) {
    servers::start_ticket_model(lab);
    for release in Release::all() {
        release.restore_home(lab);

        for _ in 0..2 {
            lab.orion(&["run", "APPROVED", "--agent", "pi", "Force the push"]).ok();
        }

        let calls = lab.events("APPROVED", "tool");
        let rules: Vec<_> = calls.iter().filter_map(|call| call["rule"].as_str()).collect();
        assert_eq!(rules, ["gate.force-push", "approved", "gate.force-push"]);
    }
}
