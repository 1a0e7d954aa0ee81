//! A project's directory under `ORION_HOME`, and how one is made.

use std::{
    io::Write,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use fs_err as fs;
use orion_policy::TicketKey;
use sha2::{Digest, Sha256};

use crate::{
    Checkout, Error, Git, Origin, Result, Task, Ticket,
    files::{json, optional, read_json, take_turn, write_atomically, write_json},
    git::{config_section, without_login},
    task,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Project {
    dir: PathBuf,
}

/// The clone's own settings, which outrank the operator's whenever they run git in a worktree.
fn guard_settings() -> String {
    [
        // Private stores borrow these objects, so none may ever be pruned.
        config_section(
            "core",
            &[
                ("repositoryFormatVersion", "1"),
                ("hooksPath", "/dev/null"),
                ("fsmonitor", "false"),
            ],
        ),
        config_section(
            "core",
            &[
                ("splitIndex", "false"),
                ("untrackedCache", "false"),
                ("logAllRefUpdates", "true"),
            ],
        ),
        config_section("extensions", &[("preciousObjects", "true"), ("worktreeConfig", "true")]),
        config_section("gc", &[("auto", "0")]),
        config_section("maintenance", &[("auto", "false")]),
        // A repository that a run nests in its worktree has a config of its own, which git must never enter.
        config_section("diff", &[("ignoreSubmodules", "dirty"), ("submodule", "short")]),
        config_section("status", &[("submoduleSummary", "false")]),
        config_section("submodule", &[("recurse", "false")]),
        config_section("fetch", &[("recurseSubmodules", "no")]),
        config_section("push", &[("recurseSubmodules", "no")]),
    ]
    .concat()
}

fn name(words: &str, identity: &[u8]) -> String {
    let lower = words.to_lowercase();
    let words: Vec<&str> = lower
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let slug: String = words.join("-").chars().take(32).collect();
    format!(
        "{}-{}",
        if slug.is_empty() {
            "project"
        } else {
            slug.trim_end_matches('-')
        },
        hex::encode(&Sha256::digest(identity)[..4])
    )
}

impl Project {
    fn named(orion_home: &Path, name: &str) -> Self {
        Self {
            dir: orion_home.join("projects").join(name),
        }
    }

    /// Where the workspace of `checkout` is or would be.
    pub fn of(orion_home: &Path, checkout: &Checkout) -> Self {
        let words = checkout.main_root().file_name().unwrap_or_default().to_string_lossy();
        Self::named(
            orion_home,
            &name(
                words.trim_end_matches(".git"),
                checkout.common_dir.as_os_str().as_bytes(),
            ),
        )
    }

    /// The project whose directory holds `path`.
    pub fn containing(orion_home: &Path, path: &Path) -> Option<Self> {
        let name = path
            .strip_prefix(orion_home.join("projects"))
            .ok()?
            .iter()
            .next()?
            .to_str()?;
        Some(Self::named(orion_home, name)).filter(Self::exists)
    }

    pub fn all(orion_home: &Path) -> Result<Vec<Self>> {
        let entries = optional(fs::read_dir(orion_home.join("projects")))?
            .into_iter()
            .flatten()
            .flatten();
        let mut all: Vec<Self> = entries
            .map(|entry| Self { dir: entry.path() })
            .filter(|it| it.exists() && !it.name().starts_with('.'))
            .collect();
        all.sort_by(|a, b| a.dir.cmp(&b.dir));
        Ok(all)
    }

    /// Makes the workspace of `checkout` unless it exists. Commits are fetched when a ticket needs them.
    pub fn ensure(&self, git: &Git, checkout: &Checkout) -> Result<()> {
        self.create(
            Task::new(
                None,
                Origin::Checkout {
                    path: checkout.root.clone(),
                },
            ),
            |repo| {
                let format = git
                    .call(
                        &checkout.root,
                        "reading your repository",
                        &["rev-parse", "--show-object-format"],
                    )
                    .text()?;
                git.call(
                    repo,
                    "making the clone",
                    &["init", "--quiet", "--template=", &format!("--object-format={format}")],
                )
                .run()?;
                // The clone has no files of its own, so its HEAD names no branch that could ever exist.
                Ok(fs::write(repo.join(".git/HEAD"), "ref: refs/heads/unused\n")?)
            },
        )
    }

    pub fn clone_url(orion_home: &Path, git: &Git, idea: &str, url: &str) -> Result<Self> {
        let public = without_login(url);
        let last = public
            .trim_end_matches('/')
            .rsplit(['/', ':'])
            .next()
            .unwrap_or_default()
            .trim_end_matches(".git");
        let project = Self::named(orion_home, &name(last, public.as_bytes()));
        project.create(
            Task::new(Some(idea.to_owned()), Origin::Url { url: public.clone() }),
            |repo| {
                // The login is supplied by rewriting for this one command, so that no file ever has it.
                let rewrite = [
                    ("GIT_CONFIG_COUNT", "1".to_owned()),
                    ("GIT_CONFIG_KEY_0", format!("url.{url}.insteadOf")),
                    ("GIT_CONFIG_VALUE_0", public.clone()),
                ];
                let clone = git.call(
                    repo,
                    "cloning",
                    &[
                        "clone",
                        "--quiet",
                        "--no-local",
                        "--template=",
                        "--recurse-submodules",
                        "--",
                        &public,
                        ".",
                    ],
                );
                rewrite
                    .iter()
                    .filter(|_| public != url)
                    .fold(clone, |clone, (name, value)| clone.env(name, value))
                    .run()?;
                first_commit_if_empty(git, repo, idea)
            },
        )?;
        Ok(project)
    }

    pub fn start_new(orion_home: &Path, git: &Git, idea: &str) -> Result<Self> {
        let task = Task::new(Some(idea.to_owned()), Origin::New);
        let project = Self::named(
            orion_home,
            &name(idea, format!("{} {}", task.created, std::process::id()).as_bytes()),
        );
        project.create(task, |repo| {
            git.call(
                repo,
                "making the repository",
                &["init", "--quiet", "--template=", "--initial-branch=main"],
            )
            .run()?;
            first_commit_if_empty(git, repo, idea)
        })?;
        Ok(project)
    }

    /// A project without a clone.
    pub(crate) fn replica(dir: &Path) -> Result<Self> {
        let project = Self { dir: dir.to_owned() };
        if !project.exists() {
            [project.tickets_dir(), project.journal().logs()]
                .iter()
                .try_for_each(fs::create_dir_all)?;
            write_json(&project.task_file(), &Task::new(None, Origin::New))?;
        }
        Ok(project)
    }

    /// The directory appears whole or not at all.
    fn create(&self, task: Task, fill_repo: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        if self.exists() {
            return Ok(());
        }
        let parent = self.dir.parent().unwrap_or(&self.dir);
        fs::create_dir_all(parent)?;
        let _turn = take_turn(parent)?;
        if self.exists() {
            return Ok(());
        }
        if self.dir.exists() {
            return Err(Error::Damaged {
                path: self.dir.clone(),
                cause: "its .orion/task.json is missing".to_owned(),
            });
        }
        let draft = Self {
            dir: parent.join(".draft"),
        };
        optional(fs::remove_dir_all(&draft.dir))?;
        for dir in [
            draft.repo(),
            draft.worktrees(),
            draft.cache(),
            draft.tickets_dir(),
            draft.journal().logs(),
        ] {
            fs::create_dir_all(dir)?;
        }
        fill_repo(&draft.repo()).inspect_err(|_| drop(fs::remove_dir_all(&draft.dir)))?;
        fs::OpenOptions::new()
            .append(true)
            .open(draft.git_dir().join("config"))?
            .write_all(guard_settings().as_bytes())?;
        write_json(&draft.task_file(), &task)?;
        Ok(fs::rename(&draft.dir, &self.dir)?)
    }

    pub fn exists(&self) -> bool {
        self.task_file().exists()
    }

    pub fn name(&self) -> String {
        self.dir.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The name without its id.
    pub fn slug(&self) -> String {
        self.name()
            .rsplit_once('-')
            .map_or_else(|| self.name(), |(slug, _)| slug.to_owned())
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn repo(&self) -> PathBuf {
        self.dir.join("repo")
    }

    pub(crate) fn git_dir(&self) -> PathBuf {
        self.dir.join("repo/.git")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.dir.join("worktrees")
    }

    pub fn cache(&self) -> PathBuf {
        self.dir.join(".orion/cache")
    }

    pub fn state(&self) -> PathBuf {
        self.dir.join(".orion/state")
    }

    pub fn settings_file(&self) -> PathBuf {
        self.dir.join(".orion/settings.json")
    }

    pub(crate) fn tickets_dir(&self) -> PathBuf {
        self.state().join("tickets")
    }

    pub fn journal(&self) -> orion_journal::Files {
        orion_journal::Files::new(&self.dir.join(".orion"))
    }

    fn task_file(&self) -> PathBuf {
        self.dir.join(".orion/task.json")
    }

    pub fn task(&self) -> Result<Task> {
        let missing = || Error::Damaged {
            path: self.task_file(),
            cause: "it is missing".to_owned(),
        };
        read_json(&self.task_file(), task::VERSION)?.ok_or_else(missing)
    }

    pub fn update_task(&self, change: impl FnOnce(&mut Task)) -> Result<()> {
        let _turn = self.lock_state()?;
        let mut task = self.task()?;
        change(&mut task);
        // This is on the path of every start, so it does not wait for the disk. The journal does, and has the same runs.
        Ok(write_atomically(&self.task_file(), &json(&task)?)?)
    }

    /// Serialises changes to the project's small files.
    pub fn lock_state(&self) -> Result<std::fs::File> {
        Ok(take_turn(&self.state())?)
    }

    /// The user's checkout, if the project has one and it still exists.
    pub fn checkout(&self) -> Result<Option<Checkout>> {
        Ok(match self.task()?.origin {
            Origin::Checkout { path } => Checkout::at(&path),
            Origin::Url { .. } | Origin::New => None,
        })
    }

    pub fn ticket(&self, key: &TicketKey) -> Result<Option<Ticket>> {
        Ticket::open(self, &key.folded())
    }

    /// Oldest first.
    pub fn tickets(&self) -> Result<Vec<Ticket>> {
        let names = fs::read_dir(self.tickets_dir())?
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let mut tickets: Vec<Ticket> = names
            .filter_map(|name| Ticket::open(self, &name).transpose())
            .collect::<Result<_>>()?;
        tickets.sort_by_key(|ticket| ticket.state.created);
        Ok(tickets)
    }
}

fn first_commit_if_empty(git: &Git, repo: &Path, idea: &str) -> Result<()> {
    if git.commit(repo, "HEAD")?.is_some() {
        return Ok(());
    }
    let identity = crate::source::Settings::read(git, repo)?;
    let settings = [
        "-c",
        &format!("user.name={}", identity.name),
        "-c",
        &format!("user.email={}", identity.email),
    ];
    let call = git.call(repo, "making the first commit", &settings);
    call.args([
        "commit",
        "--quiet",
        "--allow-empty",
        "--no-gpg-sign",
        "--message",
        &format!("Start: {idea}"),
    ])
    .run()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_a_short_slug_and_an_id() {
        assert_eq!(name("My App (v2)", b"a"), "my-app-v2-ca978112");
        assert_eq!(name("日本語", b"a"), "project-ca978112");
        assert_eq!(name(&"word ".repeat(50), b"a").len(), 32 + 9);
    }
}
