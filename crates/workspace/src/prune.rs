//! Decides whether a ticket holds work that exists nowhere else, and removes one. Any error means keep.

use std::{
    collections::HashSet,
    ffi::OsStr,
    io::{self, Read, Seek},
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use fs_err as fs;
use orion_policy::text::one_line;

use crate::{
    Access, Checkout, Git, Lock, Oid, Project, Result, StepRunner, Ticket, files::optional, git::records, source,
};

/// Ignored directories with these names can be made again, so they are not work.
pub const BUILD_DIRECTORIES: [&str; 14] = [
    "target",
    "node_modules",
    ".venv",
    "venv",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".gradle",
    ".next",
    ".turbo",
    "build",
    "dist",
];
const MAX_LISTING: u64 = 16 << 20;

pub fn build_excludes() -> [String; BUILD_DIRECTORIES.len()] {
    BUILD_DIRECTORIES.map(|name| format!("--exclude={name}/"))
}

impl Project {
    /// Brings the tip of one of the user's branches into the clone, if it exists.
    pub fn fetch_branch(&self, git: &Git, source: &Checkout, name: &str) -> Result<Option<Oid>> {
        let Some(tip) = git.commit(&source.root, name)? else {
            return Ok(None);
        };
        if git.commit(&self.repo(), tip.as_str())?.is_none() {
            source::fetch(
                git,
                self,
                &source.root,
                &source::Settings::read(git, &source.root)?,
                &tip,
                &format!("refs/orion/seen/{tip}"),
                false,
            )?;
        }
        Ok(Some(tip))
    }

    /// Whether `target` has the changes of `tip`: by a merge, a squash or a rebase.
    pub fn has_merged(&self, git: &Git, target: &Oid, tip: &Oid) -> Result<bool> {
        let repo = self.repo();
        if git.is_ancestor(&repo, tip, target)? {
            return Ok(true);
        }
        let ask = |arguments: &[&str]| {
            git.without_operator_settings()
                .call(&repo, "looking for a merge", arguments)
                .answer()
        };
        let Some(fork) = ask(&["merge-base", target.as_str(), tip.as_str()])? else {
            return Ok(false);
        };
        let tree = |commit: &dyn std::fmt::Display| ask(&["rev-parse", &format!("{commit}^{{tree}}")]);
        // Commits that cancel out would look merged everywhere.
        if tree(tip)? == tree(&fork)? {
            return Ok(false);
        }
        if ask(&["merge-tree", "--write-tree", target.as_str(), tip.as_str()])
            .is_ok_and(|merged| merged.is_some() && tree(target).is_ok_and(|it| it == merged))
        {
            return Ok(true);
        }
        // The target may have changed the same lines since, so look for the same patches in its history.
        let patches = |arguments: &[&str]| self.patch_ids(git, arguments);
        let theirs = patches(&["log", "--no-merges", "--max-count=2000", &format!("{fork}..{target}")])?;
        let all_there = |ours: HashSet<String>| !ours.is_empty() && ours.is_subset(&theirs);
        let has_merges =
            ask(&["rev-list", "--merges", &format!("{fork}..{tip}")])?.is_some_and(|merges| !merges.is_empty());
        Ok(all_there(patches(&["diff", &fork, tip.as_str()])?)
            || (!has_merges && all_there(patches(&["log", &format!("{fork}..{tip}")])?)))
    }

    /// Unlike `git cherry`, these tell patches apart that differ only in white space.
    fn patch_ids(&self, git: &Git, listing: &[&str]) -> Result<HashSet<String>> {
        let (git, repo, mut patches) = (
            git.without_operator_settings(),
            self.repo(),
            tempfile::tempfile_in(self.state())?,
        );
        let plain = [
            "--patch",
            "--full-index",
            "--no-renames",
            "--no-ext-diff",
            "--no-textconv",
            "--ignore-submodules=none",
        ];
        git.call(&repo, "looking for a merge", listing)
            .args(plain)
            .stdout(patches.try_clone()?)
            .run()?;
        patches.rewind()?;
        let ids = git
            .call(
                &repo,
                "comparing patches (git 2.39 or later can)",
                &["patch-id", "--verbatim"],
            )
            .stdin(patches)
            .text()?;
        Ok(ids
            .lines()
            .filter_map(|line| line.split(' ').next())
            .map(str::to_owned)
            .collect())
    }
}

impl Ticket {
    /// What would be lost with this ticket, if anything. `targets` are the places where merged work ends up.
    pub fn unsaved_work(
        &self,
        git: &Git,
        inside: &dyn StepRunner,
        _held: &Lock,
        targets: &[Oid],
    ) -> Result<Option<String>> {
        self.check_worktree()?;
        let (repo, tip) = (self.project.repo(), self.tip(git)?);
        let is_merged = |commit: &Oid| {
            targets.iter().try_fold(false, |found, target| {
                Ok::<_, crate::Error>(found || self.project.has_merged(git, target, commit)?)
            })
        };
        if self.has_news()? {
            return Ok(Some("its commits have not come back from its private store".to_owned()));
        }
        if tip != self.state.base && !is_merged(&tip)? {
            return Ok(Some("its commits are not merged".to_owned()));
        }
        for stray in &self.state.stray {
            if !git
                .commit(&repo, &stray.reference)?
                .map_or(Ok(false), |commit| is_merged(&commit))?
            {
                return Ok(Some(format!("it has {}", stray.found)));
            }
        }
        // The worktree's reflog is all that holds a commit which the operator made on a detached HEAD.
        let reflog = optional(fs::read(self.admin().join("logs/HEAD")))?.unwrap_or_default();
        for left in String::from_utf8_lossy(&reflog)
            .split("\tcheckout: moving from ")
            .skip(1)
            .filter_map(|rest| Oid::parse(rest.split(' ').next()?))
        {
            if git
                .call(
                    &repo,
                    "looking for stray commits",
                    &["for-each-ref", "--count=1", "--contains", left.as_str()],
                )
                .text()?
                .is_empty()
            {
                return Ok(Some(format!(
                    "you left the commit {} on a detached HEAD in it",
                    left.short()
                )));
            }
        }
        if self.staged_tree(git).map(|tree| tree.to_string())
            != git
                .call(&repo, "reading a tree", &["rev-parse", &format!("{tip}^{{tree}}")])
                .answer()?
        {
            return Ok(Some("you have staged changes in it".to_owned()));
        }
        let excludes = build_excludes();
        let arguments: Vec<&str> = [tip.as_str()]
            .into_iter()
            .chain(excludes.iter().map(String::as_str))
            .collect();
        let mut listing = Vec::new();
        self.script(
            inside,
            "look for work",
            Access::Read,
            include_str!("scripts/loose-work.sh"),
            &arguments,
            std::io::empty(),
        )?
        .take(MAX_LISTING)
        .read_to_end(&mut listing)?;
        let copied = self.unchanged_copies()?;
        let loose = records(&listing)
            .map(|path| Path::new(OsStr::from_bytes(path)))
            .find(|path| !copied.contains(*path));
        Ok(loose.map(|path| {
            format!(
                "it has files that are in no commit, such as {}",
                one_line(&path.to_string_lossy(), 80)
            )
        }))
    }

    /// Packs the worktree and the private store into `.orion/recovery`.
    pub fn archive(&self, inside: &dyn StepRunner) -> Result<PathBuf> {
        let arguments = [
            &BUILD_DIRECTORIES.join("|").replace('.', "\\."),
            &*self.git_dir_inside().to_string_lossy(),
        ]
        .map(str::to_owned);
        let mut packed = self.script(
            inside,
            "archive the files",
            Access::Read,
            include_str!("scripts/archive.sh"),
            &[&arguments[0], &arguments[1]],
            std::io::empty(),
        )?;
        let dir = self.project.dir().join(".orion/recovery");
        fs::create_dir_all(&dir)?;
        let path = dir.join(format!(
            "{}-{}.tar.gz",
            self.key(),
            jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f")
        ));
        let mut file = fs::File::create_new(&path)?;
        io::copy(&mut packed, &mut file).and_then(|_| file.sync_all())?;
        Ok(path)
    }

    /// Removes the ticket, and returns the ref that keeps its last commit. Its record stays.
    pub fn remove(self, git: &Git, _held: &Lock) -> Result<String> {
        let (repo, tip) = (self.project.repo(), self.tip(git)?);
        let recovery = format!("refs/orion/pruned/{}/{}", self.key(), tip.short());
        git.set_ref(&repo, &recovery, &tip)?;
        // From here on it is a half-made ticket, whose remains the next one of this name clears.
        fs::write(self.dir().join("creating"), self.key().as_str())?;
        fs::remove_file(self.dir().join("ticket.json"))?;
        self.clear_remains(git).map(|()| recovery)
    }
}

/// Removes a tree that a run may have made read-only, following no link.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return optional(fs::remove_file(path)).map(drop);
    }
    fs::remove_dir_all(path).or_else(|_| {
        let mut waiting = vec![path.to_owned()];
        while let Some(dir) = waiting.pop() {
            fs::set_permissions(&dir, std::fs::Permissions::from_mode(0o700))?;
            waiting.extend(
                fs::read_dir(&dir)?
                    .flatten()
                    .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                    .map(|entry| entry.path()),
            );
        }
        fs::remove_dir_all(path)
    })
}
