use serde_json::{Value, json};

use super::*;
use crate::{
    testing::{EVERY_KEY, config, policy},
    units::{Size, Span},
};

/// The policy from the operator's file with flags laid over it.
fn layered(operator: &str, flags: &str) -> Policy {
    let mut policy = policy(operator);
    policy.apply(config(flags), &Origin::Flag);
    policy
}

#[test]
fn every_key_reaches_its_place_in_the_policy() {
    let expected: Value = serde_json::from_str(include_str!("../../../testdata/every_key_policy.json")).unwrap();

    assert_eq!(json!(policy(EVERY_KEY)), expected);
}

#[test]
fn an_empty_layer_changes_nothing() {
    assert_eq!(layered(EVERY_KEY, "{}"), policy(EVERY_KEY));
}

#[test]
fn lists_merge_and_a_known_entry_keeps_its_origin() {
    let defaults = Policy::default().network.allow.len();

    let policy = layered(
        r#"{"network": {"allow": ["a.test"]}}"#,
        r#"{"network": {"allow": ["a.test", "b.test"]}}"#,
    );

    assert_eq!(
        policy.network.allow[defaults..],
        [
            Origin::Operator.of("a.test".parse().unwrap()),
            Origin::Flag.of("b.test".parse().unwrap())
        ]
    );
}

#[test]
fn a_single_value_overrides_only_its_own_key() {
    let policy = layered(
        r#"{"limits": {"timeout": "1h", "memory": "1GiB"}}"#,
        r#"{"limits": {"timeout": "5m"}}"#,
    );

    assert_eq!(policy.limits.timeout, Origin::Flag.of(Span::minutes(5)));
    assert_eq!(policy.limits.memory, Origin::Operator.of(Size::gibibytes(1)));
}

#[test]
fn a_variable_of_the_same_name_is_replaced() {
    let policy = layered(
        r#"{"env": {"set": {"A": "1", "B": "1"}}}"#,
        r#"{"env": {"set": {"B": "2"}}}"#,
    );

    assert_eq!(
        json!(policy.env.set),
        json!({"A": {"value": "1", "origin": "config.json"}, "B": {"value": "2", "origin": "flag"}})
    );
}

#[test]
fn a_later_base_image_sets_an_earlier_ready_image_aside() {
    let policy = layered(
        r#"{"mission": {"image": "agent:1"}}"#,
        r#"{"mission": {"base_image": "debian:12"}}"#,
    );

    assert_eq!(policy.mission.image, None);
    assert_eq!(
        policy.mission.base_image,
        Some(Origin::Flag.of("debian:12".parse().unwrap()))
    );
}

#[test]
fn a_built_in_secret_pattern_can_be_configured_again() {
    let policy = policy(r#"{"filesystem": {"hide": [".env.*"]}}"#);

    assert_eq!(
        policy.filesystem.secrets.last(),
        Some(&Origin::Operator.of(".env.*".parse().unwrap()))
    );
}
