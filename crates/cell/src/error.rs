//! The ways in which Orion's programs in a cell's containers can fail.

use std::{env::VarError, io, net::AddrParseError};

use orion_engine::GATEWAY_VARIABLE;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot apply seccomp: {0}")]
    Seccomp(#[source] Box<dyn std::error::Error + Send + Sync>),

    #[error("cannot apply seccomp: this is not Linux")]
    NotLinux,

    #[error("{0}")]
    Randomness(getrandom::Error),

    #[error("cannot read {GATEWAY_VARIABLE}: {0}")]
    GatewayVariable(#[source] VarError),

    #[error("{GATEWAY_VARIABLE} does not hold an address: {0}")]
    GatewayAddress(#[source] AddrParseError),

    #[error(
        "the pod's kernel takes no nftables rules ({0}). If the cluster enforces NetworkPolicy, \
         set kubernetes.network to \"network-policy\""
    )]
    Firewall(#[source] io::Error),

    #[error("the container's first process does not listen")]
    InitNotListening,

    #[error("the gateway does not answer")]
    GatewaySilent,

    #[error(
        "the gateway does not answer. If the cluster resolves Services in the socket, as Cilium and Calico's eBPF \
         mode can, set kubernetes.network to \"network-policy\""
    )]
    GatewaySilentInPod,

    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The entry points of the roles return `io::Result`.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) => error,
            other => Self::other(other),
        }
    }
}
