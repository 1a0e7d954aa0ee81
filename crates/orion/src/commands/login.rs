//! `orion login`.

use crate::error::Result;
use orion_host::{Operator, logins};
use secrecy::SecretString;

use crate::{
    cli::Login,
    output::{print, say},
};

pub fn command(arguments: &Login) -> Result<u8> {
    let operator = Operator::current()?;
    if let Some(kind) = arguments.kind.filter(|_| arguments.remove) {
        logins::store(&operator, kind, None)?;
        return print(&format!("No {} is stored now.", kind.description)).map(|()| 0);
    }
    let secret = SecretString::from(
        crate::ask::secret("Paste an API key, or the token that `claude setup-token` prints: ")?.trim(),
    );
    let kind = logins::classify(&secret, arguments.kind)?;
    logins::store(&operator, kind, Some(&secret))?;
    if operator.text(kind.variable).is_some() {
        say(&format!("warning: {} is set, and runs prefer it", kind.variable));
    }
    print(&format!(
        "Stored the {} in {}, which no sandbox can see.",
        kind.description,
        logins::file(&operator).display()
    ))
    .map(|()| 0)
}
