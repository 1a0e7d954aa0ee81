//! Makes a ticket: its branch, worktree, private store and HOME. No run has touched any of them yet, so this is the
//! one place where the host's git works on the files.

use std::path::Path;

use fs_err as fs;
use jiff::Timestamp;
use orion_policy::{Filesystem, TicketKey, paths::PathRules, text::count};

use crate::{
    checkout::Checkout,
    error::{Error, Result},
    files::{copy_index, write_new},
    git::{command::Git, config, records::records, settings::Settings},
    lfs,
    listing::Listing,
    lock::Lock,
    notes::Notes,
    project::layout::Project,
    secrets::{path_rules, secrets_stamp},
    source::{Purpose, Source, branch_stamp},
    submodules::SubmoduleFiller,
    ticket::{Ticket, TicketState, base_ref},
};

/// The two letters and the space before a path in `git status --porcelain`.
const STATUS_PREFIX: usize = 3;

impl Ticket {
    /// Starts a ticket at `checkout`'s HEAD. Returns it with warnings.
    pub fn create(
        project: &Project,
        git: &Git,
        _held: &Lock,
        key: &TicketKey,
        checkout: &Checkout,
        filesystem: &Filesystem,
    ) -> Result<(Self, Vec<String>)> {
        project.repair_clone()?;
        let mut ticket = Self {
            project: project.clone(),
            state: starting_state(git, key, checkout, filesystem)?,
        };
        let rules = path_rules(filesystem)?;
        let mut notes = Notes::default();
        ticket.clear_the_way(git, &mut notes)?;

        // Both walk every file, so they run side by side.
        let left_behind = std::thread::scope(|scope| -> Result<u64> {
            let counting = scope.spawn(|| count_uncommitted_changes(git, checkout));
            ticket.build(git, checkout, &rules, &mut notes)?;
            Ok(counting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        if left_behind > 0 {
            let changes = count(left_behind, "uncommitted change");
            notes.warn(format!(
                "{key} starts from your last commit, without the {changes} in your checkout"
            ));
        }

        ticket.state.store_stamp = ticket.scan_store().stamp;
        ticket.save()?;
        ticket.unmark_as_half_made()?;
        Ok((ticket, notes.into_warnings()))
    }

    /// Removes what an interrupted creation or a prune left, and nothing else.
    fn clear_the_way(&self, git: &Git, notes: &mut Notes) -> Result<()> {
        self.clear_remains(git)?;
        for dir in [self.worktree(), self.admin(), self.store(), self.home()] {
            if dir.exists() {
                return Err(Error::InTheWay(dir));
            }
        }

        // A branch can outlast every file of its ticket. It is cleared like remains, once its commits are safe.
        if let Some(tip) = self.project.refs().last_known(&self.branch_ref())? {
            let kept = self.keep(git, &tip, "the branch of an earlier ticket with this key".to_owned())?;
            notes.warn(format!("kept {kept}"));
            self.mark_as_half_made()?;
            self.clear_remains(git)?;
        }
        Ok(self.mark_as_half_made()?)
    }

    fn build(&mut self, git: &Git, checkout: &Checkout, rules: &PathRules, notes: &mut Notes) -> Result<()> {
        let project = self.project.clone();
        let base = self.state.base.clone();
        let source = Source::open(git, &project, checkout)?;
        source.fetch(&base, &base_ref(self.key()), Purpose::Base)?;
        // The empty old value makes git refuse if the branch exists.
        git.call(&project.repo(), "making the branch", &["update-ref"])
            .args([&self.branch_ref(), base.as_str(), ""])
            .run()?;

        let listing = Listing::with_rules(git, &project.repo(), &base, rules)?;
        notes.left_out.clone_from(&listing.secrets);
        if listing.has_attributes
            && let Some(warning) = lfs::copy_objects(git, &project, checkout, &base)?
        {
            notes.warn(warning);
        }

        self.add_worktree(git, &base, &listing.secrets, &source.settings)?;
        self.add_store(git, &base, &listing.secrets, &source.settings)?;
        self.copy_excludes(checkout, &source.settings)?;
        copy_index(&self.host_index(), &self.store().join("index"))?;
        self.mark_gitlinks(git, &self.host_index(), &listing.gitlinks)?;
        self.state.modules = SubmoduleFiller::new(git, self, checkout, rules, notes).fill(&listing.gitlinks)?;

        self.publish_upstream()?;
        if let Some(branch) = &self.state.base_branch {
            source.mirror_branch(branch, &base);
        }
        self.copy_included(git, checkout, rules, notes)?;
        self.add_home(&source.settings)
    }

    /// Makes git inside ignore what the operator's git ignores.
    fn copy_excludes(&self, checkout: &Checkout, settings: &Settings) -> Result<()> {
        let mut files = vec![checkout.common_dir.join("info/exclude")];
        files.extend(settings.excludes_file.clone());
        // Git, too, does without an exclude file that it cannot read.
        let contents: Vec<Vec<u8>> = files.iter().filter_map(|file| fs::read(file).ok()).collect();
        Ok(write_new(&self.store().join("info/exclude"), contents.join(&b'\n'))?)
    }

    fn add_home(&self, settings: &Settings) -> Result<()> {
        // Repositories that a project's tests make need an author too.
        let mut git_config = settings.identity_section();
        if let Some(name) = &settings.default_branch {
            git_config += &config::section("init", &[("defaultBranch", name)]);
        }
        write_new(&self.home().join(".gitconfig"), git_config)?;

        // Left to itself, pnpm would put its store in the worktree, as the only place that it can link from.
        let pnpm_config = format!("store-dir={}/pnpm\n", self.places().cache());
        write_new(&self.home().join(".config/pnpm/rc"), pnpm_config)?;
        Ok(fs::create_dir_all(self.private_cache())?)
    }
}

fn starting_state(git: &Git, key: &TicketKey, checkout: &Checkout, filesystem: &Filesystem) -> Result<TicketState> {
    let root = &checkout.root;
    let Some(head) = git.commit(root, "HEAD")? else {
        return Err(Error::NoCommits(root.clone()));
    };

    let mut state = TicketState::at_base(key.clone(), head, Timestamp::now());
    state.base_branch = branch_named_by(git, root, "HEAD", "refs/heads/")?;
    state.default_branch = branch_named_by(git, root, "refs/remotes/origin/HEAD", "refs/remotes/origin/")?;
    if let Some(branch) = &state.base_branch {
        state.upstream_stamp = branch_stamp(checkout, branch);
    }
    state.secrets_stamp = secrets_stamp(filesystem);
    Ok(state)
}

/// The ref below `prefix` that the symbolic ref `name` leads to.
fn branch_named_by(git: &Git, root: &Path, name: &str, prefix: &str) -> Result<Option<String>> {
    let target = git
        .call(root, "reading your branch", &["symbolic-ref", "--quiet", name])
        .answer()?;
    Ok(target.and_then(|target| Some(target.strip_prefix(prefix)?.to_owned())))
}

/// It is only for a warning, so a checkout in which `git status` fails has none.
fn count_uncommitted_changes(git: &Git, checkout: &Checkout) -> u64 {
    let status = git
        .call(&checkout.root, "looking for changes", &["status", "--porcelain"])
        .args(["-z", "--no-renames"])
        .bytes()
        .unwrap_or_default();
    // The settings are read from the checkout, so they apply whether they are committed or not.
    let is_settings_file = |record: &[u8]| record.get(STATUS_PREFIX..) == Some(b"orion.json");
    records(&status).filter(|record| !is_settings_file(record)).count() as u64
}
