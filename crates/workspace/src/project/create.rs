//! Makes a project: for a checkout, from a URL, or from nothing.

use std::{os::unix::ffi::OsStrExt, path::Path};

use fs_err as fs;

use crate::{
    checkout::Checkout,
    error::{Error, Result},
    files::{append, lock_directory, remove_tree},
    git::{command::Git, settings::Settings, url::without_login},
    json::write_json,
    project::{
        clone_settings::{UNUSED_HEAD, guard_settings},
        layout::Project,
        naming::project_name,
        task::{Origin, Task},
    },
};

impl Project {
    /// Where the workspace of `checkout` is or would be.
    pub fn of(orion_home: &Path, checkout: &Checkout) -> Self {
        let folder = checkout.main_root().file_name().unwrap_or_default().to_string_lossy();
        let identity = checkout.common_dir.as_os_str().as_bytes();
        Self::named(orion_home, &project_name(folder.trim_end_matches(".git"), identity))
    }

    /// Makes the workspace of `checkout` unless it exists. Commits are fetched when a ticket needs them.
    pub fn ensure(&self, git: &Git, checkout: &Checkout) -> Result<()> {
        let origin = Origin::Checkout {
            path: checkout.root.clone(),
        };
        if self.exists() {
            return self.restore_origin(origin);
        }
        self.create(&Task::new(None, origin), |repo| init_empty_clone(git, repo, checkout))
    }

    /// Records where the checkout is, if that has been lost.
    fn restore_origin(&self, origin: Origin) -> Result<()> {
        let unknown = Origin::unknown_checkout();
        let is_on_record = self.stored_identity()?.is_some_and(|stored| stored.origin != unknown);
        if is_on_record {
            return Ok(());
        }
        self.create_directories()?;
        self.update_task(|task| {
            if task.origin == unknown {
                task.origin = origin;
            }
        })
    }

    pub fn clone_url(orion_home: &Path, git: &Git, idea: &str, url: &str) -> Result<Self> {
        let public_url = without_login(url);
        let last_part = public_url.trim_end_matches('/').rsplit(['/', ':']).next();
        let title = last_part.unwrap_or_default().trim_end_matches(".git");
        let project = Self::named(orion_home, &project_name(title, public_url.as_bytes()));

        let task = Task::new(Some(idea.to_owned()), Origin::Url { url: public_url });
        project.create(&task, |repo| {
            clone_without_storing_login(git, repo, url)?;
            commit_if_empty(git, repo, idea)
        })?;
        Ok(project)
    }

    pub fn start_new(orion_home: &Path, git: &Git, idea: &str) -> Result<Self> {
        let task = Task::new(Some(idea.to_owned()), Origin::New);
        let identity = format!("{} {}", task.created, std::process::id());
        let project = Self::named(orion_home, &project_name(idea, identity.as_bytes()));

        project.create(&task, |repo| {
            git.call(repo, "making the repository", &["init", "--quiet", "--template="])
                .arg("--initial-branch=main")
                .run()?;
            commit_if_empty(git, repo, idea)
        })?;
        Ok(project)
    }

    /// A project without a clone, for a run on an engine.
    pub(crate) fn replica(dir: &Path) -> Result<Self> {
        let project = Self::at(dir.to_owned());
        if !project.exists() {
            fs::create_dir_all(project.tickets_dir())?;
            fs::create_dir_all(project.journal().logs())?;
            write_json(&project.task_file(), &Task::new(None, Origin::New))?;
        }
        Ok(project)
    }

    /// Does nothing if the project exists. The directory appears whole or not at all.
    fn create(&self, task: &Task, fill_repo: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let projects_dir = self.dir().parent().unwrap_or(self.dir());
        fs::create_dir_all(projects_dir)?;
        let _lock = lock_directory(projects_dir)?;
        if self.exists() {
            return Ok(());
        }
        if self.dir().exists() {
            return Err(Error::IncompleteProject(self.dir().to_owned()));
        }

        let draft = Self::at(projects_dir.join(".draft"));
        remove_tree(draft.dir())?;
        draft.create_directories()?;
        fs::create_dir(draft.repo())?;
        if let Err(error) = fill_repo(&draft.repo()) {
            // The first error matters more, and the next project's creation removes the draft anyway.
            let _ = remove_tree(draft.dir());
            return Err(error);
        }
        append(&draft.git_dir().join("config"), guard_settings())?;
        write_json(&draft.identity_file(), &task.identity())?;
        write_json(&draft.task_file(), task)?;
        Ok(fs::rename(draft.dir(), self.dir())?)
    }
}

fn init_empty_clone(git: &Git, repo: &Path, checkout: &Checkout) -> Result<()> {
    let format = git
        .call(&checkout.root, "reading your repository", &["rev-parse"])
        .arg("--show-object-format")
        .text()?;
    git.call(repo, "making the clone", &["init", "--quiet", "--template="])
        .arg(format!("--object-format={format}"))
        .run()?;
    Ok(fs::write(repo.join(".git/HEAD"), UNUSED_HEAD)?)
}

fn clone_without_storing_login(git: &Git, repo: &Path, url: &str) -> Result<()> {
    let public_url = without_login(url);
    let mut clone = git
        .call(repo, "cloning", &["clone", "--quiet", "--no-local", "--template="])
        .args(["--recurse-submodules", "--", &public_url, "."]);
    if public_url != url {
        // The address is rewritten for this one command, so that no file ever has the login.
        clone = clone
            .env("GIT_CONFIG_COUNT", "1")
            .env("GIT_CONFIG_KEY_0", format!("url.{url}.insteadOf"))
            .env("GIT_CONFIG_VALUE_0", &public_url);
    }
    clone.run()
}

fn commit_if_empty(git: &Git, repo: &Path, idea: &str) -> Result<()> {
    if git.commit(repo, "HEAD")?.is_some() {
        return Ok(());
    }
    let Settings { name, email, .. } = Settings::read(git, repo)?;
    git.call(repo, "making the first commit", &[])
        .settings([format!("user.name={name}"), format!("user.email={email}")])
        .args(["commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--message"])
        .arg(format!("Start: {idea}"))
        .run()
}
