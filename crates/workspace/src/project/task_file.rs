//! Reads and writes `task.json`, and rebuilds it from `project.json` and the log when it is damaged.

use jiff::Timestamp;
use orion_journal::RunRecord;

use crate::{
    checkout::Checkout,
    error::Result,
    files::{read_or_empty, write_atomically},
    json::{read_json_if_intact, to_json, write_json},
    project::{
        clone_settings::UNUSED_HEAD,
        layout::Project,
        task::{Identity, Origin, Task, VERSION},
    },
};

impl Project {
    pub fn task(&self) -> Result<Task> {
        if let Some(task) = read_json_if_intact(&self.task_file(), VERSION)? {
            return Ok(task);
        }
        let runs = orion_journal::runs(&self.journal())?;
        let identity = match self.stored_identity()? {
            Some(identity) => identity,
            None => self.guess_identity(&runs)?,
        };
        Ok(Task::rebuilt(identity, runs))
    }

    /// This also repairs both files, and gives `project.json` to a project that was made without one.
    pub fn update_task(&self, change: impl FnOnce(&mut Task)) -> Result<()> {
        let _lock = self.lock_state()?;
        let mut task = self.task()?;
        change(&mut task);

        let identity = task.identity();
        if self.stored_identity()?.as_ref() != Some(&identity) {
            write_json(&self.identity_file(), &identity)?;
        }
        // This is on the path of every start, so it does not wait for the disk. The log does, and has the same runs.
        Ok(write_atomically(&self.task_file(), &to_json(&task)?)?)
    }

    /// The user's checkout, if the project has one and it still exists.
    pub fn checkout(&self) -> Result<Option<Checkout>> {
        Ok(match self.task()?.origin {
            Origin::Checkout { path } => Checkout::at(&path),
            Origin::Url { .. } | Origin::New => None,
        })
    }

    pub(crate) fn stored_identity(&self) -> Result<Option<Identity>> {
        read_json_if_intact(&self.identity_file(), VERSION)
    }

    /// What the clone and the log can tell when both files are lost. The idea is gone.
    fn guess_identity(&self, runs: &[RunRecord]) -> Result<Identity> {
        let head = read_or_empty(&self.git_dir().join("HEAD"))?;
        let config = read_or_empty(&self.git_dir().join("config"))?;
        let origin = if UNUSED_HEAD.as_bytes().starts_with(&head) {
            Origin::unknown_checkout()
        } else if let Some(url) = url_of_origin(&String::from_utf8_lossy(&config)) {
            Origin::Url { url }
        } else {
            Origin::New
        };
        Ok(Identity {
            version: VERSION,
            idea: None,
            created: runs.first().map_or_else(Timestamp::now, |run| run.started),
            origin,
        })
    }
}

/// The address that `git clone` wrote into a config file.
fn url_of_origin(config: &str) -> Option<String> {
    let (_, section) = config.split_once("[remote \"origin\"]\n")?;
    let url = section.lines().next()?.trim().strip_prefix("url = ")?;
    Some(url.trim_matches('"').to_owned())
}
