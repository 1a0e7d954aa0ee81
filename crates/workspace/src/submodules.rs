//! Fills in a new ticket's submodules from the user's checkout.
//!
//! No address in `.gitmodules` is ever dialled: that file could name any repository that the operator's login can read.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use orion_policy::paths::PathRules;

use crate::{
    Checkout, Git, Oid, Result, Ticket,
    create::Notes,
    files::write_new,
    git::config_section,
    index::{self, Listing},
    source::{self, Settings},
    store,
};

const MAX_DEPTH: usize = 8;

pub struct Filler<'a> {
    pub git: &'a Git,
    pub ticket: &'a Ticket,
    pub source: &'a Path,
    pub rules: &'a PathRules,
    pub notes: &'a mut Notes,
}

/// A repository in the worktree whose submodules are to be filled in.
pub struct Parent<'a> {
    /// Below the worktree's root.
    pub path: &'a Path,
    /// Its git directory, below the private store.
    pub git_dir: &'a Path,
    pub commit: &'a Oid,
}

/// Every submodule's `origin` inside: a read-only repository with a branch for each commit that Orion has brought in.
fn origin(ticket: &Ticket) -> String {
    format!("{}/modules.git", ticket.places().ticket())
}

impl Ticket {
    fn offer_module(&self, git: &Git, from: &Checkout, commit: &Oid) -> Result<Settings> {
        let (settings, dir) = (Settings::read(git, &from.root)?, self.shown().join("modules.git"));
        source::fetch(
            git,
            &self.project,
            &from.root,
            &settings,
            commit,
            &format!("refs/orion/modules/{commit}"),
            false,
        )?;
        store::skeleton(
            &dir,
            self,
            commit.as_str(),
            commit,
            &config_section("core", &[("bare", "true")]),
        )?;
        write_new(
            &dir.join("refs/heads").join(format!("at-{commit}")),
            format!("{commit}\n"),
        )?;
        Ok(settings)
    }

    /// Brings in the submodule commits that `commit` of the checkout at `source` names, for `git submodule update`.
    pub(crate) fn offer_modules(&self, git: &Git, source: &Path, commit: &Oid) -> Result<()> {
        for (path, commit) in Listing::of(git, &self.project.repo(), commit, Path::new(""), |_| false)?.gitlinks {
            if let Some(from) = having(git, &source.join(path), &commit) {
                self.offer_module(git, &from, &commit)?;
                self.offer_modules(git, &from.root, &commit)?;
            }
        }
        Ok(())
    }
}

fn having(git: &Git, dir: &Path, commit: &Oid) -> Option<Checkout> {
    Checkout::at(dir).filter(|from| {
        git.commit(&from.root, commit.as_str())
            .is_ok_and(|found| found.is_some())
    })
}

impl Filler<'_> {
    pub fn fill(&mut self, parent: &Parent<'_>, gitlinks: &[(PathBuf, Oid)]) -> Result<()> {
        if gitlinks.is_empty() || parent.git_dir.iter().filter(|part| *part == "modules").count() > MAX_DEPTH {
            return Ok(());
        }
        // Without a mount, the host's git would follow a submodule's link into the private store.
        if !self.ticket.places().are_mounted() {
            self.notes
                .warn("submodules are left empty on macOS. To work on one, run Orion in its own checkout".to_owned());
            return Ok(());
        }
        let repo = self.ticket.project.repo();
        let blob = format!("--blob={}:.gitmodules", parent.commit);
        let listed = self
            .git
            .call(
                &repo,
                "reading .gitmodules",
                &["config", "--null", &blob, "--get-regexp", r"^submodule\..*\.path$"],
            )
            .answer();
        let listed = listed.ok().flatten().unwrap_or_default();
        let names = listed
            .split('\0')
            .filter_map(|entry| entry.strip_prefix("submodule.")?.split_once(".path\n"));
        for (name, path) in names.filter(|(name, _)| {
            Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
        }) {
            let Some((_, commit)) = gitlinks.iter().find(|(link, _)| link == Path::new(path)) else {
                continue;
            };
            let (path, git_dir) = (parent.path.join(path), parent.git_dir.join("modules").join(name));
            let Some(from) = having(self.git, &self.source.join(&path), commit) else {
                self.notes.warn(format!(
                    "the submodule {} is empty, as your checkout lacks its commit. For later tickets: git submodule update --init --recursive",
                    path.display()
                ));
                continue;
            };
            self.fill_one(
                &from,
                &Parent {
                    path: &path,
                    git_dir: &git_dir,
                    commit,
                },
            )?;
            let url = origin(self.ticket);
            let config = self.ticket.store().join(parent.git_dir).join("config");
            write_new(
                &config,
                fs_err::read_to_string(&config)?
                    + &config_section(&format!("submodule.{name}"), &[("active", "true"), ("url", &url)]),
            )?;
        }
        Ok(())
    }

    fn fill_one(&mut self, from: &Checkout, module: &Parent<'_>) -> Result<()> {
        let (git, project, commit) = (self.git, &self.ticket.project, module.commit);
        let settings = self.ticket.offer_module(git, from, commit)?;
        let listing = Listing::with_rules(git, &project.repo(), commit, module.path, self.rules)?;
        self.notes.copy_lfs(git, project, from, commit, &listing, &settings)?;

        let (git_dir, worktree) = (
            self.ticket.store().join(module.git_dir),
            self.ticket.worktree().join(module.path),
        );
        let remote = config_section(
            "remote.origin",
            &[
                ("url", &origin(self.ticket)),
                ("fetch", "+refs/heads/*:refs/remotes/origin/*"),
            ],
        );
        store::create(
            &git_dir,
            self.ticket,
            commit.as_str(),
            commit,
            &settings,
            &listing.secrets,
            &remote,
        )?;
        write_new(
            &git_dir.join("refs/remotes/origin").join(format!("at-{commit}")),
            format!("{commit}\n"),
        )?;
        self.notes.modules.push(module.git_dir.to_string_lossy().into_owned());
        // Where the store appears inside, from the submodule's directory.
        let admin = self.ticket.admin().join(module.git_dir);
        let link: PathBuf = std::iter::repeat_n(Path::new(".."), module.path.iter().count() + 2)
            .chain(admin.strip_prefix(project.dir()))
            .collect();
        write_new(
            &worktree.join(".git"),
            [b"gitdir: ", link.as_os_str().as_bytes(), b"\n"].concat(),
        )?;
        index::check_out(git, project, &git_dir, &worktree, commit, &settings)?;
        self.notes
            .left_out
            .extend(listing.secrets.iter().map(|path| module.path.join(path)));
        self.fill(module, &listing.gitlinks)
    }
}
