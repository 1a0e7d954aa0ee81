//! `orion policy`.

use crate::error::Result;
use orion_context::Context;
use orion_context::Scope;
use orion_host::{Operator, locate};
use orion_policy::{
    config::Config,
    mounts::{Source, View},
};
use serde_json::{Value, json};

use crate::{
    cli::Policy,
    output::{print, print_json, say, table, talk},
};

pub fn command(project: Option<&str>, arguments: &Policy) -> Result<u8> {
    if arguments.schema {
        return print_json(&Config::json_schema()).map(|()| 0);
    }
    let operator = Operator::current()?;
    let scope = Scope::chosen(&operator, project)?;
    let mut context = Context::load(operator, scope.as_ref(), Config::default(), talk())?;
    context.learn_registries(false)?;
    context
        .registries
        .warnings
        .iter()
        .for_each(|warning| say(&format!("warning: {warning}")));

    let view = View::of_host(&context.machine, &context.policy.filesystem, &locate)?;
    let shown = view
        .mounts
        .iter()
        .filter(|mount| matches!(mount.source, Source::ReadOnly(_)));
    let mut policy = json!(context.policy);
    policy["filesystem"]["shown"] = shown
        .map(|mount| json!({"value": mount.at.to_string_lossy(), "origin": mount.reason}))
        .collect();
    let untrusted: Vec<_> = context.widening.settings().filter(|_| !context.trusted).collect();
    if arguments.format.json {
        policy["untrusted"] = json!(untrusted);
        return print_json(&policy).map(|()| 0);
    }
    let mut rows = Vec::new();
    flatten("", &policy, &mut rows);
    print(&table(&rows, ""))?;
    if !untrusted.is_empty() {
        let rows: Vec<Vec<String>> = untrusted
            .iter()
            .map(|setting| vec![setting.key.to_owned(), setting.value.clone()])
            .collect();
        print(&format!(
            "\nNot in force until you run `orion trust`:\n{}",
            table(&rows, "  ")
        ))?;
    }
    Ok(0)
}

/// One row of key, value and origin for each setting.
fn flatten(key: &str, value: &Value, rows: &mut Vec<Vec<String>>) {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match value {
        Value::Object(fields) if fields.get("origin").is_some_and(Value::is_string) => {
            rows.push(vec![key.to_owned(), text(&fields["value"]), text(&fields["origin"])]);
        }
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, field)| flatten(format!("{key}.{name}").trim_start_matches('.'), field, rows)),
        Value::Array(entries) => entries.iter().for_each(|entry| flatten(key, entry, rows)),
        _ => {}
    }
}
