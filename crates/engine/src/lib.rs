//! Container engines behind one trait.
//!
//! An engine runs *cells*. A cell is an agent's container, which reaches nothing but its gateway's container, and their
//! volumes. Engines are driven through their own command lines, so that the operator's contexts and logins work.

mod cell;
mod docker;
pub mod interrupt;
pub mod kit;
mod process;
mod recipe;
mod ssh;

use std::io;

pub use cell::*;
use orion_policy::target::Target;
pub use process::{Call, Running};
pub use recipe::{Archive, Files, Recipe};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A message that is complete, with the way forward.
    #[error("{0}")]
    Refused(String),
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
    /// In a container of its own, on the network of the engine's host.
    Host,
    /// In a container of its own, at a private address that the gateway's container can dial.
    Neighbour,
}

pub trait Engine {
    fn target(&self) -> &Target;

    /// The processor, by Rust's name for it.
    fn architecture(&self) -> &str;

    /// The image of a recipe, built unless the engine has it. One that is built for an `owner` is destroyed with it.
    fn provide(&self, recipe: &Recipe, owner: Option<&CellId>, talk: &dyn Fn(&str)) -> Result<String>;

    /// Makes sure that the engine has an image of someone else's. One that is pulled for an `owner` is destroyed with it.
    fn pull(&self, image: &str, owner: Option<&CellId>, talk: &dyn Fn(&str)) -> Result<()>;

    /// Runs a program once in an image, with no network and no volume.
    fn run_once(&self, image: &str, argv: &[&str]) -> Call;

    fn cells(&self, kind: Kind) -> Result<Vec<Found>>;

    /// Makes what the cell lacks, gives it its files, and starts both containers. The cell must not be running.
    fn start(&self, cell: &Cell) -> Result<()>;

    /// Keeps the volumes.
    fn stop(&self, id: &CellId) -> Result<()>;

    /// Removes everything that carries the cell's label, and nothing else.
    fn destroy(&self, id: &CellId) -> Result<()>;

    fn call(&self, id: &CellId, place: Place, argv: &[String]) -> Result<Call>;

    /// What the agent's container has mounted beside its workspace and its read-only kit.
    fn foreign_mounts(&self, id: &CellId) -> Result<Vec<String>>;

    fn find(&self, id: &CellId) -> Result<Option<Found>> {
        Ok(self.cells(id.kind)?.into_iter().find(|found| found.id == *id))
    }
}

/// Finds a program on the operator's PATH.
pub type Which<'a> = &'a dyn Fn(&str) -> Option<std::path::PathBuf>;

pub fn connect(target: &Target, which: Which<'_>) -> Result<Box<dyn Engine>> {
    Ok(Box::new(docker::Docker::connect(target, which)?))
}
