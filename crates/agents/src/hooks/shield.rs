//! The shield: paths that an agent may not read or write, judged both as written and with their links resolved.

use std::path::{Component, Path, PathBuf};

use orion_policy::{
    paths::{PathRules, is_example},
    text::{fits, one_line},
};

use super::{Block, SandboxView, effects::Effects};

const MAX_LINKS: usize = 40;
const TEST_DIRECTORIES: [&str; 6] = ["test", "tests", "__tests__", "spec", "testdata", "__snapshots__"];
const TEST_FILES: [&str; 12] = [
    "test_*",
    "*_test.*",
    "*_tests.*",
    "*.test.*",
    "*.spec.*",
    "*_spec.*",
    "*Test.*",
    "*Tests.*",
    "test.*",
    "tests.*",
    "conftest.py",
    "*.snap",
];

pub struct Shield {
    pub rules: PathRules,
    pub worktree: PathBuf,
    pub guards_tests: bool,
    pub conflicted: Vec<PathBuf>,
}

impl Shield {
    pub fn judge(&self, effects: &Effects, sight: &dyn SandboxView) -> Result<(), Block> {
        let forms = |path: &PathBuf| {
            [
                resolve(&self.worktree.join(path), &|_| None),
                resolve(&self.worktree.join(path), &|link| sight.read_link(link)),
            ]
        };
        let shown = |path: &Path| {
            one_line(
                &path.strip_prefix(&self.worktree).unwrap_or(path).to_string_lossy(),
                120,
            )
        };
        if let Some(path) = effects.reads.iter().flat_map(forms).find(|path| self.is_secret(path)) {
            let message = format!(
                "{} may hold secrets. Work from an example file, or ask the operator for filesystem.reveal",
                shown(&path)
            );
            return Err(Block::new("shield.secret", message));
        }
        for path in effects.writes.iter().flat_map(forms) {
            let Ok(inner) = path.strip_prefix(&self.worktree) else {
                continue;
            };
            if let Some(rule) = self.rules.protected(inner) {
                let message = format!(
                    "{} is protected by {} ({}). Describe the change for the operator instead",
                    shown(&path),
                    rule.value,
                    rule.origin
                );
                return Err(Block::new("shield.protected", message));
            }
            if self.guards_tests
                && is_test(inner)
                && !self
                    .conflicted
                    .iter()
                    .any(|conflicted| conflicted == inner || inner.parent() == Some(conflicted))
            {
                return Err(Block::new(
                    "shield.test",
                    format!(
                        "{} is a test, which a fix run may not change. Mend the code under test",
                        shown(&path)
                    ),
                ));
            }
        }
        Ok(())
    }

    fn is_secret(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let by_name = (name.starts_with(".env") && !is_example(path))
            || name.starts_with("id_rsa")
            || name == ".npmrc"
            || path.ends_with(".aws/credentials");
        match path.strip_prefix(&self.worktree) {
            Ok(inner) => {
                !self.rules.is_revealed(inner)
                    && (by_name || inner == Path::new("secrets") || self.rules.secret(inner).is_some())
            }
            Err(_) => by_name,
        }
    }
}

pub fn is_test(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.iter().any(|part| TEST_DIRECTORIES.iter().any(|dir| part == *dir))
        || TEST_FILES.iter().any(|pattern| fits(pattern, &name))
}

/// Like `realpath -m`: the path need not exist.
fn resolve(path: &Path, read_link: &dyn Fn(&Path) -> Option<PathBuf>) -> PathBuf {
    let (mut done, mut rest, mut links) = (PathBuf::from("/"), path.to_owned(), 0);
    loop {
        let mut parts = rest.components();
        let mut target = PathBuf::new();
        match parts.next() {
            None => return done,
            Some(Component::RootDir) => done = PathBuf::from("/"),
            Some(Component::ParentDir) => _ = done.pop(),
            Some(Component::Normal(name)) => match read_link(&done.join(name)).filter(|_| links < MAX_LINKS) {
                Some(found) => (target, links) = (found, links + 1),
                None => done.push(name),
            },
            Some(_) => {}
        }
        rest = target.join(parts.as_path());
    }
}
