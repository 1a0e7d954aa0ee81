//! The operator's side: starts missions on an engine, sends them requests and reads their archives.

pub mod archive;
mod cell;
mod error;
pub mod index;
mod missions;
pub mod model;
mod preflight;
mod start;

pub use cell::ImageSources;
pub use error::{Error, Result};
pub use missions::{Missions, Tail};
pub use preflight::{PreflightImages, manifests, preflight};
pub use start::{StartOptions, start};
