//! Pi's model configuration: the key goes to the gateway, and the agent's container gets a placeholder.
//!
//! Only three files of the directory are read, and only what they say of the default provider leaves this machine.

use std::{
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use fs_err as fs;
use orion_engine::{Error, Files, Result};
use orion_host::Operator;
use orion_policy::provider::Api;
use orion_policy::{Endpoint, route::Upstream, target::Target};
use serde_json::{Value, json};

use crate::{gateway::ModelRoute, protocol::MODEL_PORT};

pub const VARIABLE: &str = "PI_AGI_SANDBOX_AGENT_DIR";
const FILES: [&str; 3] = ["auth.json", "models.json", "settings.json"];
const PLACEHOLDER: &str = "orion-placeholder-not-a-secret";
/// Pi tells a Claude subscription's token by this, and then sends it as a bearer token.
const SUBSCRIPTION: &str = "sk-ant-oat";
/// The other settings load code, name paths of this machine or concern a terminal.
const SETTINGS: [&str; 4] = ["defaultThinkingLevel", "thinkingBudgets", "compaction", "retry"];

/// Pi's own providers that need no entry in `models.json`.
const PROVIDERS: [(&str, Api, &str); 9] = [
    ("anthropic", Api::Anthropic, "https://api.anthropic.com"),
    ("openai", Api::OpenAi, "https://api.openai.com/v1"),
    (
        "google",
        Api::Google,
        "https://generativelanguage.googleapis.com/v1beta",
    ),
    ("xai", Api::OpenAi, "https://api.x.ai/v1"),
    ("cerebras", Api::Chat, "https://api.cerebras.ai/v1"),
    ("deepseek", Api::Chat, "https://api.deepseek.com"),
    ("groq", Api::Chat, "https://api.groq.com/openai/v1"),
    ("moonshotai", Api::Chat, "https://api.moonshot.ai/v1"),
    ("together", Api::Chat, "https://api.together.ai/v1"),
];

pub struct Model {
    /// `provider/id`
    pub name: String,
    pub route: Option<ModelRoute>,
    /// For the agent's container.
    pub files: Files,
}

fn refuse<T>(message: String) -> Result<T> {
    Err(Error::Refused(message))
}

/// The directory that a flag or the variable names, else the dedicated one.
pub fn directory(operator: &Operator, named: Option<&Path>, target: &Target) -> Result<PathBuf> {
    let dir = named
        .or(operator.variable(VARIABLE).map(Path::new))
        .map_or_else(|| operator.orion_home.join("mission-agent"), Path::to_owned);
    let dir = std::path::absolute(
        dir.strip_prefix("~")
            .map_or_else(|_| dir.clone(), |rest| operator.home.join(rest)),
    )?;
    // By identity, so that no link, bind mount or spelling of case gets past.
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    let is_same = |a: &Path, b: &Path| a == b || identity(a).is_some_and(|a| identity(b) == Some(a));
    let normal = [
        operator.home.join(".pi/agent"),
        operator.directory("PI_CODING_AGENT_DIR", ".pi/agent"),
    ];
    let is_normal = normal
        .iter()
        .any(|normal| is_same(&dir, normal) || FILES.iter().any(|name| is_same(&dir.join(name), &normal.join(name))));
    if is_normal && *target == Target::Local {
        return refuse(format!(
            "{} is your own Pi configuration, which a local mission does not use. Make a dedicated one with: orion mission init",
            dir.display()
        ));
    }
    Ok(dir)
}

fn read_file(dir: &Path, name: &str) -> Result<Value> {
    let path = dir.join(name);
    let bytes = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => return Ok(json!({})),
        Ok(found) if !found.is_file() || found.len() > 1 << 20 => {
            return refuse(format!("{} is not a file of at most 1 MiB. Replace it", path.display()));
        }
        _ => fs::read(&path)?,
    };
    Ok(orion_policy::config::read_object(&path, &bytes)
        .map_err(|error| Error::Refused(error.to_string()))?
        .into())
}

/// A value as Pi resolves it: a command's output after `!`, and otherwise with variables filled in.
fn resolve(operator: &Operator, text: &str, own: &Value) -> Result<String> {
    if let Some(command) = text.strip_prefix('!') {
        let output = Command::new("/bin/sh")
            .args(["-c", command])
            .current_dir(&operator.home)
            .stdin(Stdio::null())
            .stderr(Stdio::inherit())
            .output()?;
        let value = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        return if output.status.success() && !value.is_empty() {
            Ok(value)
        } else {
            refuse("the command that gives the model's key failed or printed nothing. Correct it".to_owned())
        };
    }
    let (mut missing, pattern) = (
        None,
        regex_lite::Regex::new(r"\$(?:([$!])|\{(\w+)\}|([A-Za-z_]\w*))").map_err(io::Error::other)?,
    );
    let filled = pattern.replace_all(text.trim(), |found: &regex_lite::Captures<'_>| {
        let Some(name) = found.get(2).or(found.get(3)).map(|name| name.as_str()) else {
            return found[1].to_owned();
        };
        let value = own[name].as_str().or(operator.text(name));
        missing = missing.take().or(value.is_none().then(|| name.to_owned()));
        value.unwrap_or_default().to_owned()
    });
    missing.map_or(Ok(filled.into_owned()), |name| {
        refuse(format!("the model configuration needs the variable {name}. Set it"))
    })
}

