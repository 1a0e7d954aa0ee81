//! Reads and writes the JSON that `kubectl` prints and takes.

use std::io;

use orion_policy::text::one_line;
use serde_json::{Deserializer, Value, json};

pub fn list(objects: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": objects})
}

/// `kubectl` prints nothing, one object, a list, or several of these.
pub fn parse_objects(output: &str) -> io::Result<Vec<Value>> {
    let mut objects = Vec::new();
    for value in Deserializer::from_str(output).into_iter::<Value>() {
        let value = value?;
        match value["items"].as_array() {
            Some(items) => objects.extend_from_slice(items),
            None => objects.push(value),
        }
    }
    Ok(objects)
}

/// The elements of an array. A field that is absent has none.
pub fn elements(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// A string from the cluster, made fit for a terminal.
pub fn text(value: &Value) -> String {
    one_line(value.as_str().unwrap_or_default(), 400)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_single_objects_are_read_as_one_list() {
        let objects = parse_objects(r#"{"items": [{"n": 1}, {"n": 2}]} {"n": 3} {"items": []}"#).unwrap();

        assert_eq!(objects, [json!({"n": 1}), json!({"n": 2}), json!({"n": 3})]);
    }
}
