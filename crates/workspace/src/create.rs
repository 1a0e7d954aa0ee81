//! Makes a ticket: its branch, worktree, private store and HOME. No run has touched any of them yet, so this is the
//! one place where the host's git works on the files.

use std::path::{Path, PathBuf};

use fs_err as fs;
use jiff::Timestamp;
use orion_policy::{Filesystem, TicketKey, paths::PathRules, text::count};

use crate::{
    Checkout, Error, Git, Lock, Oid, Project, Result, Ticket, TicketState,
    files::{optional, write_new},
    git::{config_section, records},
    index::{self, Listing},
    lfs,
    prepare::{path_rules, secrets_stamp},
    seatbelt::STORE_GUARD,
    source::{self, Settings},
    store,
    submodules::{Filler, Parent},
    ticket,
};

/// What the operator should hear about a new ticket.
#[derive(Default)]
pub struct Notes {
    pub left_out: Vec<PathBuf>,
    pub modules: Vec<String>,
    warnings: Vec<String>,
}

impl Notes {
    pub fn warn(&mut self, message: String) {
        self.warnings.push(message);
    }

    pub fn copy_lfs(
        &mut self,
        git: &Git,
        project: &Project,
        from: &Checkout,
        commit: &Oid,
        listing: &Listing,
        settings: &Settings,
    ) -> Result<()> {
        if !listing.has_attributes || !lfs::is_used(git, project, commit)? {
            return Ok(());
        }
        match settings
            .has_lfs
            .then(|| lfs::copy_objects(git, project, from, commit))
            .transpose()?
        {
            None => self.warn(
                "LFS files are pointers only, as git-lfs is not installed. For later tickets: sudo apt install git-lfs"
                    .to_owned(),
            ),
            Some(0) => {}
            Some(missing) => self.warn(format!(
                "your checkout lacks {}, so pointers stand in. For later tickets: git lfs pull",
                count(missing, "LFS file")
            )),
        }
        Ok(())
    }

    pub fn into_warnings(mut self) -> Vec<String> {
        if let [first, rest @ ..] = &self.left_out[..] {
            let more = if rest.is_empty() {
                String::new()
            } else {
                format!(" and {} more", rest.len())
            };
            self.warnings.push(format!(
                "left out of the worktree as secret: {}{more}. Git history still has the content; filesystem.reveal brings a file back",
                first.display()
            ));
        }
        self.warnings
    }
}

