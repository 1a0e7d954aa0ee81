//! The integration loop: merge tickets onto the user's base, verify the whole, and have an agent mend what fails.
//!
//! The work happens in an ordinary ticket, so the sandbox, the hooks and the record are those of any run.

use std::{
    io::{Read, Seek, SeekFrom},
    path::PathBuf,
    process::{Command, Stdio},
};

use orion_agents::{Agent, hooks::is_test};
use orion_journal::{Observer, Stage, Status};
use orion_policy::{
    TicketKey,
    text::{count, one_line},
};
use orion_workspace::{Holder, Lock, Oid, Range, Ticket, without_login};

use crate::{
    Assignment, Context, Error, Outcome, Request, Result, Scope, Work, agent::Conversation, control::Hold, opening,
    take,
};

/// The verified result.
pub const BRANCH: &str = "orion/integration";
/// The key that would make that a ticket's branch. Its lock is held during an integration.
pub const RESERVED_KEY: &str = "integration";
/// The ticket in which merges are tried.
pub const WORK_KEY: &str = "integrating";
/// The user's commit that the result was last brought up to.
const BASE_REF: &str = "refs/orion/integration-base";
const MAX_ATTEMPTS: u32 = 3;
const LOG_TAIL: u64 = 32 << 10;

/// A file that gives a project's kind away, and the command that usually verifies it.
const SUGGESTIONS: [(&str, &str); 7] = [
    ("Cargo.toml", "cargo test"),
    ("package.json", "npm test"),
    ("pyproject.toml", "pytest"),
    ("go.mod", "go test ./..."),
    ("pom.xml", "mvn verify"),
    ("gradlew", "./gradlew check"),
    ("Makefile", "make test"),
];

pub struct Order {
    pub keys: Vec<TicketKey>,
    /// Mends failures in place of the tickets' last agent.
    pub agent: Option<Agent>,
    pub pull_request: bool,
    pub accept_protected: bool,
    pub observer: fn() -> Observer,
}

pub enum Integration {
    Advanced {
        tip: Oid,
        attempts: u32,
    },
    PullRequest(String),
    /// Why it stopped. The integration branch is as it was.
    Stopped(String),
}

/// The integration branch, from where it last met the user's base.
pub fn result<'a>(context: &'a Context, scope: &'a Scope) -> Result<Option<Range<'a>>> {
    let find = |name: &str| {
        if scope.project.exists() {
            context.git.commit(&scope.project.repo(), name)
        } else {
            Ok(None)
        }
    };
    let found = find(&format!("refs/heads/{BRANCH}"))?.zip(find(BASE_REF)?);
    Ok(found
        .map(|(tip, base)| Range::new(&context.git, &scope.project, &base, tip, &base))
        .transpose()?)
}

struct Loop<'a> {
    context: &'a mut Context,
    scope: Scope,
    order: &'a Order,
    key: TicketKey,
    attempts: u32,
}

/// `Err` is a reason to stop.
type Step<T> = Result<Result<T, String>>;

