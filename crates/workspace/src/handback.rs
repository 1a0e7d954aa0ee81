//! Brings a run's commits from the private store into the clone, without ever dropping one.
//!
//! Each step can be repeated, and `ticket.json` is written last, so the next command finishes an interrupted one.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
};

use orion_journal::{Handback, Kept};
use orion_policy::text::one_line;

use crate::{Access, Error, Git, Lock, Oid, Result, StepRunner, Ticket};

const MAX_HEADER: u64 = 256 << 10;

/// Oddities that old, honest history has. Everything else that `git fsck` objects to refuses the import.
const STRICT: &str = "--strict=zeroPaddedFilemode=ignore,badTimezone=ignore,missingSpaceBeforeDate=ignore";

impl Ticket {
    /// True if a run has changed a ref since the last hand-back.
    pub fn has_news(&self) -> Result<bool> {
        Ok(self.look()?.stamp != self.state.store_stamp)
    }

    /// Brings the store's commits into the clone. None if no ref has changed, in which case no process is started.
    pub fn hand_back(&mut self, git: &Git, inside: &dyn StepRunner, _held: &Lock) -> Result<Option<Handback>> {
        let stamp = self.look()?.stamp;
        if stamp == self.state.store_stamp {
            return Ok(None);
        }
        let (branch, state) = (self.branch_ref(), &self.state);
        let mut arguments = vec![
            &branch,
            state.base.as_str(),
            state.upstream.as_str(),
            state.synced.as_str(),
        ];
        arguments.extend(state.modules.iter().map(String::as_str));
        let bundle = self.script(
            inside,
            "read the commits",
            Access::Read,
            include_str!("scripts/export.sh"),
            &arguments,
            std::io::empty(),
        )?;
        let (mut store_tip, mut checked_out, mut stray) = (None, None, Vec::new());
        for (commit, name) in self.import(git, bundle)? {
            match name {
                name if name == branch => store_tip = Some(commit),
                name if name.starts_with(CHECKED_OUT) => checked_out = Some(describe(&name[CHECKED_OUT.len()..])),
                name => stray.push(self.keep(git, &commit, format!("commits on {}", describe(&name)))?),
            }
        }
        let mut kept: Vec<Kept> = stray
            .iter()
            .filter(|found| !self.state.stray.contains(found))
            .cloned()
            .collect();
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
        let diverged = self
            .state
            .stray
            .iter()
            .chain(&kept)
            .filter(|found| found.found == DIVERGED)
            .cloned();
        self.state.stray = stray.into_iter().chain(diverged).collect();
        self.state.stray.dedup();
        (self.state.store_stamp, self.state.checked_out) = (stamp, checked_out);
        self.save()?;
        Ok(Some(Handback {
            tip: self.tip(git)?.to_string(),
            commits,
            kept,
        }))
    }

    /// Adds a bundle's objects to the clone, checked, and returns its commits with their names in the store.
    fn import(&self, git: &Git, mut bundle: File) -> Result<Vec<(Oid, String)>> {
        let bad = |said: &str| Error::Store {
            doing: "read the commits",
            key: self.key().clone(),
            said: said.to_owned(),
        };
        let (mut heads, mut offset) = (Vec::new(), 0);
        for line in BufReader::new((&bundle).take(MAX_HEADER)).split(b'\n') {
            let line = line?;
            offset += line.len() as u64 + 1;
            if line.is_empty() {
                break;
            }
            let line = String::from_utf8_lossy(&line);
            let head = line
                .split_once(' ')
                .and_then(|(commit, name)| Some((Oid::parse(commit)?, name.to_owned())));
            heads.push(head.ok_or_else(|| bad("its bundle has a malformed header"))?);
        }
        let mut pack_header = [0; 12];
        bundle
            .read_exact_at(&mut pack_header, offset)
            .map_err(|_| bad("its bundle has no pack"))?;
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
        if self.is_being_merged() || (ours != self.state.synced && !contains(&ours, tip)?) {
            let kept = if contains(tip, &ours)? {
                None
            } else {
                Some(self.keep(git, tip, DIVERGED.to_owned())?)
            };
            self.state.synced = ours;
            return Ok(kept);
        }
        if !contains(&ours, tip)? {
            // An amend or a rebase. What it replaced may have been the operator's.
            git.set_ref(
                &repo,
                &format!("refs/orion/rewritten/{}/{}", self.key(), ours.short()),
                &ours,
            )?;
        }
        let staged = if self.is_on_branch() {
            self.keep_staged(git, &ours)?
        } else {
            None
        };
        let index = self.is_on_branch().then(|| self.draft_index(git, tip)).transpose()?;
        let swap = [
            "update-ref",
            "-m",
            "orion: hand-back",
            &self.branch_ref(),
            tip.as_str(),
            ours.as_str(),
        ];
        git.call(&repo, "moving the branch", &swap).run()?;
        index.map(|index| index.install()).transpose()?;
        self.state.synced = tip.clone();
        Ok(staged)
    }

    /// Saves what the operator has staged on top of `head`, before their index is rebuilt.
    pub(crate) fn keep_staged(&self, git: &Git, head: &Oid) -> Result<Option<Kept>> {
        let repo = self.project.repo();
        let Some(staged) = self.staged_tree(git) else {
            return Ok(None);
        };
        let trees = git
            .call(
                &repo,
                "reading trees",
                &[
                    "rev-parse",
                    &format!("{head}^{{tree}}"),
                    &format!("{}^{{tree}}", self.state.synced),
                ],
            )
            .text()?;
        if trees.lines().any(|tree| tree == staged.as_str()) {
            return Ok(None);
        }
        let call = git.call(
            &repo,
            "saving staged changes",
            &[
                "-c",
                "user.name=Orion",
                "-c",
                "user.email=orion@localhost",
                "commit-tree",
            ],
        );
        let commit = call
            .args([
                "--no-gpg-sign",
                "-m",
                "Staged in the worktree",
                "-p",
                head.as_str(),
                staged.as_str(),
            ])
            .text()?;
        Oid::parse(&commit)
            .map(|commit| self.keep(git, &commit, "the changes that you had staged".to_owned()))
            .transpose()
    }
}

const DIVERGED: &str = "the run's side of the branch, which you also committed on; merge it to have both";
/// Starts the bundle's line that says what HEAD is, when it is not the ticket's branch.
const CHECKED_OUT: &str = "checked-out ";

fn describe(name: &str) -> String {
    let name = one_line(name, 100);
    match (name.strip_prefix("refs/heads/"), name.strip_prefix("refs/tags/")) {
        (Some(branch), _) => format!("branch {branch}"),
        (_, Some(tag)) => format!("tag {tag}"),
        _ if name == "HEAD" => "a detached HEAD".to_owned(),
        _ if name.starts_with("stash@") => "a stash".to_owned(),
        _ => format!("the submodule {}", name.replace("modules/", "")),
    }
}
