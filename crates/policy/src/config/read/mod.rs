//! Reads a configuration file as people save it, and points at the line when it cannot.

mod encoding;
mod error;
mod serde_errors;
mod shape;
#[cfg(test)]
mod tests;

use std::path::Path;

use encoding::{decode, line_at};
pub use error::ConfigError;
use error::{Problem, ProblemAt};
use jsonc_parser::{CollectOptions, ParseOptions, ast, cst::CstRootNode};
use serde_json::{Map, Value};

use super::schema::Config;
use crate::target::Target;

/// Comments and trailing commas are accepted. The parser's other extensions of JSON could hide a typo.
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

impl Config {
    /// `file` only names the source in errors.
    pub fn read(file: &Path, bytes: &[u8]) -> Result<Self, ConfigError> {
        parse(file, bytes, |root| {
            shape::check(&root)?;
            let json = Value::from(root.clone());
            serde_path_to_error::deserialize(json).map_err(|error| serde_errors::explain(&root, &error))
        })
    }
}

/// Reads another program's settings with the same tolerance and the same errors.
pub fn read_object(file: &Path, bytes: &[u8]) -> Result<Map<String, Value>, ConfigError> {
    parse(file, bytes, |root| match Value::from(root) {
        Value::Object(object) => Ok(object),
        _ => Err(Problem::NotAnObject.at(0)),
    })
}

/// The file's text with `mission.host` set and its comments and layout kept, or `None` if it cannot be parsed.
pub fn with_mission_host(bytes: &[u8], host: &Target) -> Option<String> {
    let text = decode(bytes).ok()?;
    let root = CstRootNode::parse(&text, &SYNTAX).ok()?;

    let mission = root.object_value_or_set().object_value_or_set("mission");
    let value = host.to_string().into();
    if let Some(property) = mission.get("host") {
        property.set_value(value);
    } else {
        mission.append("host", value);
    }
    Some(root.to_string())
}

/// Parses a file and gives its root to `convert`. A problem from either step is reported with the file and line.
fn parse<T>(
    file: &Path,
    bytes: &[u8],
    convert: impl FnOnce(ast::Value<'_>) -> Result<T, ProblemAt>,
) -> Result<T, ConfigError> {
    let text = decode(bytes).map_err(|error| ConfigError::new(file, error.line, Problem::NotUtf8))?;
    let converted = parse_json(&text).and_then(convert);
    converted.map_err(|ProblemAt { problem, offset }| ConfigError::new(file, line_at(text.as_bytes(), offset), problem))
}

fn parse_json(text: &str) -> Result<ast::Value<'_>, ProblemAt> {
    match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &SYNTAX) {
        Ok(parsed) => parsed.value.ok_or(Problem::Empty.at(0)),
        Err(error) => {
            let cause = error.kind().to_string();
            let problem = if text.contains(['“', '”']) {
                Problem::TypographicQuotes { cause }
            } else {
                Problem::Syntax { cause }
            };
            Err(problem.at(error.range().start))
        }
    }
}