impl Ticket {
    /// Starts a ticket at `source`'s HEAD. Returns it with warnings.
    pub fn create(
        project: &Project,
        git: &Git,
        _held: &Lock,
        key: &TicketKey,
        source: &Checkout,
        filesystem: &Filesystem,
    ) -> Result<(Self, Vec<String>)> {
        let head = git
            .commit(&source.root, "HEAD")?
            .ok_or_else(|| Error::NoCommits(source.root.clone()))?;
        let symbolic = git
            .call(
                &source.root,
                "reading your branch",
                &["symbolic-ref", "--quiet", "HEAD"],
            )
            .answer()?;
        let base_branch = symbolic.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned));
        let default = git
            .call(
                &source.root,
                "reading the default branch",
                &["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"],
            )
            .answer()?;
        let default_branch = default.and_then(|name| name.strip_prefix("refs/remotes/origin/").map(str::to_owned));
        let base = head.clone();
        let state = TicketState {
            version: ticket::VERSION,
            key: key.clone(),
            created: Timestamp::now(),
            upstream_stamp: base_branch
                .as_ref()
                .map(|branch| source::branch_stamp(source, branch))
                .unwrap_or_default(),
            base_branch,
            default_branch,
            upstream: head,
            synced: base.clone(),
            base,
            store_is_current: true,
            store_stamp: String::new(),
            secrets_stamp: secrets_stamp(filesystem),
            stray: Vec::new(),
            checked_out: None,
            modules: Vec::new(),
            set_up_with: None,
        };
        let mut ticket = Self {
            project: project.clone(),
            state,
        };
        let marker = ticket.clear_the_way(git)?;

        let mut notes = Notes::default();
        let stays_behind = std::thread::scope(|scope| {
            let status = scope.spawn(|| {
                git.call(
                    &source.root,
                    "looking for changes",
                    &["status", "--porcelain", "-z", "--no-renames"],
                )
                .bytes()
            });
            ticket.build(git, source, &path_rules(filesystem)?, &mut notes)?;
            Ok::<_, Error>(status.join().ok().and_then(Result::ok).map_or(0, |status| {
                records(&status).filter(|it| it[3..] != *b"orion.json").count()
            }))
        })?;
        if stays_behind > 0 {
            let changes = count(stays_behind as u64, "uncommitted change");
            notes.warn(format!(
                "{key} starts from your last commit, without the {changes} in your checkout"
            ));
        }
        ticket.state.modules = std::mem::take(&mut notes.modules);
        ticket.state.store_stamp = ticket.look()?.stamp;
        ticket.save()?;
        fs::remove_file(marker)?;
        Ok((ticket, notes.into_warnings()))
    }

    /// Removes what an interrupted creation or a prune left, and nothing else. Returns the marker of this creation.
    fn clear_the_way(&self, git: &Git) -> Result<PathBuf> {
        self.clear_remains(git)?;
        if let Some(dir) = [self.worktree(), self.admin(), self.store(), self.home()]
            .into_iter()
            .find(|dir| dir.exists())
        {
            return Err(Error::InTheWay(dir));
        }
        let marker = self.dir().join("creating");
        fs::write(&marker, self.key().as_str())?;
        Ok(marker)
    }

    /// Does nothing unless the marker says that what is there holds no work.
    pub(crate) fn clear_remains(&self, git: &Git) -> Result<()> {
        let marker = self.dir().join("creating");
        let Some(key) = optional(fs::read_to_string(&marker))?.and_then(|key| key.parse::<TicketKey>().ok()) else {
            return Ok(());
        };
        let state = fs::read_dir(self.dir())?
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| *path != marker && !path.ends_with("lock"));
        let linked =
            [self.project.worktrees(), self.project.git_dir().join("worktrees")].map(|dir| dir.join(key.as_str()));
        linked
            .into_iter()
            .chain(state)
            .try_for_each(|path| crate::prune::remove_tree(&path))?;
        for name in [format!("refs/heads/{}", key.branch()), format!("refs/orion/base/{key}")] {
            optional(fs::remove_file(self.project.git_dir().join(format!("{name}.lock"))))?;
            git.call(
                &self.project.repo(),
                "clearing a ticket's remains",
                &["update-ref", "-d", &name],
            )
            .run()?;
        }
        Ok(fs::remove_file(marker)?)
    }

    fn build(&self, git: &Git, source: &Checkout, rules: &PathRules, notes: &mut Notes) -> Result<()> {
        let (repo, base) = (self.project.repo(), &self.state.base);
        let settings = Settings::read(git, &source.root)?;
        source::fetch(
            git,
            &self.project,
            &source.root,
            &settings,
            &self.state.upstream,
            &format!("refs/orion/base/{}", self.key()),
            true,
        )?;
        // The empty old value makes git refuse if the branch exists.
        git.call(
            &repo,
            "making the branch",
            &["update-ref", &self.branch_ref(), base.as_str(), ""],
        )
        .run()?;

        let listing = Listing::with_rules(git, &repo, base, Path::new(""), rules)?;
        notes.copy_lfs(git, &self.project, source, base, &listing, &settings)?;
        notes.left_out.clone_from(&listing.secrets);
        self.add_worktree(git, base, &listing, &settings)?;
        self.add_store(git, source, &listing, &settings)?;
        self.flag(
            git,
            &self.admin().join("index"),
            "--assume-unchanged",
            listing.gitlinks.iter().map(|(path, _)| path),
        )?;
        let top = Parent {
            path: Path::new(""),
            git_dir: Path::new(""),
            commit: base,
        };
        Filler {
            git,
            ticket: self,
            source: &source.root,
            rules,
            notes,
        }
        .fill(&top, &listing.gitlinks)?;
        self.publish_upstream(git, source)?;
        self.copy_included(git, source, rules, notes)?;

        // Repositories that a project's tests make need an author too.
        let init = settings
            .default_branch
            .iter()
            .map(|name| config_section("init", &[("defaultBranch", name)]))
            .collect::<String>();
        write_new(&self.home().join(".gitconfig"), settings.identity() + &init)?;
        // Left to itself, pnpm would put its store in the worktree, as the only place that it can link from.
        write_new(
            &self.home().join(".config/pnpm/rc"),
            format!("store-dir={}/pnpm\n", self.places().cache()),
        )?;
        Ok(fs::create_dir_all(self.private_cache())?)
    }

    /// The files of `git worktree add`, written directly so that their names and paths are certain.
    pub(crate) fn add_worktree(&self, git: &Git, commit: &Oid, listing: &Listing, settings: &Settings) -> Result<()> {
        let (admin, worktree) = (self.admin(), self.worktree());
        write_new(&admin.join("HEAD"), format!("ref: {}\n", self.branch_ref()))?;
        write_new(&admin.join("commondir"), "../..\n")?;
        self.link()?;
        self.set_left_out(&listing.secrets)?;
        index::check_out(git, &self.project, &admin, &worktree, commit, settings)
    }

    fn add_store(&self, git: &Git, source: &Checkout, listing: &Listing, settings: &Settings) -> Result<()> {
        let (dir, base) = (self.store(), &self.state.base);
        let origin = format!("{}/origin.git", self.places().ticket());
        let mut config = config_section(
            "remote.origin",
            &[("url", &origin), ("fetch", "+refs/heads/*:refs/remotes/origin/*")],
        );
        let arguments = [
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "--merged",
            base.as_str(),
            "refs/tags",
        ];
        let mut refs = git.call(&self.project.repo(), "listing tags", &arguments).bytes()?;
        if let Some(branch) = &self.state.base_branch {
            let local = (*branch != self.key().branch() && branch != "orion").then(|| format!("refs/heads/{branch}"));
            for name in local.into_iter().chain([format!("refs/remotes/origin/{branch}")]) {
                refs.extend(format!("{} {name}\n", self.state.upstream).as_bytes());
            }
            for name in [branch, &self.key().branch()] {
                config += &config_section(
                    &format!("branch.{name}"),
                    &[("remote", "origin"), ("merge", &format!("refs/heads/{branch}"))],
                );
            }
        }
        store::create(
            &dir,
            self,
            &format!("ref: {}", self.branch_ref()),
            base,
            settings,
            &listing.secrets,
            &config,
        )?;
        write_new(&dir.join("packed-refs"), refs)?;
        if !self.places().are_mounted() {
            write_new(&dir.join(STORE_GUARD), "closed-to-git-outside-the-sandbox\n")?;
        }
        write_new(&dir.join(self.branch_ref()), format!("{base}\n"))?;

        let excludes = [
            Some(source.common_dir.join("info/exclude")),
            settings.excludes_file.clone(),
        ];
        let excludes: Vec<Vec<u8>> = excludes
            .into_iter()
            .flatten()
            .filter_map(|file| fs::read(file).ok())
            .collect();
        write_new(&dir.join("info/exclude"), excludes.join(&b'\n'))?;

        // Git compares the files' times with the index's own to notice changes made in the same second.
        fs::copy(self.admin().join("index"), dir.join("index"))?;
        let written = fs::metadata(self.admin().join("index"))?.modified()?;
        Ok(fs::OpenOptions::new()
            .write(true)
            .open(dir.join("index"))?
            .file()
            .set_modified(written)?)
    }

    /// Writes the read-only repository that is `origin` inside. It has the base branch alone.
    pub(crate) fn publish_upstream(&self, git: &Git, source: &Checkout) -> Result<()> {
        let (dir, tip) = (self.shown().join("origin.git"), &self.state.upstream);
        let name = format!("refs/heads/{}", self.state.base_branch.as_deref().unwrap_or("base"));
        store::skeleton(
            &dir,
            self,
            &format!("ref: {name}"),
            tip,
            &config_section("core", &[("bare", "true")]),
        )?;
        write_new(&dir.join(name), format!("{tip}\n"))?;
        // The same names work in the worktree on the host. They are a convenience, so a clash with another is no error.
        let repo = self.project.repo();
        for branch in self
            .state
            .base_branch
            .iter()
            .filter(|branch| source.root != repo && branch.split('/').next() != Some("orion"))
        {
            drop(git.set_ref(&repo, &format!("refs/remotes/origin/{branch}"), tip));
            drop(
                git.call(
                    &repo,
                    "naming the base",
                    &[
                        "fetch",
                        "--quiet",
                        "--no-write-fetch-head",
                        ".",
                        &format!("{tip}:refs/heads/{branch}"),
                    ],
                )
                .run(),
            );
        }
        Ok(())
    }
}
