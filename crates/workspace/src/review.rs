//! What a branch changes, read from the clone's objects alone. No file of the worktree and no attribute of a run's is used.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::File,
    io::{BufRead, BufReader, Read, Seek},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use orion_policy::{
    Filesystem,
    risk::{self, Risk},
    text::{one_line, printable},
};
use serde::Serialize;

use crate::{Git, Oid, Project, Result, Ticket, git::records, prepare::path_rules};

const MAX_LINE: u64 = 64 << 10;
const PLAIN: [&str; 5] = [
    "--no-ext-diff",
    "--no-textconv",
    "--no-renames",
    "--no-color",
    "--ignore-submodules=none",
];

/// The commits of `tip` that `base` lacks.
pub struct Range<'a> {
    git: &'a Git,
    project: &'a Project,
    pub from: Oid,
    pub tip: Oid,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FileChange {
    pub path: String,
    /// None for a binary file.
    pub added: Option<u64>,
    pub removed: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Flag {
    pub risk: Risk,
    pub path: String,
}

impl Ticket {
    pub fn range<'a>(&'a self, git: &'a Git) -> Result<Range<'a>> {
        Range::new(
            git,
            &self.project,
            &self.state.upstream,
            self.tip(git)?,
            &self.state.base,
        )
    }

    /// What the operator should hear after a hand-back.
    pub fn concerns(&self, git: &Git, filesystem: &Filesystem) -> Result<Vec<String>> {
        let flagged = self
            .range(git)?
            .protected(filesystem)?
            .map(|paths| format!("{} changes protected paths: {paths}", self.key().branch()));
        Ok(flagged.into_iter().chain(self.elsewhere()).collect())
    }
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

impl<'a> Range<'a> {
    /// It starts where `tip` left `upstream`, but never before `floor`: going back in history is a change too.
    pub fn new(git: &'a Git, project: &'a Project, upstream: &Oid, tip: Oid, floor: &Oid) -> Result<Self> {
        let range = Self::fork_to(git, project, upstream, &tip)?;
        Ok(if git.is_ancestor(&project.repo(), floor, &range.from)? {
            range
        } else {
            Self {
                from: floor.clone(),
                ..range
            }
        })
    }

    /// What `tip` has changed since it parted from `other`.
    pub fn fork_to(git: &'a Git, project: &'a Project, other: &Oid, tip: &Oid) -> Result<Self> {
        let fork = git
            .call(
                &project.repo(),
                "finding the base",
                &["merge-base", other.as_str(), tip.as_str()],
            )
            .answer()?;
        Ok(Self {
            git,
            project,
            from: fork.and_then(|fork| Oid::parse(&fork)).unwrap_or_else(|| other.clone()),
            tip: tip.clone(),
        })
    }

    fn diff(&self, form: &[&str]) -> crate::git::Call<'a> {
        self.git
            .call(&self.project.repo(), "comparing commits", &["diff-tree", "-r"])
            .args(PLAIN)
            .args(form)
            .args([self.from.as_str(), self.tip.as_str()])
    }

    pub fn paths(&self) -> Result<Vec<PathBuf>> {
        Ok(records(&self.diff(&["-z", "--name-only"]).bytes()?)
            .map(|path| OsStr::from_bytes(path).into())
            .collect())
    }

    /// The protected paths that it changes, in words.
    pub fn protected(&self, filesystem: &Filesystem) -> Result<Option<String>> {
        let rules = path_rules(filesystem)?;
        let paths: Vec<String> = self
            .paths()?
            .iter()
            .filter(|path| rules.protected(path).is_some())
            .map(|path| shown(path))
            .collect();
        Ok((!paths.is_empty()).then(|| one_line(&paths.join(", "), 300)))
    }

    pub fn files(&self) -> Result<Vec<FileChange>> {
        let change = |record: &[u8]| {
            let record = String::from_utf8_lossy(record);
            let mut fields = record.splitn(3, '\t');
            Some(FileChange {
                added: fields.next()?.parse().ok(),
                removed: fields.next()?.parse().ok(),
                path: printable(fields.next()?),
            })
        };
        Ok(records(&self.diff(&["-z", "--numstat"]).bytes()?)
            .filter_map(change)
            .collect())
    }

    /// The patch's lines. They are a run's text, so they must be made printable or escaped.
    pub fn patch(&self) -> Result<impl Iterator<Item = String> + use<>> {
        self.lines(self.diff(&["--patch"]))
    }

    fn lines(&self, call: crate::git::Call<'_>) -> Result<impl Iterator<Item = String> + use<>> {
        let mut file: File = tempfile::tempfile_in(self.project.state())?;
        call.stdout(file.try_clone()?).run()?;
        file.rewind()?;
        let mut reader = BufReader::new(file);
        Ok(std::iter::from_fn(move || {
            let mut line = Vec::new();
            reader
                .by_ref()
                .take(MAX_LINE)
                .read_until(b'\n', &mut line)
                .ok()
                .filter(|length| *length > 0)?;
            Some(String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line)).into_owned())
        }))
    }

    pub fn flags(&self, filesystem: &Filesystem) -> Result<BTreeSet<Flag>> {
        let (repo, rules, mut flags) = (self.project.repo(), path_rules(filesystem)?, BTreeSet::new());
        let raw = self.diff(&["-z", "--raw"]).bytes()?;
        let mut records = records(&raw);
        while let (Some(about), Some(path)) = (records.next().map(String::from_utf8_lossy), records.next()) {
            let path = Path::new(OsStr::from_bytes(path));
            let by_mode = match about.split(' ').collect::<Vec<_>>()[..] {
                [old, "100755", ..] if old != ":100755" => Some(Risk::Executable),
                [_, "160000", ..] => Some(Risk::Submodule),
                [_, "120000", _, blob, _] => {
                    let target = self
                        .git
                        .call(&repo, "reading a link", &["cat-file", "blob", blob])
                        .bytes()?;
                    risk::link_leaves(path, Path::new(OsStr::from_bytes(&target))).then_some(Risk::OutwardLink)
                }
                _ => None,
            };
            flags.extend(risk::of_path(path, &rules).into_iter().chain(by_mode).map(|risk| Flag {
                risk,
                path: shown(path),
            }));
        }
        // Every commit is searched: a secret that a later one removes is still handed over.
        let range = format!("{}..{}", self.from, self.tip);
        let log = self.git.call(
            &repo,
            "searching the commits",
            &[
                "log",
                "--patch",
                "--text",
                "--no-show-signature",
                "--no-prefix",
                "--format=",
                "--cc",
                &range,
            ],
        );
        let mut path = String::new();
        for line in self.lines(log.args(PLAIN))? {
            line.strip_prefix("+++ ").inspect(|name| path = one_line(name, 200));
            flags.extend(
                (line.trim_start().starts_with('+') && risk::looks_secret(&line)).then(|| Flag {
                    risk: Risk::Secret,
                    path: path.clone(),
                }),
            );
        }
        Ok(flags)
    }
}