pub fn integrate(context: &mut Context, scope: &Scope, order: &Order) -> Result<Integration> {
    let (project, source) = (&scope.project, scope.source()?);
    let Some(verify) = context.policy.verify.as_ref().map(|verify| verify.value.clone()) else {
        let suggested = SUGGESTIONS
            .iter()
            .find(|(file, _)| source.root.join(file).exists())
            .map_or("make test", |(_, command)| command);
        return Err(Error::Refused(format!(
            "nothing says how to verify this project. Put this in {}: {{\"verify\": \"{suggested}\"}}",
            scope.config_file().display()
        )));
    };
    let mut tickets = Vec::new();
    for key in &order.keys {
        let ticket = opening::settle(context, scope.ticket(key)?)?;
        Lock::holder(project, key).map_or(Ok(()), |holder| {
            Err(orion_workspace::Error::Busy {
                key: key.clone(),
                holder,
            })
        })?;
        crate::away::Away::of(&ticket)?.map_or(Ok(()), |away| Err(away.refusal(&ticket)))?;
        if !crate::history::dirt(context, &ticket)?.is_empty() {
            (context.talk)(&format!(
                "warning: {key} has uncommitted changes, which are not integrated"
            ));
        }
        tickets.push(ticket);
    }
    let first = tickets
        .first()
        .ok_or_else(|| Error::Refused("name a ticket to integrate".to_owned()))?;
    let url = order.pull_request.then(|| source.origin(&context.git)).transpose()?;
    let no_gh =
        || Error::Refused("--pr needs the GitHub CLI (gh) on your PATH. Install it and run: gh auth login".to_owned());
    let forge = url
        .map(|url| {
            orion_host::which(&context.machine, "gh")
                .map(|gh| (url, gh))
                .ok_or_else(no_gh)
        })
        .transpose()?;
    let turn = opening::lock(project, &RESERVED_KEY.parse()?, &Holder::new("orion integrate", None))?;

    let base_name = first
        .state
        .base_branch
        .as_ref()
        .map_or_else(|| "HEAD".to_owned(), |branch| format!("refs/heads/{branch}"));
    let base = project
        .fetch_branch(&context.git, &source, &base_name)?
        .unwrap_or_else(|| first.state.upstream.clone());
    // A pull request holds its own ticket alone. It goes on from what was last pushed, so that no push is forced.
    let pushed = format!("refs/orion/pushed/{}", first.key());
    let earlier = if forge.is_some() {
        context.git.commit(&project.repo(), &pushed)?
    } else {
        result(context, scope)?.map(|range| range.tip)
    };
    let mut start = earlier.unwrap_or_else(|| base.clone());
    // Going on from there would bring back commits that the user has dropped, or those of another base.
    if let Some(old) = context
        .git
        .commit(&project.repo(), BASE_REF)?
        .filter(|_| forge.is_none())
        && !context.git.is_ancestor(&project.repo(), &old, &base)?
    {
        let kept = format!("refs/orion/rewritten/{RESERVED_KEY}/{}", start.short());
        context
            .git
            .set_ref(&project.repo(), &kept, &std::mem::replace(&mut start, base.clone()))?;
        (context.talk)(&format!(
            "warning: this base lacks commits of the last one, so {BRANCH} starts over. The old one is {kept}"
        ));
    }
    let scope = Scope {
        subdirectory: PathBuf::new(),
        ..scope.clone()
    };
    let mut work = Loop {
        context,
        scope,
        order,
        key: WORK_KEY.parse()?,
        attempts: 0,
    };
    let tip = match work.run(&start, &base, &tickets, &verify)? {
        Ok(tip) => tip,
        Err(reason) => return Ok(Integration::Stopped(reason)),
    };

    let (context, attempts) = (&*work.context, work.attempts);
    let outcome = if let Some((url, gh)) = forge {
        if !order.accept_protected {
            take::refuse_protected(
                context,
                &Range::new(&context.git, project, &base, tip.clone(), &base)?,
                &first.key().branch(),
            )?;
        }
        project.push(&context.git, &source, &url, &first.key().branch(), &tip)?;
        context.git.set_ref(&project.repo(), &pushed, &tip)?;
        Integration::PullRequest(open_pull_request(context, &gh, first, &without_login(&url), &verify)?)
    } else {
        context
            .git
            .set_ref(&project.repo(), &format!("refs/heads/{BRANCH}"), &tip)?;
        context.git.set_ref(&project.repo(), BASE_REF, &base)?;
        Integration::Advanced { tip, attempts }
    };
    turn.release()?;
    Ok(outcome)
}

