//! Reads a repository's refs from its files. This is quicker than starting git, and works when a ref is damaged.

use std::{
    io,
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use crate::{
    files::{read_or_empty, remove_file_if_present, replace_file, walk},
    git::{oid::Oid, records::whole_items},
};

/// The refs of the git directory at a path.
pub struct RefFiles(pub PathBuf);

/// What the ref's own file holds.
#[derive(Debug, PartialEq)]
pub enum LooseRef {
    Missing,
    /// Empty or cut short. Git refuses to update such a ref, and to fetch into a repository that has one.
    Broken,
    Symbolic(String),
    At(Oid),
}

pub struct ReflogEntry {
    old: Oid,
    pub new: Oid,
    pub time: Option<Timestamp>,
}

impl RefFiles {
    pub fn loose(&self, name: &str) -> io::Result<LooseRef> {
        use io::ErrorKind::{IsADirectory, NotADirectory, NotFound};

        let content = match fs_err::read(self.0.join(name)) {
            Ok(content) => content,
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | IsADirectory) => {
                return Ok(LooseRef::Missing);
            }
            Err(error) => return Err(error),
        };
        let text = String::from_utf8_lossy(&content);
        if let Some(commit) = Oid::parse(text.trim_end()) {
            return Ok(LooseRef::At(commit));
        }
        Ok(match text.strip_prefix("ref: ") {
            Some(target) if target.ends_with('\n') => LooseRef::Symbolic(target.trim_end().to_owned()),
            _ => LooseRef::Broken,
        })
    }

    pub fn packed(&self, name: &str) -> io::Result<Option<Oid>> {
        for line in self.whole_lines(Path::new("packed-refs"))?.lines() {
            if let Some((commit, packed_name)) = line.split_once(' ')
                && packed_name == name
            {
                return Ok(Oid::parse(commit));
            }
        }
        Ok(None)
    }

    /// Oldest first.
    pub fn reflog(&self, name: &str) -> io::Result<Vec<ReflogEntry>> {
        let log = self.whole_lines(&Path::new("logs").join(name))?;
        Ok(log.lines().filter_map(ReflogEntry::parse).collect())
    }

    /// The ref's value, or the last one on record if its file is lost.
    pub fn last_known(&self, name: &str) -> io::Result<Option<Oid>> {
        if let LooseRef::At(commit) = self.loose(name)? {
            return Ok(Some(commit));
        }
        Ok(later_of(self.packed(name)?, &self.reflog(name)?))
    }

    /// Whether git itself would find `commit` under `name`.
    pub fn is_at(&self, name: &str, commit: &Oid) -> io::Result<bool> {
        Ok(match self.loose(name)? {
            LooseRef::At(loose) => loose == *commit,
            LooseRef::Missing => self.packed(name)?.as_ref() == Some(commit),
            LooseRef::Broken | LooseRef::Symbolic(_) => false,
        })
    }

    /// Writes a ref without git's lock, so use it only for one that is broken, missing or new.
    pub fn write(&self, name: &str, commit: &Oid) -> io::Result<()> {
        replace_file(&self.0.join(name), format!("{commit}\n"))
    }

    /// Gives a broken ref its last known value, or removes it if there is none.
    pub fn restore(&self, name: &str) -> io::Result<()> {
        match self.last_known(name)? {
            Some(commit) => self.write(name, &commit),
            None => remove_file_if_present(&self.0.join(name)),
        }
    }

    /// The names of all files below `refs`, lock files included.
    pub fn file_names(&self) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in walk(&self.0.join("refs")) {
            let entry = match entry.map_err(io::Error::from) {
                // Git removes a directory with its last ref, perhaps at this moment.
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                entry => entry?,
            };
            // Git ignores hidden files, which are drafts.
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            if entry.file_type().is_file()
                && !is_hidden
                && let Ok(name) = entry.path().strip_prefix(&self.0)
            {
                names.push(name.to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }

    /// Whether `packed-refs` ends in the middle of a line, which makes every git command fail.
    pub fn has_torn_packed_refs(&self) -> io::Result<bool> {
        let content = read_or_empty(&self.0.join("packed-refs"))?;
        Ok(!content.is_empty() && !content.ends_with(b"\n"))
    }

    pub fn drop_torn_packed_ref(&self) -> io::Result<()> {
        if !self.has_torn_packed_refs()? {
            return Ok(());
        }
        let path = self.0.join("packed-refs");
        replace_file(&path, whole_items(&read_or_empty(&path)?, b'\n'))
    }

    fn whole_lines(&self, file: &Path) -> io::Result<String> {
        let content = read_or_empty(&self.0.join(file))?;
        Ok(String::from_utf8_lossy(whole_items(&content, b'\n')).into_owned())
    }
}

impl ReflogEntry {
    /// A line is `OLD NEW NAME <EMAIL> SECONDS ZONE`, then a tab and a message.
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split('\t').next()?.split(' ');
        let old = Oid::parse(words.next()?)?;
        let new = Oid::parse(words.next()?).filter(|new| !new.is_null())?;
        let seconds = words.nth_back(1).and_then(|seconds| seconds.parse().ok());
        let time = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
        Some(Self { old, new, time })
    }
}

/// A packed value is out of date if the reflog goes on from it. A reflog that never reaches it has been cut short.
fn later_of(packed: Option<Oid>, reflog: &[ReflogEntry]) -> Option<Oid> {
    if let Some(packed) = packed
        && !reflog.iter().any(|entry| entry.old == packed)
    {
        return Some(packed);
    }
    reflog.last().map(|entry| entry.new.clone())
}

/// The commits at which HEAD was detached when something else was checked out, from the text of its reflog.
pub fn detached_heads_left(reflog: &[u8]) -> Vec<Oid> {
    let mut commits = Vec::new();
    for line in String::from_utf8_lossy(reflog).lines() {
        let Some((_, message)) = line.split_once('\t') else {
            continue;
        };
        let left = message.strip_prefix("checkout: moving from ");
        if let Some(commit) = left.and_then(Oid::at_start_of)
            && !commits.contains(&commit)
        {
            commits.push(commit);
        }
    }
    commits
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commit(digit: char) -> Oid {
        Oid::parse(&digit.to_string().repeat(40)).unwrap()
    }

    fn moved(old: char, new: char) -> ReflogEntry {
        let line = format!("{} {} A B <a@b> 1700000000 +0100\tcommit: x", commit(old), commit(new));
        ReflogEntry::parse(&line).unwrap()
    }

    #[test]
    fn a_reflog_entry_has_its_time() {
        assert_eq!(moved('0', '1').time, Timestamp::from_second(1_700_000_000).ok());
    }

    #[test]
    fn a_reflog_that_goes_on_from_the_packed_value_wins() {
        let reflog = [moved('0', '1'), moved('1', '2')];

        assert_eq!(later_of(Some(commit('1')), &reflog), Some(commit('2')));
    }

    #[test]
    fn a_reflog_that_was_cut_short_loses_to_the_packed_value() {
        let reflog = [moved('0', '1')];

        assert_eq!(later_of(Some(commit('2')), &reflog), Some(commit('2')));
    }

    #[test]
    fn only_detached_heads_count_as_left() {
        let reflog = format!(
            "x\tcheckout: moving from main to {0}\nx\tcheckout: moving from {0} to main\n",
            commit('a')
        );

        assert_eq!(detached_heads_left(reflog.as_bytes()), [commit('a')]);
    }
}
