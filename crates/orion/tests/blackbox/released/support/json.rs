//! Flattens JSON into one line for each field, so that two outputs can be compared as sets of lines.

use std::collections::BTreeSet;

use serde_json::Value;

/// How much is recorded about each field.
#[derive(Clone, Copy)]
pub enum Detail {
    /// Such as `.runs[].exit: number`. This is for new runs, whose ids and times differ each time.
    Types,
    /// Such as `.runs[0].exit = 3`. This is for what was stored, which must read the same each time.
    Values,
}

/// Describes what a command printed: one JSON document, or JSON lines.
pub fn describe_output(stdout: &str, detail: Detail) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    let documents = serde_json::Deserializer::from_str(stdout).into_iter::<Value>();
    for (index, document) in documents.enumerate() {
        let document = document.unwrap_or_else(|error| panic!("{error} in this output:\n{stdout}"));
        let is_log_line = document["seq"].is_number();
        match detail {
            // Each kind of log line has fields of its own.
            Detail::Types if is_log_line => {
                let kind = document["kind"].as_str().expect("a log line has a kind");
                add_types(&format!("({kind})"), &document, &mut lines);
            }
            Detail::Types => add_types("", &document, &mut lines),
            Detail::Values if is_log_line => add_values(&format!("({index})"), &document, &mut lines),
            Detail::Values => add_values("", &document, &mut lines),
        }
    }
    lines
}

fn add_types(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    let type_name = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            for item in items {
                add_types(&format!("{path}[]"), item, lines);
            }
            "array"
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                add_types(&format!("{path}.{name}"), field, lines);
            }
            "object"
        }
    };
    if !path.is_empty() {
        lines.insert(format!("{path}: {type_name}"));
    }
}

fn add_values(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => {
            lines.insert(format!("{path}[] has {} items", items.len()));
            for (index, item) in items.iter().enumerate() {
                add_values(&format!("{path}[{index}]"), item, lines);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                add_values(&format!("{path}.{name}"), field, lines);
            }
        }
        _ => {
            lines.insert(format!("{path} = {value}"));
        }
    }
}
