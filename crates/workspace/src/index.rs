//! Checks trees out with their secrets left out, and keeps the host's index in step with the branch.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use fs_err as fs;
use orion_policy::paths::PathRules;

use crate::{
    Git, Oid, Result, Ticket,
    files::{optional, write_new},
    git::{config_section, records},
};

/// What matters here of a commit's files.
#[derive(Default)]
pub struct Listing {
    pub secrets: Vec<PathBuf>,
    /// Submodules and nested repositories, with the commit that each is at.
    pub gitlinks: Vec<(PathBuf, Oid)>,
    pub has_attributes: bool,
}

impl Listing {
    /// `prefix` is where the tree sits in the worktree, for a submodule.
    pub fn of(git: &Git, repo: &Path, commit: &Oid, prefix: &Path, is_secret: impl Fn(&Path) -> bool) -> Result<Self> {
        let tree = git
            .call(
                repo,
                "listing files",
                &["ls-tree", "-r", "-z", "--full-tree", commit.as_str()],
            )
            .bytes()?;
        let mut listing = Self::default();
        for record in records(&tree) {
            let mut halves = record.splitn(2, |byte| *byte == b'\t');
            let (Some(about), Some(path)) = (
                halves.next(),
                halves.next().map(|path| Path::new(OsStr::from_bytes(path))),
            ) else {
                continue;
            };
            if let Some(oid) = about
                .strip_prefix(b"160000 commit ")
                .and_then(|oid| Oid::parse(str::from_utf8(oid).ok()?))
            {
                listing.gitlinks.push((path.to_owned(), oid));
            } else if is_secret(path) || (prefix != Path::new("") && is_secret(&prefix.join(path))) {
                listing.secrets.push(path.to_owned());
            }
            listing.has_attributes |= path.ends_with(".gitattributes");
        }
        Ok(listing)
    }

    pub fn with_rules(git: &Git, repo: &Path, commit: &Oid, prefix: &Path, rules: &PathRules) -> Result<Self> {
        Self::of(git, repo, commit, prefix, |path| rules.secret(path).is_some())
    }
}

/// Sparse-checkout patterns that leave out exactly these files. A wider pattern would make `git add` refuse new ones.
pub fn sparse_patterns(secrets: &[PathBuf]) -> Vec<u8> {
    let mut patterns = b"/*\n".to_vec();
    for path in secrets {
        patterns.extend(b"!/");
        for byte in path.as_os_str().as_bytes() {
            match byte {
                b'\n' | b'\r' => patterns.push(b'?'),
                b'*' | b'?' | b'[' | b'\\' | b' ' => patterns.extend([b'\\', *byte]),
                _ => patterns.push(*byte),
            }
        }
        patterns.push(b'\n');
    }
    patterns
}

/// With the last setting, a file that a run creates at a secret's path is never committed over the secret.
pub fn sparse_settings(secrets: &[PathBuf]) -> String {
    let on = if secrets.is_empty() { "false" } else { "true" };
    config_section("core", &[("sparseCheckout", on), ("sparseCheckoutCone", "false")])
        + &config_section("sparse", &[("expectFilesOutsideOfPatterns", "true")])
}

fn joined<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths
        .into_iter()
        .flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0]))
        .collect()
}

/// Writes the files of `commit` into a directory that no run has had yet.
pub fn check_out(
    git: &Git,
    project: &crate::Project,
    git_dir: &Path,
    worktree: &Path,
    commit: &Oid,
    settings: &crate::source::Settings,
) -> Result<()> {
    let lfs = crate::lfs::FILTER
        .iter()
        .map(|(key, value)| format!("filter.lfs.{key}={}", if settings.has_lfs { value } else { "" }));
    let core = settings.core.iter().map(|(key, value)| format!("core.{key}={value}"));
    // An LFS object that is missing leaves its pointer, rather than being asked of a server that a file names.
    let fixed = [
        "checkout.workers=0",
        "filter.lfs.required=false",
        "lfs.url=file:///dev/null",
        "lfs.skipDownloadErrors=true",
    ]
    .map(str::to_owned);
    let call = git.call(worktree, "checking out", &[]).args(
        lfs.chain(core)
            .chain(fixed)
            .flat_map(|setting| ["-c".to_owned(), setting]),
    );
    let call = call
        .env("GIT_DIR", git_dir)
        .env("GIT_WORK_TREE", worktree)
        .env("GIT_OBJECT_DIRECTORY", project.git_dir().join("objects"));
    let call = call.args([
        "-c",
        &format!("lfs.storage={}", project.git_dir().join("lfs").display()),
    ]);
    call.args(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit.as_str()])
        .run()
}

