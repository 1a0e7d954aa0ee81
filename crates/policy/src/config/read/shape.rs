//! Refuses what serde would accept silently: a repeated key, a null, and a list in place of a section.

use std::collections::HashSet;

use jsonc_parser::{ast, common::Ranged};

use super::error::{Problem, ProblemAt, Subject};

/// The one section that lies inside another.
const NESTED_SECTION: &str = "mission.limits";

pub fn check(root: &ast::Value<'_>) -> Result<(), ProblemAt> {
    check_value(root, "")
}

/// `path` is the value's keys joined by dots, which is empty for the root.
fn check_value(value: &ast::Value<'_>, path: &str) -> Result<(), ProblemAt> {
    match value {
        ast::Value::Object(object) => check_object(object, path),
        ast::Value::Array(_) if !may_be_list(path) => {
            let subject = if path.is_empty() {
                Subject::WholeFile
            } else {
                Subject::key(path)
            };
            Err(Problem::MisplacedList { subject }.at(value.start()))
        }
        ast::Value::NullKeyword(_) => Err(Problem::Null {
            key: Subject::key(path),
        }
        .at(value.start())),
        _ => Ok(()),
    }
}

fn check_object(object: &ast::Object<'_>, path: &str) -> Result<(), ProblemAt> {
    let mut seen = HashSet::new();
    for property in &object.properties {
        let name = property.name.as_str();
        let property_path = if path.is_empty() {
            name.to_owned()
        } else {
            format!("{path}.{name}")
        };
        if !seen.insert(name) {
            return Err(Problem::SetTwice {
                key: Subject::key(&property_path),
            }
            .at(property.start()));
        }
        check_value(&property.value, &property_path)?;
    }
    Ok(())
}

/// Only a key inside a section can hold a list. Serde would read a section from a list of its fields' values.
fn may_be_list(path: &str) -> bool {
    path.contains('.') && path != NESTED_SECTION
}
