//! The branch that holds the last verified integration, in the workspace's clone.

use orion_workspace::{Git, Oid, Project, Range, Result};

pub const INTEGRATION_BRANCH: &str = "orion/integration";
const TIP_REF: &str = "refs/heads/orion/integration";
/// The user's commit that the branch was last brought up to.
const BASE_REF: &str = "refs/orion/integration-base";

/// The branch, from where it last met the user's base. None before the first integration.
pub fn range<'a>(git: &'a Git, project: &'a Project) -> Result<Option<Range<'a>>> {
    if !project.exists() {
        return Ok(None);
    }
    let (Some(tip), Some(base)) = (git.commit(&project.repo(), TIP_REF)?, last_base(git, project)?) else {
        return Ok(None);
    };
    Ok(Some(Range::new(git, project, &base, tip, &base)?))
}

pub fn last_base(git: &Git, project: &Project) -> Result<Option<Oid>> {
    git.commit(&project.repo(), BASE_REF)
}

pub fn advance(git: &Git, project: &Project, tip: &Oid, base: &Oid) -> Result<()> {
    git.set_ref(&project.repo(), TIP_REF, tip)?;
    git.set_ref(&project.repo(), BASE_REF, base)
}
