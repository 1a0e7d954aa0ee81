//! Finds what the operator's machine has, for the policy to judge: toolchains, registries and system files.

mod etc;
pub mod logins;
mod operator;
pub mod registries;
mod stamp;
mod toolchains;

pub use etc::{Etc, EtcRequest};
pub use operator::{HostError, Operator, locate, which};
