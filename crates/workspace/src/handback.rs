//! Keeps the clone's branch and the private store's in step, in both directions, without ever dropping a commit.
//!
//! Each step can be repeated, and `ticket.json` is written last, so the next command finishes an interrupted one.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::Path,
};

use fs_err as fs;
use orion_journal::{Handback, Kept};
use orion_policy::{Filesystem, paths::PathRules, text::one_line};
use sha2::{Digest, Sha256};

use crate::{
    Access, Checkout, Error, Git, Inside, Lock, Oid, Result, Ticket,
    create::Notes,
    files::optional,
    index::{Listing, sparse_patterns},
    source::{self, Settings},
    store,
};

const MAX_HEADER: u64 = 256 << 10;

/// Oddities that old, honest history has. Everything else that `git fsck` objects to refuses the import.
const STRICT: &str = "--strict=zeroPaddedFilemode=ignore,badTimezone=ignore,missingSpaceBeforeDate=ignore";

pub fn secrets_stamp(filesystem: &Filesystem) -> String {
    let rules = serde_json::to_vec(&(&filesystem.secrets, &filesystem.reveal)).unwrap_or_default();
    hex::encode(&Sha256::digest(rules)[..8])
}

pub fn path_rules(filesystem: &Filesystem) -> Result<PathRules> {
    Ok(PathRules::new(filesystem).map_err(io::Error::other)?)
}

impl Ticket {
    /// Makes the store and the files ready for a run, and returns warnings. When nothing has changed, it starts no process.
    pub fn prepare(
        &mut self,
        git: &Git,
        inside: &dyn Inside,
        _held: &Lock,
        source: Option<&Checkout>,
        filesystem: &Filesystem,
    ) -> Result<Vec<String>> {
        let before = self.state.clone();
        let mut notes = Notes::default();
        optional(fs::remove_file(self.dir().join("creating")))?;
        self.check_worktree()?;
        if store::look(&self.store())?.has_locks {
            let script = r#"find "$(sed 's/^gitdir: //' .git)" -name '*.lock' -type f -delete"#;
            self.script(inside, "remove old lock files", Access::Write, script, &[], &[])?;
        }
        if let Some(source) = source {
            self.follow_base(git, source)?;
        }

        let tip = self.tip(git)?;
        let carries = tip != self.state.synced || !self.state.store_is_current;
        if carries {
            // Whatever the store has must be safe in the clone before its branch is moved.
            if store::look(&self.store())?.stamp != self.state.store_stamp {
                return Err(Error::Store {
                    doing: "bring in your commits",
                    key: self.key().clone(),
                    said: "its own have not come back".to_owned(),
                });
            }
            self.script(
                inside,
                "bring in your commits",
                Access::Write,
                include_str!("scripts/carry.sh"),
                &[&self.branch_ref(), tip.as_str()],
                &[],
            )?;
            (self.state.synced, self.state.store_is_current) = (tip.clone(), true);
            self.state.store_stamp = store::look(&self.store())?.stamp;
            let listing = Listing::of(git, &self.project.repo(), &tip, Path::new(""), |_| false)?;
            // The operator may have staged a gitlink, which their git does not mark.
            if !listing.gitlinks.is_empty() {
                self.draft_index(git, &tip)?.install()?;
            }
        }
        if carries || self.state.secrets_stamp != secrets_stamp(filesystem) {
            self.leave_out_secrets(git, inside, &tip, filesystem, &mut notes)?;
        }
        if self.state != before {
            self.save()?;
        }
        Ok(notes.into_warnings())
    }

    /// Checks the branch out again if the operator has deleted the worktree. Returns whether it did.
    pub fn restore_worktree(&mut self, git: &Git, _held: &Lock, filesystem: &Filesystem) -> Result<bool> {
        if optional(self.worktree().symlink_metadata())?.is_some() {
            return Ok(false);
        }
        let (repo, tip) = (self.project.repo(), self.tip(git)?);
        let listing = Listing::with_rules(git, &repo, &tip, Path::new(""), &path_rules(filesystem)?)?;
        optional(fs::remove_file(self.admin().join("index")))?;
        // The commit's attributes are a run's, so no filter of the operator's may be applied to it.
        let settings = Settings { has_lfs: false, ..Settings::read(git, &repo)? };
        self.add_worktree(&git.without_operator_settings(), &tip, &listing, &settings)?;
        self.draft_index(git, &tip)?.install().map(|()| true)
    }

