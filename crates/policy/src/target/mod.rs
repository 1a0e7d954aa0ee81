//! Where containers run, and the names of what runs there.

mod engine;
mod names;
#[cfg(test)]
mod tests;

pub use engine::{BadTarget, Confinement, Target};
pub use names::{BadName, ImageName, Name, ObjectName};
