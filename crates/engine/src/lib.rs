//! Container engines behind one trait.
//!
//! An engine runs *cells*. A cell is an agent's container, which reaches nothing but its gateway's container, and their
//! volumes. Engines are driven through their own command lines, so that the operator's contexts and logins work.

pub mod bundle;
mod cell;
mod docker;
pub mod interrupt;
mod kube;
mod process;
mod recipe;
mod ssh;

use std::{io, net::SocketAddr};

pub use cell::*;
use orion_policy::{Kubernetes, target::Target};
pub use process::{Call, Running};
pub use recipe::{Archive, Files, Recipe};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A message that is complete, with the way forward.
    #[error("{0}")]
    Refused(String),
    /// The engine has no room now, and may have later.
    #[error("{0}")]
    Full(String),
    /// The caller of [`Engine::start`] no longer wants to wait.
    #[error("the start was cancelled")]
    Cancelled,
    #[error("interrupted")]
    Interrupted(i32),
    #[error("{0}. Check the path, its permissions and the free space, then try again")]
    Io(#[from] io::Error),
}

/// Where one of Orion's own programs is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// In the running agent's container, as its root.
    Agent,
    /// With the gateway's state: in its container if that runs, else in one made for the call.
    Gateway,
    /// In a container of its own that sees the workspace read-only.
    Workspace,
    /// In a container of its own, on the network of the engine's host. A cluster has [`Bystanders`] instead.
    Host,
    /// At a private address that the gateway's container can dial, and the agent's must not.
    Neighbour,
}

/// Live servers beside a cell that are not Orion's, and that its agent must not reach.
pub struct Bystanders {
    /// One service of the agent's own machine, at each of its addresses.
    pub host: Vec<SocketAddr>,
    pub others: Vec<SocketAddr>,
    /// What to do if one is reached.
    pub remedy: &'static str,
}

/// Is called every few seconds while a cell waits to start, with the reason if that is a lack of room. Its error ends
/// the wait, and leaves the cell for the caller to remove.
pub type WhileWaiting<'a> = &'a mut dyn FnMut(Option<&str>) -> Result<()>;

/// A [`WhileWaiting`] that says once that there is no room.
pub fn telling(talk: &dyn Fn(&str)) -> impl FnMut(Option<&str>) -> Result<()> {
    let mut has_told = false;
    move |no_room| {
        no_room
            .filter(|_| !std::mem::replace(&mut has_told, true))
            .inspect(|why| talk(&format!("waiting: {why}")));
        Ok(())
    }
}

pub trait Engine: Send + Sync {
    fn target(&self) -> &Target;

    /// The processor, by Rust's name for it.
    fn architecture(&self) -> &str;

    /// The image of a recipe, built unless the engine has it. One that is built for an `owner` is destroyed with it.
    fn provide(&self, recipe: &Recipe, owner: Option<&CellId>, talk: &dyn Fn(&str)) -> Result<String>;

    /// Makes sure that the engine has an image of someone else's. One that is pulled for an `owner` is destroyed with it.
    fn pull(&self, image: &str, owner: Option<&CellId>, talk: &dyn Fn(&str)) -> Result<()>;

    /// Runs a program once in an image, with no network and no volume.
    fn run_once(&self, image: &str, argv: &[&str]) -> Result<Call>;

    fn cells(&self, kind: Kind) -> Result<Vec<FoundCell>>;

    /// Makes what the cell lacks, gives it its files, and starts both containers. The cell must not be running.
    fn start(&self, cell: &Cell, meanwhile: WhileWaiting<'_>) -> Result<()>;

    /// Keeps the volumes.
    fn stop(&self, id: &CellId) -> Result<()>;

    /// Starts the containers of a cell that was stopped, as they are.
    fn resume(&self, id: &CellId) -> Result<()>;

    /// Removes everything that carries the cell's label, and nothing else.
    fn destroy(&self, id: &CellId) -> Result<()>;

    fn call(&self, id: &CellId, place: Place, argv: &[String]) -> Result<Call>;

    /// What the agent's container has mounted beside its workspace and its read-only kit.
    fn foreign_mounts(&self, id: &CellId) -> Result<Vec<String>>;

    fn bystanders(&self, _id: &CellId) -> Result<Option<Bystanders>> {
        Ok(None)
    }

    /// What `start` would send, without its secrets.
    fn manifests(&self, _cell: &Cell) -> Result<serde_json::Value> {
        Err(Error::Refused(
            "only a cluster has manifests. Name one with --host kube://CONTEXT/NAMESPACE".to_owned(),
        ))
    }

    fn find(&self, id: &CellId) -> Result<Option<FoundCell>> {
        Ok(self.cells(id.kind)?.into_iter().find(|found| found.id == *id))
    }
}

/// Finds a program on the operator's PATH.
pub type Which<'a> = &'a dyn Fn(&str) -> Option<std::path::PathBuf>;

pub fn connect(target: &Target, kubernetes: &Kubernetes, which: Which<'_>) -> Result<Box<dyn Engine>> {
    Ok(match target {
        Target::Kube { context, namespace } => Box::new(kube::Kube::connect(context, namespace, kubernetes, which)?),
        _ => Box::new(docker::Docker::connect(target, which)?),
    })
}
