//! The only ways in which Orion writes outside its workspace: one branch in the user's repository, or on their origin.

use std::io::Seek;

use fs_err as fs;
use sha2::{Digest, Sha256};

use crate::{Access, Checkout, Error, Git, Oid, Project, Result, StepRunner, Ticket, lfs};

impl Project {
    /// Sets `branch` in the user's repository to `tip`. It replaces a tip that an earlier call put there, and no other.
    pub fn deliver(&self, git: &Git, to: &Checkout, branch: &str, tip: &Oid) -> Result<()> {
        let (repo, name, record) = (
            self.repo(),
            format!("refs/heads/{branch}"),
            format!("refs/orion/taken/{branch}"),
        );
        let theirs = git.commit(&to.root, &name)?;
        if theirs.as_ref() == Some(tip) {
            return Ok(());
        }
        let refuse = |problem| {
            Err(Error::CannotDeliver {
                branch: branch.to_owned(),
                problem,
            })
        };
        if let Some(theirs) = &theirs {
            let worktrees = git
                .call(&to.root, "listing your worktrees", &["worktree", "list", "--porcelain"])
                .text()?;
            if worktrees
                .lines()
                .any(|line| line.strip_prefix("branch ") == Some(&name))
            {
                return refuse("it is checked out, and Orion changes no file of yours. Switch to another branch first");
            }
            let is_known = git.commit(&repo, theirs.as_str())?.is_some();
            if !(git.commit(&repo, &record)?.as_ref() == Some(theirs)
                || (is_known && git.is_ancestor(&repo, theirs, tip)?))
            {
                return refuse(
                    "it has commits of yours that the workspace lacks. Rename it with git branch -m, then take again",
                );
            }
        }
        let options = "-c protocol.version=2 -c protocol.file.allow=always -c gc.auto=0 -c maintenance.auto=false -c fetch.writeCommitGraph=false \
            fetch --quiet --no-tags --no-prune --no-write-fetch-head --no-recurse-submodules --";
        git.call(&to.root, "fetching into your repository", &[])
            .args(options.split_whitespace())
            .arg(&repo)
            .arg(tip.as_str())
            .run()?;
        let old = theirs.as_ref().map_or("", Oid::as_str);
        git.call(
            &to.root,
            "writing the branch",
            &["update-ref", "-m", "orion take", &name, tip.as_str(), old],
        )
        .run()?;
        git.set_ref(&repo, &record, tip)
    }

    /// Copies the LFS objects of `tip` that the user's repository lacks from whichever store has them. Returns how many none has.
    pub fn deliver_lfs(
        &self,
        git: &Git,
        inside: &dyn StepRunner,
        to: &Checkout,
        tip: &Oid,
        stores: &[Ticket],
    ) -> Result<u64> {
        if !lfs::is_used(git, self, tip)? || !crate::source::Settings::read(git, &to.root)?.has_lfs {
            return Ok(0);
        }
        let mut missing = 0;
        for id in lfs::objects_of(git, self, tip)?
            .iter()
            .filter(|id| !lfs::object_path(&to.common_dir, id).exists())
        {
            let read = |ticket: &Ticket| {
                let path = lfs::object_path(&ticket.admin(), id);
                let mut content = ticket
                    .script(
                        inside,
                        "read an LFS object",
                        Access::Read,
                        r#"cat "$1""#,
                        &[&path.to_string_lossy()],
                        std::io::empty(),
                    )
                    .ok()?;
                let mut hasher = Hasher(Sha256::new());
                std::io::copy(&mut content, &mut hasher)
                    .and_then(|_| content.rewind())
                    .ok()?;
                (hex::encode(hasher.0.finalize()) == id.as_str()).then_some(content)
            };
            let (Some(mut content), path) = (stores.iter().find_map(read), lfs::object_path(&to.common_dir, id)) else {
                missing += 1;
                continue;
            };
            let dir = path.parent().unwrap_or(&path);
            fs::create_dir_all(dir)?;
            let mut draft = tempfile::NamedTempFile::new_in(dir)?;
            std::io::copy(&mut content, &mut draft)?;
            draft.persist(&path).map_err(|failure| failure.error)?;
        }
        Ok(missing)
    }

    /// Pushes `tip` as `branch`, with the settings and login of the user's repository, and changes nothing in that.
    pub fn push(&self, git: &Git, from: &Checkout, url: &str, branch: &str, tip: &Oid) -> Result<()> {
        let call = git.call(
            &from.root,
            "pushing",
            &[
                "push",
                "--quiet",
                "--no-verify",
                "--no-follow-tags",
                "--recurse-submodules=no",
                "--",
                url,
            ],
        );
        call.arg(format!("{tip}:refs/heads/{branch}"))
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", self.git_dir().join("objects"))
            .run()
    }
}

struct Hasher(Sha256);

impl std::io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Checkout {
    /// The URL of `origin`. It may hold a login.
    pub fn origin(&self, git: &Git) -> Result<String> {
        git.call(&self.root, "reading origin", &["remote", "get-url", "origin"])
            .text()
            .map_err(|_| Error::NoOrigin(self.root.clone()))
    }

    /// The user name and password that the operator's credential helpers have for `url`.
    pub fn login(&self, git: &Git, url: &str) -> Option<(String, String)> {
        let call = git
            .call(&self.root, "asking for your login", &["credential", "fill"])
            .env("GIT_TERMINAL_PROMPT", "0");
        let answer = call.input(format!("url={url}\n\n")).text().ok()?;
        let field = |name| {
            answer
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .map(str::to_owned)
        };
        field("username=").zip(field("password="))
    }
}
