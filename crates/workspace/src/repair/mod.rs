//! Recovery from files that are empty, cut short or gone, and from the locks that a killed git leaves.
//!
//! [`rebuild`] only reads. The others write, under the ticket's lock or the project's. While nothing is damaged, they
//! cost a few small reads and start no process.

mod clone;
pub mod rebuild;
mod stale_locks;
mod ticket_files;
