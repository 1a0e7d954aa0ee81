//! `orion why`.

use std::{
    io,
    path::{Path, PathBuf},
};

use orion_context::Scope;
use orion_doctor::why::{self, Explanation};
use orion_host::Operator;
use orion_policy::Endpoint;

use super::context::load_context;
use crate::{
    cli::Why,
    error::Result,
    exit,
    output::{Card, print, print_json, warn},
};

const HTTPS_PORT: u16 = 443;

pub fn command(project: Option<&str>, arguments: &Why) -> Result<u8> {
    let scope = Scope::chosen(&Operator::current()?, project)?;
    let mut context = load_context(scope.as_ref())?;
    if let Some(warning) = context.trust_warning() {
        warn(warning);
    }

    let subject = arguments.subject.as_str();
    let explanation = if is_path(subject) {
        let path = absolute_path(subject, &context.operator.home)?;
        why::explain_path(&context, scope.as_ref(), &path)?
    } else {
        let endpoint = parse_endpoint(subject)?;
        let refresh = false;
        context.learn_registries(refresh)?;
        why::explain_host(&context, &endpoint)
    };

    if arguments.format.json {
        print_json(&explanation)?;
    } else {
        print(card(explanation).text())?;
    }
    Ok(exit::SUCCESS)
}

fn is_url(subject: &str) -> bool {
    subject.contains("://")
}

/// A bare word is a path only if there is such a file.
fn is_path(subject: &str) -> bool {
    if is_url(subject) {
        return false;
    }
    subject.starts_with(['.', '~']) || subject.contains('/') || Path::new(subject).symlink_metadata().is_ok()
}

fn absolute_path(subject: &str, home: &Path) -> io::Result<PathBuf> {
    match subject.strip_prefix("~/") {
        Some(rest) => std::path::absolute(home.join(rest)),
        None => std::path::absolute(subject),
    }
}

fn parse_endpoint(subject: &str) -> Result<Endpoint> {
    if is_url(subject)
        && let Ok(url) = subject.parse()
        && let Some(endpoint) = Endpoint::of_url(&url)
    {
        return Ok(endpoint);
    }
    Ok(Endpoint::parse(subject, HTTPS_PORT)?)
}

fn card(explanation: Explanation) -> Card {
    let mut card = Card::new(explanation.message);
    card.row("verdict", explanation.verdict);
    card.row("rule", explanation.rule);
    card.row("origin", explanation.origin);
    card
}
