//! Makes a ticket ready for a run: the operator's commits, the moved base, and the rules for secrets.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use fs_err as fs;
use orion_policy::{Filesystem, paths::PathRules};
use sha2::{Digest, Sha256};

use crate::{
    Access, Checkout, Error, Git, Lock, Oid, Result, StepRunner, Ticket,
    create::Notes,
    files::optional,
    index::{Listing, sparse_patterns},
    source::{self, Settings},
};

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
        inside: &dyn StepRunner,
        _held: &Lock,
        source: Option<&Checkout>,
        filesystem: &Filesystem,
    ) -> Result<Vec<String>> {
        let before = self.state.clone();
        let mut notes = Notes::default();
        optional(fs::remove_file(self.dir().join("creating")))?;
        self.check_worktree()?;
        if self.look()?.has_locks {
            let script = r#"find "${GIT_DIR:-$(sed 's/^gitdir: //' .git)}" -name '*.lock' -type f -delete"#;
            self.script(
                inside,
                "remove old lock files",
                Access::Write,
                script,
                &[],
                std::io::empty(),
            )?;
        }
        if let Some(source) = source {
            self.follow_base(git, source)?;
        }

        let tip = self.tip(git)?;
        let carries = tip != self.state.synced || !self.state.store_is_current;
        if carries {
            // Whatever the store has must be safe in the clone before its branch is moved.
            if self.look()?.stamp != self.state.store_stamp {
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
                std::io::empty(),
            )?;
            (self.state.synced, self.state.store_is_current) = (tip.clone(), true);
            self.state.store_stamp = self.look()?.stamp;
            let listing = Listing::of(git, &self.project.repo(), &tip, Path::new(""), |_| false)?;
            // The operator may have staged a gitlink, which their git does not mark.
            if !listing.gitlinks.is_empty() {
                self.keep_staged(git, &tip)?
                    .into_iter()
                    .for_each(|kept| notes.warn(format!("kept {kept}")));
                self.draft_index(git, &tip)?.install()?;
            }
        }
        // A file that a run committed itself is no secret to it, so the tip counts only when the operator has had a hand in it.
        let rules_apply_anew = carries || self.state.secrets_stamp != secrets_stamp(filesystem);
        if rules_apply_anew || self.state.upstream != before.upstream {
            self.leave_out_secrets(git, inside, &tip, rules_apply_anew, filesystem, &mut notes)?;
        }
        self.elsewhere().into_iter().for_each(|note| notes.warn(note));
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
        let settings = Settings {
            has_lfs: false,
            ..Settings::read(git, &repo)?
        };
        self.add_worktree(&git.without_operator_settings(), &tip, &listing, &settings)?;
        self.draft_index(git, &tip)?.install().map(|()| true)
    }

    fn follow_base(&mut self, git: &Git, source: &Checkout) -> Result<()> {
        let Some(branch) = self.state.base_branch.clone() else {
            return Ok(());
        };
        let stamp = source::branch_stamp(source, &branch);
        if stamp == self.state.upstream_stamp {
            return Ok(());
        }
        if let Some(tip) = git
            .commit(&source.root, &format!("refs/heads/{branch}"))?
            .filter(|tip| *tip != self.state.upstream)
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
            if !self.state.modules.is_empty() {
                self.offer_modules(git, &source.root, &tip)?;
            }
            self.state.upstream = tip;
            self.publish_upstream(git, source)?;
        }
        self.state.upstream_stamp = stamp;
        Ok(())
    }

    fn leave_out_secrets(
        &mut self,
        git: &Git,
        inside: &dyn StepRunner,
        tip: &Oid,
        with_tip: bool,
        filesystem: &Filesystem,
        notes: &mut Notes,
    ) -> Result<()> {
        let (rules, before) = (
            path_rules(filesystem)?,
            self.left_out()?.into_iter().collect::<BTreeSet<_>>(),
        );
        let mut secrets: BTreeSet<PathBuf> = before
            .iter()
            .filter(|path| rules.secret(path).is_some())
            .cloned()
            .collect();
        for commit in [&self.state.upstream].into_iter().chain(with_tip.then_some(tip)) {
            secrets.extend(Listing::with_rules(git, &self.project.repo(), commit, Path::new(""), &rules)?.secrets);
        }
        if secrets != before {
            let secrets: Vec<PathBuf> = secrets.into_iter().collect();
            self.script(
                inside,
                "apply filesystem.hide and reveal",
                Access::Write,
                include_str!("scripts/leave-out.sh"),
                &[],
                &sparse_patterns(&secrets)[..],
            )?;
            self.set_left_out(&secrets)?;
            self.keep_staged(git, tip)?
                .into_iter()
                .for_each(|kept| notes.warn(format!("kept {kept}")));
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
}
