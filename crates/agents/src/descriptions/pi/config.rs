//! The files in Pi's configuration directory.

use serde_json::{Value, json};

pub const AUTH_FILE: &str = "auth.json";
pub const MODELS_FILE: &str = "models.json";
pub const SETTINGS_FILE: &str = "settings.json";
/// Pi adds this file to its system prompt.
pub const INSTRUCTIONS_FILE: &str = "AGENTS.md";

/// The content of [`MODELS_FILE`] for one provider. A provider about which there is nothing to say is left out.
pub fn models(provider: &str, entry: Value) -> Value {
    if entry == json!({}) {
        return json!({"providers": {}});
    }
    json!({"providers": {provider: entry}})
}

/// A provider's entry in [`AUTH_FILE`].
pub fn api_key_login(key: &str) -> Value {
    json!({"type": "api_key", "key": literal(key)})
}

/// Escapes a key or a header's value, in which Pi would take `$` for a variable and `!` for a command.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$").replace('!', "$!")
}
