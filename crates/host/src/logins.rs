//! The operator's credentials for model providers: from their variables, or stored by `orion login`.
//!
//! No agent's own login file is ever read, so no refresh token is ever copied.

use std::{collections::BTreeMap, io, path::PathBuf};

use orion_policy::word_enum;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::Operator;

const VERSION: u64 = 1;

word_enum! {
    Kind { AnthropicKey = "anthropic", ClaudeSubscription = "claude-subscription", OpenAiKey = "openai" }
}

impl Kind {
    pub fn variable(self) -> &'static str {
        match self {
            Self::AnthropicKey => "ANTHROPIC_API_KEY",
            Self::ClaudeSubscription => "CLAUDE_CODE_OAUTH_TOKEN",
            Self::OpenAiKey => "OPENAI_API_KEY",
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::AnthropicKey => "Anthropic API key",
            Self::ClaudeSubscription => "Claude subscription token",
            Self::OpenAiKey => "OpenAI API key",
        }
    }

    /// What a pasted secret is: as `stated`, or else by its prefix. The error never repeats it.
    pub fn of(secret: &SecretString, stated: Option<Self>) -> Result<Self, &'static str> {
        match secret.expose_secret() {
            "" => Err("nothing was pasted. Paste an API key, or the token that `claude setup-token` prints"),
            text if text.starts_with(['{', '"']) || text.starts_with("sk-ant-ort") => Err(
                "that is a login file or a refresh token, which Orion never copies. Paste the token that `claude setup-token` prints",
            ),
            text if !text.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err("that has spaces or line breaks in it. Paste the key alone")
            }
            text => {
                let prefixes = [
                    ("sk-ant-oat", Self::ClaudeSubscription),
                    ("sk-ant-", Self::AnthropicKey),
                    ("sk-", Self::OpenAiKey),
                ];
                let guessed = prefixes.into_iter().find(|(prefix, _)| text.starts_with(prefix)).map(|(_, kind)| kind);
                stated.or(guessed).ok_or("that key's provider is not clear. Name it: orion login --kind anthropic|claude-subscription|openai")
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Login {
    pub kind: Kind,
    #[serde(skip)]
    pub secret: SecretString,
    /// Which credential this is, in words.
    pub name: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    version: u64,
    secrets: BTreeMap<Kind, String>,
}

pub fn file(operator: &Operator) -> PathBuf {
    operator.orion_home.join("credentials.json")
}

fn read(operator: &Operator) -> io::Result<Stored> {
    let path = file(operator);
    let bytes = match fs_err::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Stored::default()),
        other => other?,
    };
    // The parser's own message could quote a secret.
    let stored = serde_json::from_slice::<Stored>(&bytes).ok().filter(|stored| stored.version <= VERSION);
    stored.ok_or_else(|| {
        io::Error::other(format!(
            "{} is damaged or from a later Orion; remove it and run `orion login`",
            path.display()
        ))
    })
}

/// The first of `kinds` that a variable holds, or else the first that is stored.
pub fn find(operator: &Operator, kinds: &[Kind]) -> io::Result<Option<Login>> {
    let login = |kind: Kind, secret: &str, from: &str| Login {
        kind,
        secret: secret.into(),
        name: format!("the {} from {from}", kind.describe()),
    };
    if let Some(found) =
        kinds.iter().find_map(|kind| Some(login(*kind, operator.text(kind.variable())?, kind.variable())))
    {
        return Ok(Some(found));
    }
    let stored = read(operator)?;
    Ok(kinds.iter().find_map(|kind| Some(login(*kind, stored.secrets.get(kind)?, "orion login"))))
}

/// Stores a secret, or with None removes it. The file has mode 0600 from its first byte.
pub fn store(operator: &Operator, kind: Kind, secret: Option<&SecretString>) -> io::Result<()> {
    let mut stored = Stored { version: VERSION, ..read(operator)? };
    stored.secrets.remove(&kind);
    stored.secrets.extend(secret.map(|secret| (kind, secret.expose_secret().to_owned())));
    let draft = tempfile::NamedTempFile::new_in(&operator.orion_home)?;
    serde_json::to_writer(&draft, &stored)?;
    draft.as_file().sync_all()?;
    draft.persist(file(operator)).map(drop).map_err(|failure| failure.error)
}
