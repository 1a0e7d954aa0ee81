//! Repairs the clone. All tickets share it, so damage here would stop every one of them.

use std::io;

use crate::{
    error::Result,
    files::{names_in, read_or_empty, remove_file_if_present, replace_file, walk, write_durably},
    git::{
        command::Git,
        config,
        oid::{Oid, SHA1_DIGITS, SHORT_DIGITS, is_hex},
        records::whole_items,
        ref_files::LooseRef,
    },
    project::{
        clone_settings::{UNUSED_HEAD, guard_settings, has_guard_settings},
        layout::Project,
        task::Origin,
    },
    repair::stale_locks::remove_if_stale,
    worktree::COMMON_DIR,
};

/// The locks outside `refs` that a fetch or the deletion of a ref takes.
const SHARED_LOCKS: [&str; 2] = ["packed-refs.lock", "shallow.lock"];

impl Project {
    /// Repairs what every git command in the clone needs.
    pub(crate) fn repair_clone(&self) -> Result<()> {
        self.create_directories()?;
        let is_intact = self.has_head()? && self.has_settings()? && !self.refs().has_torn_packed_refs()?;
        if is_intact {
            return Ok(());
        }

        let _lock = self.lock_state()?;
        let origin = self.task()?.origin;
        if !self.has_head()? {
            replace_file(&self.git_dir().join("HEAD"), self.head_for(&origin)?)?;
        }
        if !self.has_settings()? {
            self.restore_settings(&origin)?;
        }
        Ok(self.refs().drop_torn_packed_ref()?)
    }

    /// Repairs what a fetch needs: git looks at every ref and every worktree for one, whichever ticket they belong to.
    pub fn repair_refs(&self, git: &Git) -> Result<()> {
        self.repair_clone()?;
        for name in names_in(&self.admin_dirs())? {
            let path = self.admin_dirs().join(name).join("commondir");
            if path.is_file() && is_cut_short(&read_or_empty(&path)?, COMMON_DIR) {
                replace_file(&path, COMMON_DIR)?;
            }
        }

        for name in SHARED_LOCKS {
            remove_if_stale(&self.git_dir().join(name), self.dir())?;
        }
        for name in self.refs().file_names()? {
            if name.ends_with(".lock") {
                remove_if_stale(&self.git_dir().join(name), self.dir())?;
            } else if self.refs().loose(&name)? == LooseRef::Broken {
                self.restore_broken_ref(git, &name)?;
            }
        }
        Ok(())
    }

    /// Sets one of Orion's own refs in the clone, even if it is broken or has a stale lock.
    pub(crate) fn write_ref(&self, git: &Git, name: &str, commit: &Oid) -> Result<()> {
        self.unlock_ref(name)?;
        if self.refs().loose(name)? == LooseRef::Broken {
            remove_file_if_present(&self.git_dir().join(name))?;
        }
        git.set_ref(&self.repo(), name, commit)
    }

    pub(crate) fn unlock_ref(&self, name: &str) -> io::Result<()> {
        remove_if_stale(&self.git_dir().join(format!("{name}.lock")), self.dir())
    }

    /// The commit that a ref such as `refs/orion/kept/KEY/ID` is named after.
    pub(crate) fn commit_named_by(&self, git: &Git, name: &str) -> Result<Option<Oid>> {
        let id = name.rsplit('/').next().unwrap_or_default();
        if name.starts_with("refs/orion/") && id.len() >= SHORT_DIGITS && is_hex(id) {
            git.commit(&self.repo(), id)
        } else {
            Ok(None)
        }
    }

    fn restore_broken_ref(&self, git: &Git, name: &str) -> Result<()> {
        let _lock = self.lock_state()?;
        let refs = self.refs();
        // Its own ticket may have repaired it meanwhile, and moved it on.
        if refs.loose(name)? != LooseRef::Broken {
            return Ok(());
        }
        match self.commit_named_by(git, name)? {
            Some(commit) => refs.write(name, &commit)?,
            None => refs.restore(name)?,
        }
        Ok(())
    }

    fn has_head(&self) -> io::Result<bool> {
        Ok(matches!(
            self.refs().loose("HEAD")?,
            LooseRef::At(_) | LooseRef::Symbolic(_)
        ))
    }

    fn head_for(&self, origin: &Origin) -> io::Result<String> {
        if matches!(origin, Origin::Checkout { .. }) {
            return Ok(UNUSED_HEAD.to_owned());
        }
        let branch = match self.refs().loose("refs/remotes/origin/HEAD")? {
            LooseRef::Symbolic(default) => default.replacen("refs/remotes/origin/", "refs/heads/", 1),
            _ => "refs/heads/main".to_owned(),
        };
        Ok(format!("ref: {branch}\n"))
    }

    fn has_settings(&self) -> io::Result<bool> {
        Ok(has_guard_settings(&read_or_empty(&self.git_dir().join("config"))?))
    }

    /// Keeps the lines that are whole, and adds what Orion cannot do without.
    fn restore_settings(&self, origin: &Origin) -> io::Result<()> {
        let path = self.git_dir().join("config");
        let mut settings = whole_items(&read_or_empty(&path)?, b'\n').to_vec();
        if let Origin::Url { url } = origin
            && !String::from_utf8_lossy(&settings).contains("url = ")
        {
            settings.extend(config::origin_section(url).bytes());
        }
        if self.has_sha256_objects() {
            settings.extend(config::sha256_section().bytes());
        }
        settings.extend(guard_settings().bytes());
        write_durably(&path, &settings)
    }

    /// Objects and packs are named by their hash, so the length of a name tells which it is.
    fn has_sha256_objects(&self) -> bool {
        walk(&self.git_dir().join("objects")).flatten().any(|entry| {
            let stem = entry.path().file_stem().unwrap_or_default().to_string_lossy();
            let digits = stem.trim_start_matches("pack-");
            digits.len() > SHA1_DIGITS && is_hex(digits)
        })
    }
}

/// Whether `content` is only the start of `whole`, or nothing. Anything else may be somebody's deliberate change.
pub fn is_cut_short(content: &[u8], whole: &[u8]) -> bool {
    content.len() < whole.len() && whole.starts_with(content)
}
