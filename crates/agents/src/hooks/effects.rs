//! What a tool call would read and write, as far as its text shows, and what sort of step it is.

use std::path::{Path, PathBuf};

use super::{Call, call::patched_files, shell::Command};

/// Programs that show the content of the files that they are given.
const READERS: &str =
    "cat tac head tail less more bat nl od xxd hexdump strings base64 cut sort uniq diff cmp source . tar zip";
/// The same, but their first operand is a pattern or a program.
const SEARCHERS: &str = "grep egrep fgrep rg ag sed awk jq yq";
const REMOVERS: &str = "rm rmdir unlink shred touch truncate tee chmod";
const COPIERS: &str = "cp install ln rsync";
/// Programs that change nothing, beside the readers.
const LOOKERS: &str = "ls pwd cd echo printf find wc stat file tree which type true false test [ date du df env";
const GIT_LOOKERS: &str = "status diff log show branch rev-parse ls-files grep blame";
const WAITERS: &str = "sleep wait jobs pgrep ps inotifywait";
/// Programs that are a test or a build whatever their arguments.
const CHECKERS: &str = "make cmake ninja pytest unittest tox nox jest vitest mocha tsc eslint ruff mypy rspec mvn mvnw gradle gradlew \
    bazel ctest phpunit gcc cc clang rustc javac";
const CHECK_WORDS: [&str; 8] = ["test", "build", "check", "lint", "clippy", "verify", "vet", "compile"];

fn among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

#[derive(Debug, Default)]
pub struct Effects {
    pub reads: Vec<PathBuf>,
    pub writes: Vec<PathBuf>,
    /// It runs a test or a build.
    pub checks: bool,
    /// It waits for a background job.
    pub waits: bool,
    /// It runs a program that may change things in ways that cannot be seen from here.
    pub is_opaque: bool,
}

impl Effects {
    pub fn of(call: &Call, commands: &[Command], home: &Path) -> Self {
        let mut cwd = call.cwd.clone();
        let place = |cwd: &Path, path: &Path| {
            path.strip_prefix("~")
                .map_or_else(|_| cwd.join(path), |rest| home.join(rest))
        };
        let mut effects = Self {
            waits: call.is_waiting(),
            ..Self::default()
        };
        effects.reads.extend(call.reads.iter().map(|path| place(&cwd, path)));
        effects.writes.extend(call.writes.iter().map(|path| place(&cwd, path)));
        for command in commands {
            let (reads, writes) = files(command);
            effects.reads.extend(reads.iter().map(|path| place(&cwd, path)));
            effects.writes.extend(
                writes
                    .iter()
                    .map(|path| place(&cwd, path))
                    .filter(|path| !path.starts_with("/dev")),
            );
            let (program, first) = (command.program(), command.operands().next().unwrap_or_default());
            if matches!(program, "cd" | "pushd") {
                cwd = place(&cwd, Path::new(first));
            }
            let looks = [READERS, SEARCHERS, LOOKERS, WAITERS]
                .iter()
                .any(|list| among(list, program))
                || program.is_empty();
            let is_plain = looks
                || [REMOVERS, COPIERS, "git mv mkdir"]
                    .iter()
                    .any(|list| among(list, program));
            let names_a_check = [program]
                .into_iter()
                .chain(command.operands().take(2))
                .any(|word| CHECK_WORDS.iter().any(|check| word.contains(check)));
            let checks = among(CHECKERS, program) || (!is_plain && names_a_check);
            effects.checks |= checks;
            effects.waits |= among(WAITERS, program) || (program == "kill" && command.has_option('0', ""));
            effects.is_opaque |= !(looks || checks || (program == "git" && among(GIT_LOOKERS, first)));
        }
        effects
    }
}

fn files(command: &Command) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let (program, operands) = (
        command.program(),
        command.operands().map(PathBuf::from).collect::<Vec<_>>(),
    );
    let mut reads: Vec<PathBuf> = command.reads.iter().map(Into::into).collect();
    let mut writes: Vec<PathBuf> = command.writes.iter().map(Into::into).collect();
    // The last operand may be a directory, which takes the others' names.
    let destinations = |operands: &[PathBuf]| match operands {
        [sources @ .., target] => sources
            .iter()
            .filter_map(|source| Some(target.join(source.file_name()?)))
            .chain([target.clone()])
            .collect(),
        [] => Vec::new(),
    };
    let sources = || operands.iter().rev().skip(1).cloned();
    match program {
        "sed" | "perl" if command.has_option('i', "in-place") => writes.extend(operands.into_iter().skip(1)),
        "apply_patch" => writes.extend(
            command
                .input
                .iter()
                .chain(command.arguments())
                .flat_map(|patch| patched_files(patch)),
        ),
        "git"
            if operands
                .first()
                .is_some_and(|verb| verb == Path::new("rm") || verb == Path::new("mv")) =>
        {
            writes.extend(operands.into_iter().skip(1))
        }
        "dd" => {
            reads.extend(
                command
                    .operands()
                    .filter_map(|word| word.strip_prefix("if="))
                    .map(Into::into),
            );
            writes.extend(
                command
                    .operands()
                    .filter_map(|word| word.strip_prefix("of="))
                    .map(Into::into),
            );
        }
        "mv" => {
            reads.extend(sources());
            writes.extend(sources().chain(destinations(&operands)));
        }
        _ if among(COPIERS, program) => {
            reads.extend(sources());
            writes.extend(destinations(&operands));
        }
        _ if among(REMOVERS, program) => writes.extend(operands),
        _ if among(READERS, program) => reads.extend(operands),
        _ if among(SEARCHERS, program) => reads.extend(operands.into_iter().skip(1)),
        _ => {}
    }
    (reads, writes)
}
