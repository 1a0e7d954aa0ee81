//! `orion login`.

use orion_host::{Operator, logins};
use orion_policy::provider::CredentialKind;
use secrecy::SecretString;

use crate::{
    ask,
    cli::Login,
    error::Result,
    exit,
    output::{print, warn},
};

pub fn command(arguments: &Login) -> Result<u8> {
    let operator = Operator::current()?;
    match arguments.kind {
        Some(kind) if arguments.remove => remove(&operator, kind)?,
        given_kind => store(&operator, given_kind)?,
    }
    Ok(exit::SUCCESS)
}

fn remove(operator: &Operator, kind: CredentialKind) -> Result<()> {
    logins::store(operator, kind, None)?;
    print(&format!("No {} is stored now.", kind.description))
}

fn store(operator: &Operator, given_kind: Option<CredentialKind>) -> Result<()> {
    let pasted = ask::secret("Paste an API key, or the token that `claude setup-token` prints: ")?;
    let secret = SecretString::from(pasted.trim());
    let kind = logins::classify(&secret, given_kind)?;
    logins::store(operator, kind, Some(&secret))?;

    if operator.text(kind.variable).is_some() {
        warn(format!("{} is set, and runs prefer it", kind.variable));
    }
    print(&format!(
        "Stored the {} in {}, which no sandbox can see.",
        kind.description,
        logins::file(operator).display()
    ))
}
