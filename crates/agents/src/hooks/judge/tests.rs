use serde_json::json;

use super::*;
use crate::hooks::testing::{FakeSandbox, bash, call, edit, hooks, rule_for};

fn with_id(call: Call) -> Call {
    Call {
        id: Some("call".to_owned()),
        ..call
    }
}

#[test]
fn an_approved_command_passes_the_gate() {
    let verdict = hooks(Stage::Implement).before(&bash("npm publish # approved"), &FakeSandbox);

    assert_eq!(verdict, Ok(Passed::ByApproval));
}

#[test]
fn an_approved_command_does_not_pass_the_shield() {
    let rule = rule_for(Stage::Implement, &bash("npm publish; cat .env # approved"));

    assert_eq!(rule, Some("shield.secret"));
}

#[test]
fn web_tools_are_blocked() {
    assert_eq!(rule_for(Stage::Fix, &call("WebFetch", json!({}))), Some("shield.web"));
    assert_eq!(rule_for(Stage::Fix, &call("TodoWrite", json!({}))), None);
}

#[test]
fn a_script_that_nests_too_deeply_is_blocked() {
    let script = format!("{}true{}", "$(".repeat(500), ")".repeat(500));

    assert_eq!(rule_for(Stage::Implement, &bash(&script)), Some("gate.unreadable"));
}

#[test]
fn a_call_that_is_asked_about_again_is_judged_again_but_counted_once() {
    let mut hooks = hooks(Stage::Implement);

    let relative = hooks.before(&with_id(edit("a.rs", 1)), &FakeSandbox);
    let absolute = hooks.before(&with_id(edit("/w/a.rs", 1)), &FakeSandbox);
    let protected = hooks.before(&with_id(edit("/w/orion.json", 1)), &FakeSandbox);

    assert_eq!(relative, Ok(Passed::Plainly));
    assert_eq!(absolute, Ok(Passed::Again));
    assert_eq!(protected.unwrap_err().rule, "shield.protected");
    assert_eq!(hooks.counters().tool_calls, 1);
}

#[test]
fn only_the_first_report_of_a_calls_end_counts() {
    let mut hooks = hooks(Stage::Implement);
    let make = with_id(bash("make"));

    for _ in 0..3 {
        assert_eq!(hooks.before(&make, &FakeSandbox), Ok(Passed::Plainly));
        for failed in [true, false] {
            hooks.after(&make, failed);
        }
    }

    assert_eq!(hooks.tripped().unwrap().rule, "breaker.command-failures");
}