    fn follow_base(&mut self, git: &Git, source: &Checkout) -> Result<()> {
        let Some(branch) = self.state.base_branch.clone() else { return Ok(()) };
        let stamp = source::branch_stamp(source, &branch);
        if stamp == self.state.upstream_stamp {
            return Ok(());
        }
        if let Some(tip) =
            git.commit(&source.root, &format!("refs/heads/{branch}"))?.filter(|tip| *tip != self.state.upstream)
        {
            let settings = Settings::read(git, &source.root)?;
            source::fetch(
                git,
                &self.project,
                &source.root,
                &settings,
                &tip,
                &format!("refs/orion/upstream/{}", self.key()),
                true,
            )?;
            if settings.has_lfs && crate::lfs::is_used(git, &self.project, &tip)? {
                crate::lfs::copy_objects(git, &self.project, source, &tip)?;
            }
            self.state.upstream = tip;
            self.publish_upstream()?;
        }
        self.state.upstream_stamp = stamp;
        Ok(())
    }

    fn leave_out_secrets(
        &mut self,
        git: &Git,
        inside: &dyn Inside,
        tip: &Oid,
        filesystem: &Filesystem,
        notes: &mut Notes,
    ) -> Result<()> {
        let secrets =
            Listing::with_rules(git, &self.project.repo(), tip, Path::new(""), &path_rules(filesystem)?)?.secrets;
        let before = self.left_out()?;
        if secrets != before {
            self.script(
                inside,
                "apply filesystem.hide and reveal",
                Access::Write,
                include_str!("scripts/leave-out.sh"),
                &[],
                &sparse_patterns(&secrets),
            )?;
            self.set_left_out(&secrets)?;
            self.draft_index(git, tip)?.install()?;
            for path in secrets.into_iter().filter(|path| !before.contains(path)) {
                match self.worktree().join(&path).symlink_metadata() {
                    Ok(_) => notes.warn(format!(
                        "{} is a secret but has changes, so it stays in the worktree. Delete it there",
                        path.display()
                    )),
                    Err(_) => notes.left_out.push(path),
                }
            }
        }
        self.state.secrets_stamp = secrets_stamp(filesystem);
        Ok(())
    }

    /// True if a run has changed a ref since the last hand-back.
    pub fn has_news(&self) -> Result<bool> {
        Ok(store::look(&self.store())?.stamp != self.state.store_stamp)
    }

    /// Brings the store's commits into the clone. None if no ref has changed, in which case no process is started.
    pub fn hand_back(&mut self, git: &Git, inside: &dyn Inside, _held: &Lock) -> Result<Option<Handback>> {
        let stamp = store::look(&self.store())?.stamp;
        if stamp == self.state.store_stamp {
            return Ok(None);
        }
        let (branch, state) = (self.branch_ref(), &self.state);
        let arguments = [&branch, state.base.as_str(), state.upstream.as_str(), state.synced.as_str()];
        let bundle =
            self.script(inside, "read the commits", Access::Read, include_str!("scripts/export.sh"), &arguments, &[])?;
        let (mut store_tip, mut stray) = (None, Vec::new());
        for (commit, name) in self.import(git, bundle)? {
            match name {
                name if name == branch => store_tip = Some(commit),
                name => stray.push(self.keep(git, &commit, describe(&name))?),
            }
        }
        let mut kept: Vec<Kept> = stray.iter().filter(|found| !self.state.stray.contains(found)).cloned().collect();
        let before = self.state.synced.clone();
        let commits = match &store_tip {
            Some(tip) if *tip != before && self.state.store_is_current => {
                kept.extend(self.advance(git, tip)?);
                git.count(&self.project.repo(), tip, &[&before, &self.state.upstream])?
            }
            Some(tip) if *tip != before => {
                kept.push(self.keep(git, tip, DIVERGED.to_owned())?);
                0
            }
            _ => 0,
        };
        self.state.store_is_current = store_tip.as_ref() == Some(&self.state.synced);
        let diverged = self.state.stray.iter().chain(&kept).filter(|found| found.found == DIVERGED).cloned();
        self.state.stray = stray.into_iter().chain(diverged).collect();
        self.state.stray.dedup();
        self.state.store_stamp = stamp;
        self.save()?;
        Ok(Some(Handback { tip: self.tip(git)?.to_string(), commits, kept }))
    }

