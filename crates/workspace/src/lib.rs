//! A project's workspace: its clone, each ticket's worktree and private git store, and the way commits come back.
//!
//! Two kinds of git run here. The host's ([`Git`]) touches only the user's repository and the workspace's clone. Any
//! git that reads a private store or walks a worktree that a run has had goes through [`StepRunner`], in a sandbox.

mod checkout;
mod create;
mod deliver;
mod error;
mod files;
mod git;
mod handback;
mod include;
mod index;
mod inside;
mod lfs;
mod lock;
mod merge;
mod parcel;
mod prepare;
mod project;
mod prune;
mod review;
mod seatbelt;
mod source;
pub mod steps;
mod store;
mod submodules;
mod task;
mod ticket;

pub use checkout::Checkout;
pub use error::{Error, Result};
pub use files::{read_json, write_atomically, write_json};
pub use git::{Git, Oid, without_login};
pub use inside::{Access, Change, StepCall, StepOutput, StepRunner};
pub use lock::{Holder, Lock};
pub use project::Project;
pub use review::{FileChange, Flag, Range};
pub use seatbelt::Redirect;
pub use task::{Origin, RunEntry, Task};
pub use ticket::{Commit, Ticket, TicketState};
