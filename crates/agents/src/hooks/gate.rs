//! The gate: shell commands whose effect reaches beyond the ticket.

use orion_policy::{
    Policy,
    text::{fits, one_line},
};

use super::{
    Block, SandboxView,
    shell::{Command, UNKNOWN},
};

/// A program, then words that must all be among its arguments. `|` separates choices and `*` matches any text.
const PUBLISH: &[&str] = &[
    "npm|pnpm|yarn|bun|lerna|changeset|deno|vsce publish|unpublish",
    "cargo publish|yank",
    "twine upload",
    "uv|poetry|flit|hatch|pdm publish",
    "gem|nuget|helm push",
    "dotnet nuget push",
    "mvn|mvnw deploy|release:perform",
    "gradle|gradlew publish|publishAllPublications*|publishPlugins",
    "docker|podman|buildah push|--push",
    "gh release create|upload|delete",
    "goreleaser release",
    "semantic-release",
];

const DEPLOY: &[&str] = &[
    "terraform|tofu|terragrunt apply|destroy",
    "pulumi up|destroy",
    "kubectl apply|create|delete|replace|patch|rollout|scale PROD",
    "helm install|upgrade|uninstall|rollback PROD",
    "vercel|netlify --prod|promote",
    "fly|flyctl|wrangler|firebase|serverless|sls|cdk|sam|eb|kamal|gcloud deploy",
    "aws deploy|update-function-code|update-service",
    "cap|ansible-playbook PROD",
    "make|just|npm|pnpm|yarn deploy*prod*|release*prod*",
    "make|just|npm|pnpm|yarn deploy PROD",
    "deploy|deploy.sh PROD",
];

const DOWNLOAD: &[&str] = &["curl|wget"];

/// Options of git, before its verb, that take the next word.
const GIT_VALUED: [&str; 5] = ["-C", "-c", "--git-dir", "--work-tree", "--namespace"];
const PUSH_VALUED: [&str; 5] = ["-o", "--push-option", "--repo", "--receive-pack", "--exec"];
const REMOTES: [&str; 6] = [
    "origin/*",
    "upstream/*",
    "remotes/*",
    "refs/remotes/*",
    "*@{u*}*",
    "FETCH_HEAD",
];

pub struct Gate {
    protected: Vec<String>,
    denied: Vec<String>,
}

impl Gate {
    pub fn new(policy: &Policy, mut protected: Vec<String>) -> Self {
        protected.extend(policy.gate.protected_branches.iter().map(|branch| branch.value.clone()));
        Self {
            protected,
            denied: policy.gate.deny.iter().map(|rule| rule.value.clone()).collect(),
        }
    }

