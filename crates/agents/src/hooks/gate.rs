//! The gate: shell commands whose effect reaches beyond the ticket.

mod git;
mod pattern;
mod refusal;
#[cfg(test)]
mod tests;

use git::GitGate;
use orion_policy::Policy;
use refusal::Refusal;

use super::{block::Block, shell::Command, view::SandboxView};

// The `pattern` module describes how these are written.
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

pub struct Gate {
    /// A `*` in these matches any text.
    protected_branches: Vec<String>,
    /// The patterns of `gate.deny`.
    denied: Vec<String>,
}

impl Gate {
    pub fn new(policy: &Policy, default_branches: Vec<String>) -> Self {
        let configured = policy.gate.protected_branches.iter().map(|branch| branch.value.clone());
        Self {
            protected_branches: default_branches.into_iter().chain(configured).collect(),
            denied: policy.gate.deny.iter().map(|pattern| pattern.value.clone()).collect(),
        }
    }

    /// Judges the commands of one script, in the order in which they would run.
    pub fn judge(&self, commands: &[Command], view: &dyn SandboxView) -> Result<(), Block> {
        let mut git = GitGate::new(&self.protected_branches, view);
        for command in commands {
            self.check_patterns(command).map_err(|refusal| refusal.block(command))?;
            git.check(command).map_err(|refusal| refusal.block(command))?;
        }
        Ok(())
    }

    fn check_patterns(&self, command: &Command) -> Result<(), Refusal> {
        // The operator's own patterns hold for a dry run too.
        if let Some(denied) = self.denied.iter().find(|denied| pattern::matches(denied, command)) {
            return Err(Refusal::Denied {
                pattern: denied.clone(),
            });
        }
        if command.is_dry_run() {
            return Ok(());
        }
        for (patterns, refusal) in [
            (PUBLISH, Refusal::Publish),
            (DEPLOY, Refusal::Deploy),
            (DOWNLOAD, Refusal::Download),
        ] {
            if patterns.iter().any(|listed| pattern::matches(listed, command)) {
                return Err(refusal);
            }
        }
        Ok(())
    }
}
