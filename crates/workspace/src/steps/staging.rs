//! Stages everything that is not ignored, and finds out exactly which files git will not take.
//!
//! One such file can make `git add` give up without staging any other, even with `--ignore-errors`. An example is
//! UTF-8 text whose attributes say `working-tree-encoding=UTF-16`.

use std::{
    ffi::OsString,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{
    files::{is_plain_directory, is_plain_file, is_present},
    git::{
        command::trimmed_text,
        records::{EXECUTABLE_MODE, FILE_MODE, join_paths},
    },
    steps::{
        error::{Result, StepError},
        repository::{EXIT_FATAL, Repository, complaint},
    },
};

/// The status of `git add --ignore-errors` when it has skipped a file.
const SOME_FILES_SKIPPED: i32 = 1;
const OWNER_MAY_EXECUTE: u32 = 0o100;

/// A file that git would not stage, or a directory that it could not read.
pub struct Rejection {
    pub path: PathBuf,
    said: String,
}

impl From<Rejection> for StepError {
    fn from(Rejection { path, said }: Rejection) -> Self {
        Self::Rejected { path, said }
    }
}

/// Returns what stays unstaged. A nested repository without a commit is not among that, as no commit could hold it.
pub fn stage_all(repository: &Repository) -> Result<Vec<Rejection>> {
    let added = repository
        .git("add", &["--all", "--ignore-errors"])
        .expecting(&[SOME_FILES_SKIPPED, EXIT_FATAL])?;
    let mut rejections = unreadable_directories(&trimmed_text(&added.stderr));
    if added.status.success() {
        return Ok(rejections);
    }

    let mut remaining = repository.git("diff-files", &["-z", "--name-only"]).paths()?;
    remaining.extend(untracked_paths(repository)?);
    remaining.dedup();
    rejections.extend(stage_paths(repository, &remaining)?);
    if rejections.is_empty() && added.status.code() == Some(EXIT_FATAL) && remaining.is_empty() {
        return Err(StepError::Git {
            subcommand: "add",
            said: complaint(&added),
        });
    }
    Ok(rejections)
}

/// Git only warns of a directory that it cannot read, and exits with 0.
fn unreadable_directories(stderr: &str) -> Vec<Rejection> {
    let rejection = |line: &str| {
        let rest = line.strip_prefix("warning: could not open directory '")?;
        let (path, reason) = rest.rsplit_once("': ")?;
        Some(Rejection {
            path: path.into(),
            said: reason.to_owned(),
        })
    };
    stderr.lines().filter_map(rejection).collect()
}

/// The files and nested repositories that are neither in the index nor ignored.
pub fn untracked_paths(repository: &Repository) -> Result<Vec<PathBuf>> {
    let listed = repository
        .git("ls-files", &["-z", "--others", "--exclude-standard"])
        .paths()?;
    // Git ends a nested repository's path with a slash, and `update-index` would skip it in that form.
    Ok(listed.iter().map(|path| path.components().collect()).collect())
}

pub fn is_nested_repository(path: &Path) -> bool {
    is_plain_directory(path) && is_present(&path.join(".git"))
}

/// Stages `paths`, ignored or not. Git takes all of them or none, so a list that fails is tried again in halves.
pub fn stage_paths(repository: &Repository, paths: &[PathBuf]) -> Result<Vec<Rejection>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let updated = repository
        .git("update-index", &["--add", "--remove", "--replace", "-z", "--stdin"])
        .input(join_paths(paths))
        .expecting(&[EXIT_FATAL])?;
    if updated.status.success() {
        return Ok(Vec::new());
    }

    if let [path] = paths {
        if is_nested_repository(&repository.worktree.join(path)) {
            return Ok(Vec::new());
        }
        return Ok(vec![Rejection {
            path: path.clone(),
            said: complaint(&updated),
        }]);
    }
    let (first_half, second_half) = paths.split_at(paths.len() / 2);
    let mut rejections = stage_paths(repository, first_half)?;
    rejections.extend(stage_paths(repository, second_half)?);
    Ok(rejections)
}

/// The outcome of [`stage_verbatim`].
#[derive(Default)]
pub struct Verbatim {
    pub staged: Vec<PathBuf>,
    pub unreadable: Vec<Rejection>,
}

/// Stages rejected files byte for byte, past the filters and conversions that refused them.
pub fn stage_verbatim(repository: &Repository, rejections: Vec<Rejection>) -> Result<Verbatim> {
    let mut verbatim = Verbatim::default();
    for rejection in rejections {
        let path = repository.worktree.join(&rejection.path);
        if !is_plain_file(&path) {
            verbatim.unreadable.push(rejection);
            continue;
        }
        // The rejection already says why the file cannot be opened.
        let Ok(file) = std::fs::File::open(&path) else {
            verbatim.unreadable.push(rejection);
            continue;
        };

        let is_executable = file.metadata()?.permissions().mode() & OWNER_MAY_EXECUTE != 0;
        let mode = if is_executable { EXECUTABLE_MODE } else { FILE_MODE };
        let blob = repository
            .git("hash-object", &["-w", "--no-filters", "--stdin"])
            .stdin(file)
            .oid()?;
        let mut entry = OsString::from(format!("{mode},{blob},"));
        entry.push(&rejection.path);
        repository
            .git("update-index", &["--add", "--replace", "--cacheinfo"])
            .arg(entry)
            .run()?;
        verbatim.staged.push(rejection.path);
    }
    Ok(verbatim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_about_a_directory_is_a_rejection() {
        let stderr = "hint: something\nwarning: could not open directory 'a b/': Permission denied";

        let rejections = unreadable_directories(stderr);

        let paths: Vec<&Path> = rejections.iter().map(|rejection| rejection.path.as_path()).collect();
        assert_eq!(paths, [Path::new("a b")]);
    }
}