    pub fn judge(&self, commands: &[Command], sight: &dyn SandboxView) -> Result<(), Block> {
        let (mut switched_to, mut remotes) = (None, REMOTES.map(str::to_owned).to_vec());
        for command in commands {
            let shown = one_line(&command.words.join(" ").replace(UNKNOWN, "…"), 80);
            let is_trial = command
                .arguments()
                .iter()
                .any(|word| word == "--help" || (word.starts_with("--dry-run") && !word.ends_with("=false")));
            let listed = |rules: &[&str]| !is_trial && rules.iter().any(|rule| matches(rule, command));
            let block = |rule, what: &str, instead: &str| Err(Block::new(rule, format!("`{shown}` {what}. {instead}")));
            if let Some(rule) = self.denied.iter().find(|rule| matches(rule, command)) {
                return block(
                    "gate.deny",
                    &format!("matches \"{rule}\" in gate.deny"),
                    "Leave it to the operator",
                );
            } else if listed(PUBLISH) {
                return block(
                    "gate.publish",
                    "publishes a package",
                    "Commit your work and leave the release to the operator",
                );
            } else if listed(DEPLOY) {
                return block(
                    "gate.deploy",
                    "deploys to production",
                    "Commit your work and leave the deployment to the operator",
                );
            } else if listed(DOWNLOAD) {
                return block(
                    "gate.download",
                    "is a download tool, which agents do not get",
                    "Use the project's package manager or its own scripts",
                );
            }

            let Some(git) = git_verb(command) else { continue };
            match (git.program(), &git.operands().collect::<Vec<_>>()[..]) {
                ("checkout" | "switch", [branch, ..]) if !git.arguments().contains(&"--".to_owned()) => {
                    switched_to = Some((*branch).to_owned())
                }
                ("remote", ["add", name, ..]) => remotes.push(format!("{name}/*")),
                ("reset", targets)
                    if git.has_option('\0', "hard")
                        && remotes
                            .iter()
                            .any(|remote| targets.iter().any(|target| fits(remote, target))) =>
                {
                    return block(
                        "gate.hard-reset",
                        "throws away the ticket's work",
                        "Use git rebase or git merge instead",
                    );
                }
                ("push", _) if !is_trial => {
                    if let Err((rule, what)) =
                        self.judge_push(&git, || switched_to.clone().or_else(|| sight.current_branch()))
                    {
                        return block(
                            rule,
                            &what,
                            "Commit on the ticket's branch; the operator takes it from there",
                        );
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn judge_push(&self, push: &Command, current: impl Fn() -> Option<String>) -> Result<(), (&'static str, String)> {
        let mut refspecs: Vec<&str> = push.operands().skip(1).collect();
        let forces = ["force", "force-with-lease", "mirror"]
            .iter()
            .any(|long| push.has_option('f', long));
        if forces || refspecs.iter().any(|refspec| refspec.starts_with('+')) {
            return Err(("gate.force-push", "is a force push".to_owned()));
        }
        if ["all", "branches"].iter().any(|long| push.has_option('\0', long)) {
            return Err(("gate.protected-branch", "pushes the protected branches too".to_owned()));
        }
        if refspecs.is_empty() && !push.has_option('\0', "tags") {
            refspecs.push("HEAD");
        }
        for refspec in refspecs {
            let branch = match refspec
                .rsplit(':')
                .next()
                .unwrap_or_default()
                .trim_start_matches("refs/")
                .trim_start_matches("heads/")
            {
                "HEAD" | "@" => current().unwrap_or_default(),
                name if name.is_empty() || name.contains([UNKNOWN, '*']) => {
                    return Err((
                        "gate.protected-branch",
                        "does not say plainly which branch it pushes to".to_owned(),
                    ));
                }
                name => name.to_owned(),
            };
            if self.protected.iter().any(|pattern| fits(pattern, &branch)) {
                return Err((
                    "gate.protected-branch",
                    format!("pushes to the protected branch {}", one_line(&branch, 60)),
                ));
            }
        }
        Ok(())
    }
}

/// A git command from its verb on, with an alias given by `-c` resolved and the values of options left out.
fn git_verb(command: &Command) -> Option<Command> {
    let (mut rest, mut aliases) = (
        command.arguments().iter().filter(|_| command.program() == "git"),
        Vec::new(),
    );
    let verb = loop {
        match rest.next()? {
            option if GIT_VALUED.contains(&option.as_str()) => aliases.extend(
                rest.next()?
                    .strip_prefix("alias.")
                    .and_then(|alias| alias.split_once('=')),
            ),
            option if option.starts_with('-') => {}
            verb => {
                break aliases
                    .iter()
                    .find(|(name, _)| name == verb)
                    .map_or(verb.as_str(), |(_, meaning)| meaning);
            }
        }
    };
    let mut words: Vec<String> = verb.split_whitespace().map(str::to_owned).collect();
    while let Some(word) = rest.next() {
        if PUSH_VALUED.contains(&word.as_str()) {
            _ = rest.next()
        } else {
            words.push(word.clone())
        }
    }
    Some(Command {
        words,
        ..Command::default()
    })
}

/// `PROD` stands for an argument that has `prod` or `production` as a word of its own.
fn matches(rule: &str, command: &Command) -> bool {
    let is = |choices: &str, word: &str| match choices {
        "PROD" => word
            .to_lowercase()
            .split(|c: char| !c.is_alphabetic())
            .any(|part| matches!(part, "prod" | "production")),
        _ => choices.split('|').any(|choice| fits(choice, word)),
    };
    let mut parts = rule.split_whitespace();
    let is_program = parts
        .next()
        .is_some_and(|program| is(program.rsplit('/').next().unwrap_or(program), command.program()));
    is_program && parts.all(|choices| command.arguments().iter().any(|word| is(choices, word)))
}