impl Loop<'_> {
    fn git_step<T>(
        &self,
        step: impl FnOnce(&mut Ticket, &dyn orion_workspace::StepRunner) -> orion_workspace::Result<T>,
    ) -> Result<(Oid, T)> {
        let (ticket, answer) = opening::with_ticket(self.context, &self.scope, &self.key, |ticket, boundary| {
            Ok(step(ticket, boundary)?)
        })?;
        Ok((ticket.tip(&self.context.git)?, answer))
    }

    /// A reset removes most of what `setup` made, and a merge may need more, so that runs again.
    fn reset(&self, commit: &Oid) -> Result<Oid> {
        let reset = self.git_step(|ticket, inside| {
            ticket.reset_to(inside, commit)?;
            ticket.state.set_up_with = None;
            ticket.save()
        });
        reset.map(|(tip, ())| tip)
    }

    fn run(&mut self, start: &Oid, base: &Oid, tickets: &[Ticket], verify: &str) -> Step<Oid> {
        // What an earlier attempt or the operator left here becomes a commit, which the clone keeps.
        self.git_step(|ticket, inside| ticket.save_work(inside, "WIP: left from an earlier integration"))?;
        let mut tip = self.reset(start)?;
        Hold::lift(&self.scope.ticket(&self.key)?)?;

        let mut merged = vec![base.clone()];
        let named = tickets
            .iter()
            .map(|ticket| Ok((ticket.key().branch(), ticket.tip(&self.context.git)?)))
            .collect::<Result<Vec<_>>>()?;
        for (place, (name, commit)) in [("your base".to_owned(), base.clone())]
            .into_iter()
            .chain(named)
            .enumerate()
        {
            (self.context.talk)(&format!("merging {name}"));
            let (before, mut conflicts) = self.git_step(|ticket, inside| ticket.merge(inside, &commit, &name))?;
            let all = conflicts.clone();
            tip = before;
            while !conflicts.is_empty() {
                let files = one_line(
                    &conflicts
                        .iter()
                        .map(|path| path.to_string_lossy())
                        .collect::<Vec<_>>()
                        .join(", "),
                    2000,
                );
                let prompt = format!(
                    "Merging {name} left conflicts in: {files}. Resolve them so that what both sides meant still holds, `git add` each, and commit the merge."
                );
                let problem = format!("{name} conflicts in {files}");
                let (now, left) =
                    match self.fix(&problem, prompt, &tickets[..place.max(1)], &all, &tip, Some(&commit))? {
                        Ok(fixed) => fixed,
                        Err(reason) => return Ok(Err(reason)),
                    };
                if left == conflicts {
                    return Ok(Err(format!("{problem}, and the fix agent changed nothing there")));
                }
                (tip, conflicts) = (now, left);
            }
            merged.push(commit);
        }

        let mut last_failure = None;
        while let Some(log) = match self.verify(verify, &tip)? {
            Ok(failure) => failure,
            Err(reason) => return Ok(Err(reason)),
        } {
            let essence = Some(essence(&log));
            if std::mem::replace(&mut last_failure, essence.clone()) == essence {
                return Ok(Err(format!("`{verify}` failed in the same way after the fix")));
            }
            self.reset(&tip)?;
            let prompt = format!(
                "The merged tickets fail `{verify}`. Find the cause, mend the code without changing any test, and commit. The end of the log:\n\n{log}"
            );
            match self.fix(&format!("`{verify}` fails"), prompt, tickets, &[], &tip, None)? {
                Ok((now, _)) if now == tip => {
                    return Ok(Err(format!("`{verify}` fails, and the fix agent changed nothing")));
                }
                Ok((now, _)) => tip = now,
                Err(reason) => return Ok(Err(reason)),
            }
        }
        let repo = self.scope.project.repo();
        let dropped = merged.iter().chain([start]).try_fold(false, |dropped, commit| {
            self.context
                .git
                .is_ancestor(&repo, commit, &tip)
                .map(|has| dropped || !has)
        })?;
        Ok(if dropped {
            Err("the fix agent dropped commits that were to be merged".to_owned())
        } else {
            Ok(tip)
        })
    }

    fn start(&mut self, work: Work, stage: Stage, actor: Option<&str>, observer: Option<Observer>) -> Result<Outcome> {
        let request = Request {
            stage,
            actor: actor.map(str::to_owned),
            observer,
            aside: true,
            ..Request::new(self.key.clone(), work)
        };
        crate::run(self.context, &self.scope, request)
    }

    /// The end of the log, if the check fails.
    fn verify(&mut self, command: &str, tip: &Oid) -> Step<Option<String>> {
        // What is verified must be the commit, whatever a fix run left checked out.
        self.reset(tip)?;
        (self.context.talk)(&format!("verifying: {}", one_line(command, 100)));
        let outcome = self.start(
            Work::Command(["/bin/sh", "-c", command].map(Into::into).into()),
            Stage::Review,
            Some("verify"),
            None,
        )?;
        match (outcome.end.status, outcome.end.exit) {
            (Status::Done, _) => Ok(Ok(None)),
            (Status::Failed, exit) if exit != Some(crate::EXIT_REFUSED) => {
                let (mut log, mut tail) = (
                    fs_err::File::open(self.scope.project.journal().transcript(&outcome.run))?,
                    Vec::new(),
                );
                log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(LOG_TAIL)))
                    .and_then(|_| log.read_to_end(&mut tail))?;
                Ok(Ok(Some(String::from_utf8_lossy(&tail).into_owned())))
            }
            (status, _) => Ok(Err(format!(
                "the check was {status}: {}",
                outcome.end.reason.unwrap_or_default()
            ))),
        }
    }

    /// One attempt by the fix agent. Returns the new tip, and the files that are still in conflict.
    fn fix(
        &mut self,
        problem: &str,
        prompt: String,
        tickets: &[Ticket],
        conflicted: &[PathBuf],
        before: &Oid,
        merging: Option<&Oid>,
    ) -> Step<(Oid, Vec<PathBuf>)> {
        if self.attempts == MAX_ATTEMPTS {
            return Ok(Err(format!(
                "{problem}, after {}",
                count(MAX_ATTEMPTS.into(), "attempt")
            )));
        }
        let last = tickets
            .iter()
            .rev()
            .find_map(|ticket| Conversation::of(ticket).ok().flatten());
        let Some(agent) = self.order.agent.or(last.as_ref().map(|last| last.agent)) else {
            return Ok(Err(format!(
                "{problem}, and no agent has worked on these tickets. Name one with --agent"
            )));
        };
        self.attempts += 1;
        (self.context.talk)(&format!(
            "{problem}; {agent} makes attempt {} of {MAX_ATTEMPTS}",
            self.attempts
        ));
        let model = last.filter(|last| last.agent == agent).and_then(|last| last.model);
        let assignment = Assignment {
            agent,
            model,
            prompt: Some(prompt),
            resume: false,
            interactive: false,
            conflicted: conflicted.to_vec(),
        };
        let end = self
            .start(Work::Agent(assignment), Stage::Fix, None, Some((self.order.observer)()))?
            .end;
        if end.status != Status::Done {
            return Ok(Err(format!(
                "{problem}, and the fix run is {}: {}",
                end.status,
                end.reason.unwrap_or_default()
            )));
        }
        let (tip, left) = self.git_step(|ticket, inside| ticket.conclude(inside, conflicted))?;

        // The shield cannot see what a script does, so the commits are checked too.
        let (git, project) = (&self.context.git, &self.scope.project);
        let changed = |from: &Oid| Range::new(git, project, from, tip.clone(), from)?.paths();
        let (ours, theirs) = (changed(before)?, merging.map(changed).transpose()?);
        let brought = merging
            .map(|merging| Range::fork_to(git, project, before, merging)?.paths())
            .transpose()?
            .unwrap_or_default();
        let is_the_merges =
            |path: &PathBuf| brought.contains(path) && theirs.as_ref().is_some_and(|theirs| !theirs.contains(path));
        let both_changed = |path: &PathBuf| {
            merging.is_some_and(|merging| {
                brought.contains(path)
                    && Range::fork_to(git, project, merging, before)
                        .and_then(|it| it.paths())
                        .is_ok_and(|it| it.contains(path))
            })
        };
        Ok(
            match ours
                .iter()
                .find(|path| is_test(path) && !conflicted.contains(path) && !is_the_merges(path) && !both_changed(path))
            {
                Some(test) => Err(format!(
                    "the fix agent changed the test {}",
                    one_line(&test.to_string_lossy(), 100)
                )),
                None => Ok((tip, left)),
            },
        )
    }
}

