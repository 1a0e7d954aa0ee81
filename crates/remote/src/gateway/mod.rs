//! What runs in a ticket's gateway container.

mod connection;
mod container;
pub mod roles;
mod spool;
pub mod supervisor;
