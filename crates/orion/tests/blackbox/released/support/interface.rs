//! Lists a binary's commands, flags and settings, one a line.

use std::collections::BTreeSet;

use orion_lab::Lab;
use serde_json::Value;

/// Such as `orion run`, `orion run ARGUMENT-1` and `orion run --allow VALUE`.
pub fn commands(lab: &Lab) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for command in command_names(lab) {
        let help = lab.sh(&format!("{command} -h")).text();
        for flag in help.lines().flat_map(flags_on_line) {
            lines.insert(format!("{command} {flag}"));
        }
        for position in 1..=count_arguments(&help) {
            lines.insert(format!("{command} ARGUMENT-{position}"));
        }
        lines.insert(command);
    }
    lines
}

/// Unlike the help, the completion script has hidden commands and aliases too.
///
/// It has a line such as `orion__subcmd__mission,start)` for each.
fn command_names(lab: &Lab) -> Vec<String> {
    let script = lab.orion(&["completions", "bash"]).text();
    let mut names = vec!["orion".to_owned()];
    for line in script.lines() {
        let Some(pattern) = line.trim().strip_suffix(')') else {
            continue;
        };
        if !pattern.starts_with("orion") || !pattern.contains(',') {
            continue;
        }
        let name = pattern.replace("__subcmd__", " ").replace(',', " ");
        // `help` repeats the whole tree of commands, and takes no flags.
        if !name.split(' ').any(|word| word == "help") {
            names.push(name);
        }
    }
    names
}

/// Turns `  -o, --output <FILE>  Where to write` into `-o VALUE` and `--output VALUE`.
fn flags_on_line(line: &str) -> Vec<String> {
    // A wrapped description may start with a flag's name too, but is indented further.
    if !line.starts_with("  -") && !line.starts_with("      --") {
        return Vec::new();
    }
    let line = line.trim_start();
    let syntax = line.split_once("  ").map_or(line, |(syntax, _description)| syntax);
    let value = if syntax.contains('<') { " VALUE" } else { "" };
    syntax
        .split([' ', ','])
        .filter(|word| word.starts_with('-'))
        .map(|flag| format!("{flag}{value}"))
        .collect()
}

fn count_arguments(help: &str) -> usize {
    let is_argument = |line: &&str| line.starts_with("  <") || line.starts_with("  [");
    help.lines().filter(is_argument).count()
}

/// Such as `.network.allow[]: string` and `.cache: "private"`.
pub fn settings(lab: &Lab) -> BTreeSet<String> {
    let schema = lab.orion(&["policy", "--schema"]).ok().json();
    let mut lines = BTreeSet::new();
    add_settings("", &schema, &schema, &mut lines);
    lines
}

fn add_settings(path: &str, node: &Value, schema: &Value, lines: &mut BTreeSet<String>) {
    if let Some(reference) = node["$ref"].as_str() {
        let definition = schema.pointer(reference.trim_start_matches('#')).expect("a definition");
        add_settings(path, definition, schema, lines);
    }
    for keyword in ["anyOf", "oneOf"] {
        for alternative in as_list(&node[keyword]) {
            add_settings(path, alternative, schema, lines);
        }
    }
    for items in as_list(&node["items"]) {
        add_settings(&format!("{path}[]"), items, schema, lines);
    }
    for values in as_list(&node["additionalProperties"]) {
        add_settings(&format!("{path}.*"), values, schema, lines);
    }
    if let Some(properties) = node["properties"].as_object() {
        for (name, property) in properties {
            add_settings(&format!("{path}.{name}"), property, schema, lines);
        }
    }

    if path.is_empty() {
        return;
    }
    for type_name in as_list(&node["type"]) {
        lines.insert(format!("{path}: {}", type_name.as_str().expect("the name of a type")));
    }
    for keyword in ["const", "enum"] {
        for choice in as_list(&node[keyword]) {
            lines.insert(format!("{path}: {choice}"));
        }
    }
}

/// A keyword of JSON Schema may be absent, hold one value, or hold a list.
fn as_list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        single => std::slice::from_ref(single),
    }
}
