//! The flags of the commands that show or change credentials, grants, trust and the policy.

use clap::Args;
use orion_policy::{HostPattern, provider::CredentialKind};

use super::common::{Format, one_of};

#[derive(Args)]
pub struct Login {
    #[arg(long, help = kind_help())]
    pub kind: Option<CredentialKind>,
    /// Forget the stored credential of this kind
    #[arg(long, requires = "kind")]
    pub remove: bool,
}

fn kind_help() -> String {
    let kinds = one_of(CredentialKind::all().map(|kind| kind.name));
    format!("{kinds} [default: told from the key]")
}

#[derive(Args)]
pub struct Why {
    /// A host or URL, or a path. Start a path with ./ if it could be taken for a host
    #[arg(value_name = "HOST[:PORT]|PATH")]
    pub subject: String,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Allow {
    /// HOST or *.DOMAIN, either with :PORT. Without a port, 80 and 443
    #[arg(required = true, value_name = "HOST[:PORT]")]
    pub hosts: Vec<HostPattern>,
    /// Take the grant back, from the next run on
    #[arg(long)]
    pub remove: bool,
}

#[derive(Args)]
pub struct Trust {
    /// Do not ask at a terminal
    #[arg(long, short)]
    pub yes: bool,
    /// Take the trust back
    #[arg(long, conflicts_with = "yes")]
    pub revoke: bool,
}

#[derive(Args)]
pub struct Policy {
    /// Print the JSON Schema of orion.json and config.json instead
    #[arg(long, conflicts_with = "json")]
    pub schema: bool,
    #[command(flatten)]
    pub format: Format,
}
