//! The steps by which Orion works on a ticket's files and private store, and the role in which the binary runs one.
//!
//! A run has had those files, and git obeys the settings that it finds there, so a step always runs in a sandbox. Its
//! arguments are JSON on the command line, and whatever may be large comes on stdin. It answers on stdout, with one
//! JSON value a line or with the bytes that were asked for. If it fails, it says why on stderr.

pub(crate) mod action;
pub(crate) mod archive;
pub(crate) mod build_directories;
pub(crate) mod conclude;
mod error;
pub(crate) mod export;
pub(crate) mod leave_out;
pub(crate) mod list_changes;
pub(crate) mod loose_work;
pub(crate) mod merge;
pub(crate) mod move_branch;
pub(crate) mod pack;
pub(crate) mod read_lfs_object;
pub(crate) mod receive;
pub(crate) mod repair_store;
mod repository;
pub(crate) mod reset;
pub(crate) mod save_work;
mod staging;
mod tar_tree;
pub(crate) mod unpack;
mod work_archive;

use std::process::ExitCode;

use serde::{Deserialize, Serialize};

use self::{
    action::Action,
    error::{Result, StepError},
    repository::Repository,
};

/// The first argument that selects this role.
pub const ARGUMENT: &str = "__git";

/// Defines [`Step`] from the list of the types that implement [`Action`].
macro_rules! steps {
    ($($module:ident::$name:ident),* $(,)?) => {
        #[derive(Serialize, Deserialize)]
        pub(crate) enum Step {
            $($name($module::$name),)*
        }

        impl Step {
            fn run(self, repository: &Repository) -> Result<()> {
                match self {
                    $(Self::$name(action) => action.run(repository),)*
                }
            }
        }

        $(impl From<$module::$name> for Step {
            fn from(action: $module::$name) -> Self {
                Self::$name(action)
            }
        })*
    };
}

steps![
    archive::Archive,
    conclude::Conclude,
    export::Export,
    leave_out::LeaveOut,
    list_changes::ListChanges,
    loose_work::FindLooseWork,
    merge::Merge,
    move_branch::MoveBranch,
    pack::Pack,
    read_lfs_object::ReadLfsObject,
    receive::Receive,
    repair_store::RepairStore,
    reset::Reset,
    save_work::SaveWork,
    unpack::Unpack,
];

pub fn main() -> ExitCode {
    match run_requested_step() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run_requested_step() -> Result<()> {
    let request = std::env::args_os().nth(2).unwrap_or_default();
    let step: Step = serde_json::from_slice(request.as_encoded_bytes()).map_err(StepError::BadRequest)?;
    step.run(&Repository::in_current_directory()?)
}