    /// Adds a bundle's objects to the clone, checked, and returns its commits with their names in the store.
    fn import(&self, git: &Git, mut bundle: File) -> Result<Vec<(Oid, String)>> {
        let bad =
            |said: &str| Error::Store { doing: "read the commits", key: self.key().clone(), said: said.to_owned() };
        let (mut heads, mut offset) = (Vec::new(), 0);
        for line in BufReader::new((&bundle).take(MAX_HEADER)).split(b'\n') {
            let line = line?;
            offset += line.len() as u64 + 1;
            if line.is_empty() {
                break;
            }
            let line = String::from_utf8_lossy(&line);
            let head = line.split_once(' ').and_then(|(commit, name)| Some((Oid::parse(commit)?, name.to_owned())));
            heads.push(head.ok_or_else(|| bad("its bundle has a malformed header"))?);
        }
        let mut pack_header = [0; 12];
        bundle.read_exact_at(&mut pack_header, offset).map_err(|_| bad("its bundle has no pack"))?;
        let repo = self.project.repo();
        if pack_header[8..] != [0; 4] {
            bundle.seek(SeekFrom::Start(offset))?;
            let checked = git
                .call(&repo, "checking the commits", &["index-pack", "--stdin", STRICT])
                .env("GIT_NO_LAZY_FETCH", "1")
                .stdin(bundle)
                .run();
            checked.map_err(|error| bad(&error.to_string()))?;
        }
        for (commit, _) in &heads {
            if git.commit(&repo, commit.as_str())?.as_ref() != Some(commit) {
                return Err(bad("its bundle lacks a commit that it names"));
            }
        }
        Ok(heads)
    }

    fn keep(&self, git: &Git, commit: &Oid, found: String) -> Result<Kept> {
        let reference = format!("refs/orion/kept/{}/{}", self.key(), commit.short());
        git.set_ref(&self.project.repo(), &reference, commit)?;
        Ok(Kept { found, reference })
    }

    /// Moves the clone's branch to the store's tip, unless the operator has committed on it meanwhile.
    fn advance(&mut self, git: &Git, tip: &Oid) -> Result<Option<Kept>> {
        let (repo, ours) = (self.project.repo(), self.tip(git)?);
        let contains = |older, newer| git.is_ancestor(&repo, older, newer);
        if ours != self.state.synced && !contains(&ours, tip)? {
            let kept = if contains(tip, &ours)? { None } else { Some(self.keep(git, tip, DIVERGED.to_owned())?) };
            self.state.synced = ours;
            return Ok(kept);
        }
        if !contains(&ours, tip)? {
            // An amend or a rebase. What it replaced may have been the operator's.
            git.set_ref(&repo, &format!("refs/orion/rewritten/{}/{}", self.key(), ours.short()), &ours)?;
        }
        let index = self.is_on_branch().then(|| self.draft_index(git, tip)).transpose()?;
        let swap = ["update-ref", "-m", "orion: hand-back", &self.branch_ref(), tip.as_str(), ours.as_str()];
        git.call(&repo, "moving the branch", &swap).run()?;
        index.map(|index| index.install()).transpose()?;
        self.state.synced = tip.clone();
        Ok(None)
    }
}

const DIVERGED: &str = "the run's side of the branch, which you also committed on";

fn describe(name: &str) -> String {
    let name = one_line(name, 100);
    match (name.strip_prefix("refs/heads/"), name.strip_prefix("refs/tags/")) {
        (Some(branch), _) => format!("branch {branch}"),
        (_, Some(tag)) => format!("tag {tag}"),
        _ if name == "HEAD" => "a detached HEAD".to_owned(),
        _ => "a stash".to_owned(),
    }
}
