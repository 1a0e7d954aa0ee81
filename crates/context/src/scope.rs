//! Decides which project a command is about.

use std::path::{Path, PathBuf};

use orion_host::Operator;
use orion_policy::{TicketKey, text::closest};
use orion_workspace::{Checkout, Origin, Project, Ticket};

use crate::error::{Error, Result};

#[derive(Debug, Clone)]
pub struct Scope {
    /// Its directory may not exist yet.
    pub project: Project,
    /// The user's checkout, if the project has one.
    pub checkout: Option<Checkout>,
    /// Where the command was typed, below the top of the checkout or worktree.
    pub subdirectory: PathBuf,
}

impl Scope {
    /// `--project` decides; else the current directory; else a ticket that only one project has.
    pub fn find(operator: &Operator, project: Option<&str>, key: Option<&TicketKey>) -> Result<Self> {
        if let Some(scope) = Self::chosen(operator, project)? {
            return Ok(scope);
        }
        if let Some(key) = key {
            let mut projects = Project::all(&operator.orion_home)?;
            // A damaged ticket counts, so that its own error is shown.
            projects.retain(|project| !matches!(project.ticket(key), Ok(None)));
            if let Some(scope) = Self::of_only_match(key.as_str(), projects)? {
                return Ok(scope);
            }
        }
        let dir = std::env::current_dir().unwrap_or_default();
        Err(Error::NoProject { dir })
    }

    /// The project that `--project` or the current directory picks, if either does.
    pub fn chosen(operator: &Operator, project: Option<&str>) -> Result<Option<Self>> {
        match (project, std::env::current_dir()) {
            (Some(name), _) => Self::named(operator, name).map(Some),
            (None, Ok(dir)) => Self::at(operator, &dir),
            (None, Err(_)) => Ok(None),
        }
    }

    /// `name` is a project's whole name, its slug, or a path.
    fn named(operator: &Operator, name: &str) -> Result<Self> {
        let mut projects = Project::all(&operator.orion_home)?;
        if projects.iter().any(|project| project.name() == name) {
            projects.retain(|project| project.name() == name);
        } else {
            projects.retain(|project| project.slug().eq_ignore_ascii_case(name));
        }
        if let Some(scope) = Self::of_only_match(name, projects)? {
            return Ok(scope);
        }

        if let Ok(dir) = Path::new(name).canonicalize()
            && let Some(scope) = Self::at(operator, &dir)?
        {
            return Ok(scope.at_top());
        }
        Err(Error::UnknownProject { name: name.to_owned() })
    }

    /// The project of the directory `dir`, a path without links.
    pub fn at(operator: &Operator, dir: &Path) -> Result<Option<Self>> {
        // A worktree is never taken for a checkout: a run wrote its orion.json and any repository nested in it.
        if dir.starts_with(&operator.orion_home) {
            return Self::within_orion_home(operator, dir);
        }
        let Some(checkout) = Checkout::find(dir) else {
            return Ok(None);
        };
        Ok(Some(Self {
            project: Project::of(&operator.orion_home, &checkout),
            subdirectory: dir.strip_prefix(&checkout.root).unwrap_or(Path::new("")).to_owned(),
            checkout: Some(checkout),
        }))
    }

    fn within_orion_home(operator: &Operator, dir: &Path) -> Result<Option<Self>> {
        let Some(project) = Project::containing(&operator.orion_home, dir) else {
            return Ok(None);
        };
        let mut scope = Self::of(project)?;
        scope.subdirectory = scope.path_in_worktree(dir).unwrap_or_default();
        Ok(Some(scope))
    }

    pub fn of(project: Project) -> Result<Self> {
        Ok(Self {
            checkout: project.checkout()?,
            project,
            subdirectory: PathBuf::new(),
        })
    }

    fn of_only_match(name: &str, mut projects: Vec<Project>) -> Result<Option<Self>> {
        if projects.len() > 1 {
            return Err(Error::AmbiguousProject {
                name: name.to_owned(),
                candidates: projects.iter().map(Project::name).collect(),
            });
        }
        projects.pop().map(Self::of).transpose()
    }

    /// The same project, as if the command had been typed at the top of its checkout.
    pub fn at_top(self) -> Self {
        Self {
            subdirectory: PathBuf::new(),
            ..self
        }
    }

    /// `path` from the top of the worktree that it is in, if it is in one of this project's.
    pub fn path_in_worktree(&self, path: &Path) -> Option<PathBuf> {
        let key_and_rest = path.strip_prefix(self.project.worktrees()).ok()?;
        Some(key_and_rest.iter().skip(1).collect())
    }

    /// Where tickets start from and `orion.json` is read: the user's checkout, or the clone where there is none.
    pub fn source(&self) -> Result<Checkout> {
        if let Some(checkout) = &self.checkout {
            return Ok(checkout.clone());
        }
        let missing = match self.project.task()?.origin {
            Origin::Checkout { path } => path,
            _ => match Checkout::at(&self.project.repo()) {
                Some(clone) => return Ok(clone),
                None => self.project.repo(),
            },
        };
        Err(orion_workspace::Error::CheckoutGone(missing).into())
    }

    pub fn config_file(&self) -> PathBuf {
        match &self.checkout {
            Some(checkout) => checkout.root.join("orion.json"),
            None => self.project.repo().join("orion.json"),
        }
    }

    pub fn tickets(&self) -> Result<Vec<Ticket>> {
        if !self.project.exists() {
            return Ok(Vec::new());
        }
        Ok(self.project.tickets()?)
    }

    /// A ticket that must exist.
    pub fn ticket(&self, key: &TicketKey) -> Result<Ticket> {
        if let Some(ticket) = self.project.ticket(key)? {
            return Ok(ticket);
        }
        let tickets = self.tickets()?;
        let keys = tickets.iter().map(|ticket| ticket.key().as_str());
        Err(Error::UnknownTicket {
            key: key.clone(),
            similar: closest(key.as_str(), keys).map(str::to_owned),
        })
    }
}
