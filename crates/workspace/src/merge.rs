//! The git steps of an integration. Merging walks files and obeys attributes, so all of them run inside a sandbox.

use std::{ffi::OsStr, io::Read, os::unix::ffi::OsStrExt, path::PathBuf};

use crate::{Access, Oid, Result, StepRunner, Ticket, git::records};

const MAX_LISTING: u64 = 1 << 20;

impl Ticket {
    /// Makes the branch and the files those of `commit`. Only build directories and copied-in files stay beside them.
    pub fn reset_to(&self, inside: &dyn StepRunner, commit: &Oid) -> Result<()> {
        let script = r#"git checkout --quiet --force -B "$1" "$2"; shift 2; git clean --quiet --force --force -dx "$@"
            git submodule --quiet update --force --recursive || true"#;
        let copies = self
            .unchanged_copies()?
            .into_iter()
            .map(|path| format!("--exclude=/{}", path.display()));
        let arguments: Vec<String> = [self.key().branch(), commit.to_string()]
            .into_iter()
            .chain(crate::prune::build_excludes())
            .chain(copies)
            .collect();
        self.script(
            inside,
            "reset the worktree",
            Access::Write,
            script,
            &arguments.iter().map(String::as_str).collect::<Vec<_>>(),
            std::io::empty(),
        )
        .map(drop)
    }

    /// Merges `commit`, and returns the files that are left in conflict.
    pub fn merge(&self, inside: &dyn StepRunner, commit: &Oid, name: &str) -> Result<Vec<PathBuf>> {
        let script = r#"git merge --quiet --no-verify --message "Merge $2" "$1" >&2 || git rev-parse --quiet --verify MERGE_HEAD >/dev/null
            git diff --name-only -z --diff-filter=U"#;
        self.paths_from(inside, "merge", script, &[commit.as_str(), name], &[])
    }

    /// Commits what a fix run left, unless some of `conflicted` still have conflict markers. Returns those.
    pub fn conclude(&self, inside: &dyn StepRunner, conflicted: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let input: Vec<u8> = conflicted
            .iter()
            .flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0]))
            .collect();
        self.paths_from(
            inside,
            "commit the fix",
            include_str!("scripts/conclude.sh"),
            &[],
            &input,
        )
    }

    fn paths_from(
        &self,
        inside: &dyn StepRunner,
        doing: &'static str,
        script: &str,
        arguments: &[&str],
        input: &[u8],
    ) -> Result<Vec<PathBuf>> {
        let mut listing = Vec::new();
        self.script(inside, doing, Access::Write, script, arguments, input)?
            .take(MAX_LISTING)
            .read_to_end(&mut listing)?;
        Ok(records(&listing).map(|path| OsStr::from_bytes(path).into()).collect())
    }
}
