//! Brings commits from the user's repository into the clone. It only reads there, and asks for named refs only:
//! a local clone would copy every object, stashed secrets included.

use std::{
    io::{Seek, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use fs_err as fs;

use crate::{
    Checkout, Git, Oid, Project, Result,
    files::take_turn,
    git::{config_section, without_login},
};

/// The operator's git settings that a ticket follows. Nothing else of their configuration goes inside.
pub struct Settings {
    pub name: String,
    pub email: String,
    /// `core.*` values that decide how files are checked out.
    pub core: Vec<(String, String)>,
    pub default_branch: Option<String>,
    pub excludes_file: Option<PathBuf>,
    /// Where a partial clone gets the objects that it lacks.
    pub promisor: Option<String>,
    pub has_lfs: bool,
}

impl Settings {
    pub fn read(git: &Git, dir: &Path) -> Result<Self> {
        let listing = git
            .call(dir, "reading your git settings", &["config", "--list", "--null"])
            .text()?;
        let entries: Vec<(&str, &str)> = listing.split('\0').filter_map(|entry| entry.split_once('\n')).collect();
        let get = |key: &str| {
            entries
                .iter()
                .rev()
                .find(|(name, _)| *name == key)
                .map(|(_, value)| (*value).to_owned())
        };
        let author = |variable: &str, key: &str| {
            std::env::var(variable)
                .ok()
                .or_else(|| get(&format!("author.{key}")))
                .or_else(|| get(&format!("user.{key}")))
                .filter(|it| !it.is_empty())
        };
        let promises = |(name, value): &(&str, &str)| {
            name.strip_suffix(".promisor")
                .filter(|_| *value == "true")
                .map(str::to_owned)
        };
        let promisor = entries
            .iter()
            .find_map(promises)
            .or_else(|| get("extensions.partialclone").map(|name| format!("remote.{name}")));
        let home = std::env::home_dir().unwrap_or_default();
        let config_home = std::env::var_os("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
        let excludes = get("core.excludesfile").map(|path| {
            path.strip_prefix("~/")
                .map_or_else(|| PathBuf::from(&path), |rest| home.join(rest))
        });
        Ok(Self {
            name: author("GIT_AUTHOR_NAME", "name").unwrap_or_else(|| "Orion".to_owned()),
            email: author("GIT_AUTHOR_EMAIL", "email").unwrap_or_else(|| "orion@localhost".to_owned()),
            core: ["autocrlf", "eol", "ignorecase", "precomposeunicode"]
                .iter()
                .filter_map(|key| Some(((*key).to_owned(), get(&format!("core.{key}"))?)))
                .collect(),
            default_branch: get("init.defaultbranch"),
            excludes_file: excludes
                .or_else(|| Some(config_home.join("git/ignore")))
                .filter(|path| path.is_absolute()),
            promisor: promisor
                .and_then(|remote| get(&format!("{remote}.url")))
                .map(|url| without_login(&url)),
            has_lfs: std::env::split_paths(&git.path).any(|dir| dir.join("git-lfs").exists()),
        })
    }

    pub fn identity(&self) -> String {
        config_section("user", &[("name", &self.name), ("email", &self.email)])
    }

    pub fn promisor_section(&self) -> String {
        self.promisor
            .iter()
            .map(|url| config_section("remote.promisor", &[("url", url), ("promisor", "true")]))
            .collect()
    }
}

/// Copies `commit` and its history from the repository at `from`, and keeps it under the ref `name`.
pub fn fetch(
    git: &Git,
    project: &Project,
    from: &Path,
    settings: &Settings,
    commit: &Oid,
    name: &str,
    tags: bool,
) -> Result<()> {
    let repo = project.repo();
    let _turn = take_turn(&repo)?;
    if from == repo {
        return git.set_ref(&repo, name, commit);
    }
    if settings.promisor.is_some() {
        return copy_partial(git, project, from, settings, commit, name);
    }
    let options = [
        "-c",
        "protocol.version=2",
        "-c",
        "protocol.file.allow=always",
        "-c",
        "fetch.fsckObjects=false",
        "-c",
        "fetch.unpackLimit=1",
        "fetch",
    ];
    let call = git.call(&repo, "fetching from your repository", &options);
    let is_shallow = |git_dir: &Path| git_dir.join("shallow").exists();
    let has_deepened =
        tags && is_shallow(&project.git_dir()) && Checkout::at(from).is_some_and(|from| !is_shallow(&from.common_dir));
    let call = call
        .args([
            "--quiet",
            if has_deepened {
                "--unshallow"
            } else {
                "--update-shallow"
            },
            "--no-write-fetch-head",
            "--no-prune",
        ])
        .args((!tags).then_some("--no-tags"));
    call.arg("--").arg(from).arg(format!("+{commit}:{name}")).run()
}

/// A partial clone cannot serve a fetch, so the objects that it does have are packed directly.
fn copy_partial(
    git: &Git,
    project: &Project,
    from: &Path,
    settings: &Settings,
    commit: &Oid,
    name: &str,
) -> Result<()> {
    let (repo, config) = (project.repo(), project.git_dir().join("config"));
    let known = git
        .call(
            &repo,
            "listing refs",
            &[
                "for-each-ref",
                "--format=^%(objectname)",
                "--count=1",
                "--sort=-committerdate",
                "refs/orion/base",
            ],
        )
        .text()?;
    let known = Some(known).filter(|known| {
        known
            .get(1..)
            .is_some_and(|oid| git.commit(from, oid).is_ok_and(|found| found.is_some()))
    });
    let mut pack = tempfile::tempfile_in(project.state())?;
    let call = git.call(
        from,
        "packing your partial clone",
        &[
            "pack-objects",
            "--quiet",
            "--revs",
            "--stdout",
            "--missing=allow-promisor",
        ],
    );
    call.env("GIT_NO_LAZY_FETCH", "1")
        .input(format!(
            "{commit}\n{}",
            known.map(|known| known + "\n").unwrap_or_default()
        ))
        .stdout(pack.try_clone()?)
        .run()?;
    pack.rewind()?;
    if !fs::read_to_string(&config)?.contains("[remote \"promisor\"]") {
        fs::OpenOptions::new()
            .append(true)
            .open(&config)?
            .write_all(settings.promisor_section().as_bytes())?;
    }
    if let Some(shallow) = Checkout::at(from).and_then(|checkout| fs::read(checkout.common_dir.join("shallow")).ok()) {
        fs::OpenOptions::new()
            .append(true)
            .create(true)
            .open(project.git_dir().join("shallow"))?
            .write_all(&shallow)?;
    }
    git.call(
        &repo,
        "copying your partial clone",
        &["index-pack", "--stdin", "--promisor"],
    )
    .stdin(pack)
    .run()?;
    git.set_ref(&repo, name, commit)
}

/// Changes whenever `branch` may have moved, and costs three `stat` calls.
pub fn branch_stamp(checkout: &Checkout, branch: &str) -> String {
    let files = [
        format!("refs/heads/{branch}"),
        "packed-refs".to_owned(),
        "reftable/tables.list".to_owned(),
    ];
    let stamp = |file: &String| {
        checkout
            .common_dir
            .join(file)
            .metadata()
            .map(|found| format!("{}.{}.{}", found.ino(), found.ctime(), found.ctime_nsec()))
    };
    files
        .iter()
        .map(|file| stamp(file).unwrap_or_default())
        .collect::<Vec<_>>()
        .join("/")
}