/// A log without the timings and process numbers that differ in every run. Small counts stay: they show progress.
fn essence(log: &str) -> String {
    let is_count = |word: &str| word.len() < 4 && word.bytes().all(|byte| byte.is_ascii_digit());
    let words = log.split(|c: char| c.is_whitespace() || ",;()[]".contains(c));
    words
        .map(|word| {
            if is_count(word) {
                word.to_owned()
            } else {
                word.replace(|c: char| c.is_ascii_digit(), "")
            }
        })
        .collect::<Vec<_>>()
        .join(" ")
}

fn open_pull_request(
    context: &Context,
    gh: &std::path::Path,
    ticket: &Ticket,
    url: &str,
    verify: &str,
) -> Result<String> {
    let (branch, commits) = (ticket.key().branch(), ticket.commits(&context.git)?);
    let failed = |why: String| {
        Error::Refused(format!(
            "{branch} is pushed, but no pull request was opened: {why}. Open it on the forge"
        ))
    };

    let title = format!(
        "{}: {}",
        ticket.key(),
        commits.last().map_or("changes", |commit| &commit.subject)
    );
    let body = commits.iter().rev().fold(
        format!("Verified with `{verify}` in Orion's sandbox.\n"),
        |body, commit| format!("{body}\n- {}", commit.subject),
    );
    let mut command = Command::new(gh);
    command.args([
        "pr",
        "create",
        "--repo",
        url,
        "--head",
        &branch,
        "--title",
        &one_line(&title, 200),
        "--body",
        &body,
    ]);
    command.args(ticket.state.base_branch.iter().flat_map(|base| ["--base", base]));
    let output = command
        .current_dir("/")
        .env("PATH", std::env::join_paths(&context.machine.path).unwrap_or_default())
        .stdin(Stdio::null())
        .output()?;
    let text = |bytes| one_line(&String::from_utf8_lossy(bytes), 400);
    match text(&output.stderr) {
        _ if output.status.success() => Ok(text(&output.stdout)),
        said if said.contains("already exists") => Ok(said),
        said => Err(failed(said)),
    }
}

#[cfg(test)]
mod tests {
    use super::essence;

    #[test]
    fn a_failure_is_the_same_whatever_it_took_but_not_with_fewer_tests_failing() {
        assert_eq!(
            essence("3 failed in 0.21s (pid 40312)"),
            essence("3 failed in 10.5s (pid 40977)")
        );
        assert_ne!(essence("3 failed in 0.21s"), essence("1 failed in 0.21s"));
    }
}