/// Takes the `headers` out of a provider or model, and resolves them.
fn take_headers(operator: &Operator, holder: &mut Value, own: &Value) -> Result<Vec<(String, String)>> {
    let headers = holder
        .as_object_mut()
        .and_then(|holder| holder.remove("headers"))
        .unwrap_or_default();
    let headers = headers.as_object().into_iter().flatten();
    headers
        .map(|(name, value)| {
            Ok((
                name.clone(),
                resolve(operator, value.as_str().unwrap_or_default(), own)?,
            ))
        })
        .collect()
}

pub fn read(operator: &Operator, dir: &Path, pass_login: bool, talk: &dyn Fn(&str)) -> Result<Model> {
    let shown = dir.display();
    if !dir.is_dir() {
        return refuse(format!(
            "there is no model configuration at {shown}. Make one with: orion mission init"
        ));
    }
    let [auth, models, settings] = FILES.map(|name| read_file(dir, name));
    let (auth, models, settings) = (auth?, models?, settings?);
    let Some((provider, id)) = settings["defaultProvider"]
        .as_str()
        .zip(settings["defaultModel"].as_str())
    else {
        return refuse(format!(
            "{shown}/settings.json names no defaultProvider and defaultModel. Set them, or run: orion mission init"
        ));
    };
    let (login, given) = (&auth[provider], &models["providers"][provider]);
    let Some(key) = login["key"]
        .as_str()
        .or(given["apiKey"].as_str())
        .or((login["type"] == "oauth").then_some(""))
    else {
        return refuse(format!(
            "{shown}/auth.json has no key for {provider}. Add one with: orion mission init"
        ));
    };

    // Only what describes the one model goes on, so that no other key or header can.
    let only = |value: &Value, keys: &[&str]| {
        Value::Object(
            keys.iter()
                .filter_map(|key| Some(((*key).to_owned(), value.get(key)?.clone())))
                .collect(),
        )
    };
    let mut entry = only(given, &["name", "api", "baseUrl", "compat", "authHeader", "headers"]);
    let mut model = given["models"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|model| model["id"] == id)
        .cloned()
        .unwrap_or_default();
    let mut overrides = given["modelOverrides"][id].clone();
    let headers = [&mut entry, &mut model, &mut overrides].map(|holder| take_headers(operator, holder, &login["env"]));
    let headers = headers.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let own_url = model.as_object_mut().and_then(|model| model.remove("baseUrl"));
    let built_in = PROVIDERS.iter().find(|(name, ..)| *name == provider);
    let base_url = own_url
        .as_ref()
        .and_then(Value::as_str)
        .or(given["baseUrl"].as_str())
        .or(built_in.map(|(.., url)| *url));
    let api = model["api"]
        .as_str()
        .or(given["api"].as_str())
        .map_or(built_in.map(|(_, api, _)| *api), |api| api.parse().ok());

    let (route, login) = match api.zip(base_url).filter(|_| login["type"] != "oauth") {
        Some((api, base_url)) => {
            let route = route(
                api,
                base_url,
                resolve(operator, key, &login["env"])?,
                headers,
                given["authHeader"] == true,
            )?;
            entry["baseUrl"] = format!(
                "http://127.0.0.1:{MODEL_PORT}{}",
                if api == Api::Anthropic { "" } else { "/v1" }
            )
            .into();
            let placeholder = if route.key.starts_with(SUBSCRIPTION) {
                format!("{SUBSCRIPTION}01-{PLACEHOLDER}")
            } else {
                PLACEHOLDER.to_owned()
            };
            (Some(route), json!({"type": "api_key", "key": placeholder}))
        }
        None if pass_login => {
            talk(&format!(
                "warning: your {provider} login goes into the agent's container, which can read it and send it anywhere. Tokens are counted as Pi reports them"
            ));
            let literal = |text: &str| text.replace('$', "$$").replace('!', "$!");
            entry["headers"] = headers
                .iter()
                .map(|(name, value)| (name.clone(), Value::from(literal(value))))
                .collect();
            own_url.into_iter().for_each(|url| entry["baseUrl"] = url);
            let key = json!({"type": "api_key", "key": literal(&resolve(operator, key, &login["env"])?), "env": only(login, &["env"]).get("env").unwrap_or(&json!({}))});
            (None, if login["type"] == "oauth" { login.clone() } else { key })
        }
        None => {
            return refuse(format!(
                "the gateway cannot hold your {provider} login, as it is not an API key for an API and baseUrl that Orion knows. \
                 Use such a key, or let the agent read the login with --pass-login"
            ));
        }
    };
    [
        ("models", json!([model]), &model),
        ("modelOverrides", json!({id: overrides}), &overrides),
    ]
    .into_iter()
    .filter(|(.., part)| part.is_object())
    .for_each(|(key, value, _)| entry[key] = value);
    entry
        .as_object_mut()
        .into_iter()
        .for_each(|entry| entry.retain(|_, value| *value != json!({})));
    let mut kept = only(&settings, &SETTINGS);
    kept["cacheWarming"] = "off".into();
    let providers = if entry == json!({}) {
        json!({})
    } else {
        json!({provider: entry})
    };
    let files = FILES
        .into_iter()
        .zip([json!({provider: login}), json!({"providers": providers}), kept]);
    Ok(Model {
        name: format!("{provider}/{id}"),
        route,
        files: files
            .map(|(name, value)| (name.to_owned(), format!("{value:#}\n")))
            .collect(),
    })
}

