//! Reads a configuration file as people save it, and points at the line when it cannot.

use std::{
    collections::HashSet,
    fmt,
    path::{Path, PathBuf},
};

use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged, cst::CstRootNode};
use serde_path_to_error::Segment;

use super::Config;
use crate::{
    target::Target,
    text::{closest, one_line, printable},
};

#[derive(Debug, PartialEq, Eq)]
pub struct ConfigError {
    file: PathBuf,
    line: usize,
    message: String,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file.display(), self.line, printable(&self.message))
    }
}

impl std::error::Error for ConfigError {}

/// Comments and trailing commas are welcome. The parser's other liberties could hide a slip.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Parses a file and gives `read` its root. An error of `read` is an offset in the text and a message.
fn parse<T>(
    file: &Path,
    bytes: &[u8],
    read: impl FnOnce(ast::Value<'_>) -> Result<T, (usize, String)>,
) -> Result<T, ConfigError> {
    let fail = |line, message| ConfigError {
        file: file.to_owned(),
        line,
        message,
    };
    let text = decode(bytes).map_err(|line| fail(line, "this is not UTF-8 text. Save the file as UTF-8".to_owned()))?;
    let fail_at = |offset: usize, message| fail(line_of(&text.as_bytes()[..offset.min(text.len())]), message);

    let parsed = jsonc_parser::parse_to_ast(&text, &CollectOptions::default(), &SYNTAX).map_err(|error| {
        let advice = if text.contains(['“', '”']) {
            "Replace typographic quotes with plain ones"
        } else {
            "Correct the JSON there"
        };
        fail_at(error.range().start, format!("{}. {advice}", error.kind()))
    })?;
    let Some(root) = parsed.value else {
        return Err(fail(1, "the file holds no settings. Write {} or remove it".to_owned()));
    };
    read(root).map_err(|(offset, message)| fail_at(offset, message))
}

/// Reads another program's settings with the same tolerance and the same errors.
pub fn read_object(file: &Path, bytes: &[u8]) -> Result<serde_json::Map<String, serde_json::Value>, ConfigError> {
    parse(file, bytes, |root| match root.into() {
        serde_json::Value::Object(object) => Ok(object),
        _ => Err((
            0,
            "the file is not a JSON object. Write its settings between { and }".to_owned(),
        )),
    })
}

/// The text of a file that reads well, with `mission.host` set. Its comments and layout stay.
pub fn with_mission_host(bytes: &[u8], host: &Target) -> Option<String> {
    let root = CstRootNode::parse(&decode(bytes).ok()?, &SYNTAX).ok()?;
    let (mission, host) = (
        root.object_value_or_set().object_value_or_set("mission"),
        host.to_string().into(),
    );
    match mission.get("host") {
        Some(old) => old.set_value(host),
        None => _ = mission.append("host", host),
    }
    Some(root.to_string())
}

impl Config {
    /// `file` only names the source in errors.
    pub fn read(file: &Path, bytes: &[u8]) -> Result<Self, ConfigError> {
        parse(file, bytes, |root| {
            check_shape(&root, "")?;
            serde_path_to_error::deserialize(serde_json::Value::from(root.clone())).map_err(|error| {
                (
                    locate(&root, error.path()),
                    explain(&error.path().to_string(), &error.inner().to_string()),
                )
            })
        })
    }
}

fn line_of(before: &[u8]) -> usize {
    1 + before.iter().filter(|byte| **byte == b'\n').count()
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and unifies line ends. The error is a line number.
fn decode(bytes: &[u8]) -> Result<String, usize> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| match rest.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit))
            .collect::<Result<String, _>>()
            .map_err(|_| 1),
        _ => Err(1usize),
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes)
            .map_err(|error| line_of(&bytes[..error.valid_up_to()]))?
            .to_owned(),
    };
    Ok(text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

/// Refuses what serde would accept silently: a repeated key, a null, and a list in place of a section.
fn check_shape(value: &ast::Value<'_>, path: &str) -> Result<(), (usize, String)> {
    match value {
        ast::Value::Object(object) => {
            let mut seen = HashSet::new();
            object.properties.iter().try_for_each(|property| {
                let name = property.name.as_str();
                let path = if path.is_empty() {
                    name.to_owned()
                } else {
                    format!("{path}.{name}")
                };
                if !seen.insert(name) {
                    return Err((
                        property.start(),
                        format!("`{}` is set twice. Merge the two", one_line(&path, 80)),
                    ));
                }
                check_shape(&property.value, &path)
            })
        }
        ast::Value::Array(_) if path.contains('.') && path != "mission.limits" => Ok(()),
        ast::Value::Array(_) => {
            let subject = if path.is_empty() {
                "the file".to_owned()
            } else {
                format!("`{}`", one_line(path, 80))
            };
            Err((
                value.start(),
                format!("{subject} cannot be a list. Lists go inside a section, as in {EXAMPLE}"),
            ))
        }
        ast::Value::NullKeyword(_) => Err((
            value.start(),
            format!("`{}` is null. Give a value or remove the key", one_line(path, 80)),
        )),
        _ => Ok(()),
    }
}

const EXAMPLE: &str = r#"{"network": {"allow": ["docs.example.com"]}}"#;

/// The offset of the deepest part of `path` that the document has.
fn locate(root: &ast::Value<'_>, path: &serde_path_to_error::Path) -> usize {
    let (mut value, mut offset) = (root, root.start());
    for segment in path {
        let next = match (value, segment) {
            (ast::Value::Object(object), Segment::Map { key }) => {
                object.get(key).map(|found| (&found.value, found.start()))
            }
            (ast::Value::Array(array), Segment::Seq { index }) => {
                array.elements.get(*index).map(|found| (found, found.start()))
            }
            _ => None,
        };
        let Some(next) = next else { break };
        (value, offset) = next;
    }
    offset
}

/// Turns serde's wording into a cause and a suggestion.
fn explain(path: &str, message: &str) -> String {
    let path = one_line(path, 80);
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    if let [word, choices @ ..] = &quoted[..]
        && (message.starts_with("unknown field") || message.starts_with("unknown variant"))
    {
        let choices: Vec<&str> = choices.iter().copied().filter(|choice| *choice != "$schema").collect();
        let advice = match closest(word, choices.iter().copied()) {
            Some(choice) => format!("Did you mean `{choice}`?"),
            None => format!("Use one of: {}", choices.join(", ")),
        };
        return if message.starts_with("unknown field") {
            format!("unknown key `{path}`. {advice}")
        } else {
            format!("`{path}` cannot be `{}`. {advice}", one_line(word, 80))
        };
    }
    let subject = if path == "." {
        "the file".to_owned()
    } else {
        format!("`{path}`")
    };
    let Some((found, expected)) = message
        .strip_prefix("invalid ")
        .and_then(|rest| rest.rsplit_once(", expected "))
    else {
        return format!("{subject}: {message}");
    };
    let expected = match expected {
        "a sequence" => "a list in square brackets",
        "a nonzero u16" => "a port from 1 to 65535, without quotes",
        "a nonzero u64" => "a whole number above 0, without quotes",
        "a boolean" => "true or false, without quotes",
        "a string" if path.starts_with("limits.") => "a number with its unit in quotes, such as \"30m\" or \"8GiB\"",
        "a string" | "string or map" => "text in quotes",
        _ if expected.starts_with("struct ") || expected == "a map" => "an object in braces",
        other => other,
    };
    let found = found
        .split_once(": ")
        .map_or(found, |(_, found)| found)
        .replace("sequence", "a list")
        .replace("map", "an object");
    format!("{subject} must be {expected}, not {}", one_line(&found, 80))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: impl AsRef<[u8]>) -> Result<Config, String> {
        Config::read(Path::new("orion.json"), bytes.as_ref()).map_err(|error| error.to_string())
    }

    #[test]
    fn files_as_people_save_them_read_like_a_clean_one() {
        let clean = read(r#"{"network": {"allow": ["docs.example.com"]}}"#).unwrap();
        let typed = "\u{feff}// ours\r\n{\r\n \"network\": { /* docs */ \"allow\": [\"https://Docs.Example.com./\",],},\r\n}\r\n";
        assert_eq!(read(typed), Ok(clean.clone()));
        assert_eq!(read(typed.replace('\n', "")), Ok(clean.clone()));
        assert_eq!(
            read(typed.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
            Ok(clean)
        );
    }

    #[test]
    fn every_error_has_the_line_and_a_suggestion() {
        for (text, expected) in [
            (
                "{\n\"netwrok\": {}}",
                "orion.json:2: unknown key `netwrok`. Did you mean `network`?",
            ),
            (
                "{\"network\": {\n\n\"mode\": \"Public\"}}",
                "orion.json:3: `network.mode` cannot be `Public`. Did you mean `public`?",
            ),
            (
                "{\"network\": {\"allow\": [],\n\"allow\": []}}",
                "orion.json:2: `network.allow` is set twice. Merge the two",
            ),
            (
                "{\"network\": {\"mode\":\nnull}}",
                "orion.json:2: `network.mode` is null. Give a value or remove the key",
            ),
            (
                "{\"network\": {\"allow\": [\"a.test\",\n\"https://b.test/x\"]}}",
                "orion.json:2: `network.allow[1]`: `https://b.test/x` has a path, but a rule covers a whole host. \
                 If that is meant, write b.test",
            ),
            (
                "{\"network\": {\"deny\": \"a.test\"}}",
                "orion.json:1: `network.deny` must be a list in square brackets, not string \"a.test\"",
            ),
            (
                "{\"limits\": {\"timeout\": 90}}",
                "orion.json:1: `limits.timeout` must be a number with its unit in quotes, such as \"30m\" or \"8GiB\", not integer `90`",
            ),
            (" \n", "orion.json:1: the file holds no settings. Write {} or remove it"),
        ] {
            assert_eq!(read(text), Err(expected.to_owned()));
        }
    }

    #[test]
    fn broken_syntax_and_shapes_never_read_as_defaults() {
        for text in [
            "{",
            "[]",
            "{} {}",
            "{'setup': 'x'}",
            r#"{"network": ["public"]}"#,
            r#"{"setup": "a" "cache": "private"}"#,
            "7",
        ] {
            assert!(read(text).unwrap_err().starts_with("orion.json:1: "), "{text}");
        }
        assert!(
            read(b"{\n\"setup\": \"\xe9\"}")
                .unwrap_err()
                .starts_with("orion.json:2: this is not UTF-8")
        );
    }
}
