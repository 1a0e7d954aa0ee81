//! `orion why`.

use std::path::Path;

use crate::error::Error;
use crate::error::Result;
use orion_context::Context;
use orion_context::Scope;
use orion_doctor::why;
use orion_host::Operator;
use orion_policy::{Endpoint, config::Config};

use crate::{
    cli::Why,
    output::{Card, print, print_json, say, talk},
};

pub fn command(project: Option<&str>, arguments: &Why) -> Result<u8> {
    let (operator, subject) = (Operator::current()?, &arguments.subject);
    let scope = Scope::chosen(&operator, project)?;
    let mut context = Context::load(operator, scope.as_ref(), Config::default(), talk())?;
    context
        .trust_warning()
        .inspect(|warning| say(&format!("warning: {warning}")));

    let looks_like_a_path =
        subject.starts_with(['.', '~']) || subject.contains('/') || Path::new(subject).symlink_metadata().is_ok();
    let explanation = if looks_like_a_path && !subject.contains("://") {
        let path = subject
            .strip_prefix("~/")
            .map_or_else(|| subject.into(), |rest| context.operator.home.join(rest));
        why::explain_path(&context, scope.as_ref(), &std::path::absolute(path)?)?
    } else {
        let of_url = subject
            .contains("://")
            .then(|| Endpoint::of_url(&subject.parse().ok()?))
            .flatten();
        let to = of_url
            .map_or_else(|| Endpoint::parse(subject, 443), Ok)
            .map_err(|error| Error::Refused(error.to_string()))?;
        context.learn_registries(false)?;
        why::explain_host(&context, &to)
    };
    if arguments.format.json {
        return print_json(&explanation).map(|()| 0);
    }
    let mut card = Card::new(explanation.message);
    card.row("verdict", explanation.verdict);
    card.row("rule", explanation.rule);
    card.row("origin", explanation.origin);
    print(card.text()).map(|()| 0)
}