impl Ticket {
    /// The tracked files that are left out of the worktree.
    pub fn left_out(&self) -> Result<Vec<PathBuf>> {
        let list = optional(fs::read(self.dir().join("left-out")))?.unwrap_or_default();
        Ok(records(&list).map(|path| OsStr::from_bytes(path).into()).collect())
    }

    pub(crate) fn set_left_out(&self, secrets: &[PathBuf]) -> Result<()> {
        write_new(&self.admin().join("info/sparse-checkout"), sparse_patterns(secrets))?;
        write_new(&self.admin().join("config.worktree"), sparse_settings(secrets))?;
        Ok(write_new(&self.dir().join("left-out"), joined(secrets))?)
    }

    /// Sets a flag on entries of `index`. The work tree given to git is an empty one, so no file of a run's is looked at.
    pub(crate) fn flag<'a>(
        &self,
        git: &Git,
        index: &Path,
        flag: &str,
        paths: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let paths = joined(paths);
        if paths.is_empty() {
            Ok(())
        } else {
            self.on_index(git, index, &["update-index", flag, "-z", "--stdin"], paths)
                .map(drop)
        }
    }

    /// The tree that the operator has staged in the worktree.
    pub(crate) fn staged_tree(&self, git: &Git) -> Option<Oid> {
        let copy = self.admin().join("index.orion");
        fs::copy(self.admin().join("index"), &copy).ok()?;
        Oid::parse(&self.on_index(git, &copy, &["write-tree"], Vec::new()).ok()?)
    }

    fn on_index(&self, git: &Git, index: &Path, arguments: &[&str], input: Vec<u8>) -> Result<String> {
        let nowhere = self.dir().join("empty");
        fs::create_dir_all(&nowhere)?;
        let call = git
            .call(&nowhere, "building the index", &["-c", "core.sparseCheckout=false"])
            .args(arguments);
        call.env("GIT_DIR", self.admin())
            .env("GIT_WORK_TREE", &nowhere)
            .env("GIT_INDEX_FILE", index)
            .input(input)
            .text()
    }

    /// Builds the host's index for `tip` beside the one in use. With a stale index, the operator's next commit would
    /// revert the run's work; with an unmarked gitlink, their `git status` would run a nested repository's config.
    pub(crate) fn draft_index(&self, git: &Git, tip: &Oid) -> Result<DraftIndex> {
        let draft = self.admin().join("index.orion");
        optional(fs::remove_file(self.admin().join("index.orion.lock")))?;
        self.on_index(git, &draft, &["read-tree", tip.as_str()], Vec::new())?;
        let left_out: std::collections::HashSet<PathBuf> = self.left_out()?.into_iter().collect();
        let listing = Listing::of(git, &self.project.repo(), tip, Path::new(""), |path| {
            left_out.contains(path)
        })?;
        self.flag(git, &draft, "--skip-worktree", &listing.secrets)?;
        self.flag(
            git,
            &draft,
            "--assume-unchanged",
            listing.gitlinks.iter().map(|(path, _)| path),
        )?;
        Ok(DraftIndex {
            draft,
            index: self.admin().join("index"),
        })
    }
}

pub struct DraftIndex {
    draft: PathBuf,
    index: PathBuf,
}

impl DraftIndex {
    pub fn install(self) -> Result<()> {
        Ok(fs::rename(self.draft, self.index)?)
    }
}