fn route(api: Api, base_url: &str, key: String, headers: Vec<(String, String)>, as_bearer: bool) -> Result<ModelRoute> {
    let upstream: Upstream = base_url
        .parse()
        .map_err(|why| Error::Refused(format!("the model's baseUrl is unusable: {why}")))?;
    if Endpoint::of_url(&upstream.0).is_some_and(|to| to.host.is_loopback()) {
        return refuse(format!(
            "{upstream} would be the gateway's own container. Give the model an address that the engine reaches"
        ));
    }
    let fits = |(name, value): &(String, String)| {
        http::HeaderName::try_from(name).is_ok() && http::HeaderValue::try_from(value).is_ok()
    };
    if key.is_empty() || http::HeaderValue::try_from(&key).is_err() || !headers.iter().all(fits) {
        return refuse(
            "the model's key is empty, or it or a header has characters that no header can carry. Set it again"
                .to_owned(),
        );
    }
    let (header, template) = match api {
        Api::Anthropic if !as_bearer && !key.starts_with(SUBSCRIPTION) => ("x-api-key", "{token}"),
        Api::Google => ("x-goog-api-key", "{token}"),
        _ => ("authorization", "Bearer {token}"),
    };
    Ok(ModelRoute {
        api,
        upstream,
        header: header.to_owned(),
        template: template.to_owned(),
        key,
        headers,
    })
}

/// Sets the provider, model and key in a dedicated directory, and keeps whatever else its files hold.
pub fn write(
    dir: &Path,
    provider: &str,
    id: &str,
    key: &str,
    base_url: Option<&Upstream>,
    api: Option<Api>,
) -> Result<()> {
    let [auth, models, settings] = FILES.map(|name| read_file(dir, name));
    let (mut auth, mut models, mut settings) = (auth?, models?, settings?);
    let is_known = PROVIDERS.iter().any(|(name, ..)| *name == provider) || models["providers"][provider].is_object();
    if !is_known && (base_url.is_none() || api.is_none()) {
        let known: Vec<&str> = PROVIDERS.iter().map(|(name, ..)| *name).collect();
        return refuse(format!(
            "{provider} is none of {}. Describe it with --base-url and --api",
            known.join(", ")
        ));
    }
    auth[provider] = json!({"type": "api_key", "key": key.replace('$', "$$").replace('!', "$!")});
    (settings["defaultProvider"], settings["defaultModel"]) = (provider.into(), id.into());
    let mut entry = models["providers"][provider].as_object().cloned().unwrap_or_default();
    entry.extend(base_url.map(|url| ("baseUrl".to_owned(), url.to_string().trim_end_matches('/').into())));
    entry.extend(api.into_iter().flat_map(|api| {
        [
            ("api".to_owned(), json!(api)),
            ("models".to_owned(), json!([{"id": id}])),
        ]
    }));
    let mut providers = models["providers"].as_object().cloned().unwrap_or_default();
    providers.extend((!entry.is_empty()).then(|| (provider.to_owned(), entry.into())));
    models["providers"] = providers.into();

    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    for (name, value) in FILES.into_iter().zip([auth, models, settings]) {
        let mut draft = tempfile::NamedTempFile::new_in(dir)?;
        writeln!(draft, "{value:#}")?;
        draft.persist(dir.join(name)).map_err(io::Error::from)?;
    }
    Ok(())
}
