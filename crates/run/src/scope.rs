//! Decides which project a command is about.

use std::path::{Path, PathBuf};

use orion_host::Operator;
use orion_policy::{TicketKey, text::closest};
use orion_workspace::{Checkout, Origin, Project, Ticket};

use crate::{Error, Result};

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
        let nowhere = || Error::NoProject(std::env::current_dir().unwrap_or_default());
        let key = key.ok_or_else(nowhere)?;
        let having = Project::all(&operator.orion_home)?
            .into_iter()
            .filter(|project| !matches!(project.ticket(key), Ok(None)));
        Self::only(key.as_str(), having.collect())?.ok_or_else(nowhere)
    }

    /// The project that `--project` or the current directory picks, if either does.
    pub fn chosen(operator: &Operator, project: Option<&str>) -> Result<Option<Self>> {
        let Some(name) = project else {
            return std::env::current_dir().map_or(Ok(None), |dir| Self::at(operator, &dir));
        };
        let all = Project::all(&operator.orion_home)?;
        let exact: Vec<Project> = all.iter().filter(|project| project.name() == name).cloned().collect();
        let by_slug = || {
            all.iter()
                .filter(|project| project.slug().eq_ignore_ascii_case(name))
                .cloned()
                .collect()
        };
        if let Some(scope) = Self::only(name, if exact.is_empty() { by_slug() } else { exact })? {
            return Ok(Some(scope));
        }
        let by_path = Path::new(name)
            .canonicalize()
            .ok()
            .map(|dir| Self::at(operator, &dir))
            .transpose()?
            .flatten();
        by_path
            .map(|scope| {
                Some(Self {
                    subdirectory: PathBuf::new(),
                    ..scope
                })
            })
            .ok_or_else(|| Error::UnknownProject(name.to_owned()))
    }

    /// The project of the directory `dir`, a path without links.
    pub fn at(operator: &Operator, dir: &Path) -> Result<Option<Self>> {
        // A worktree is never taken for a checkout: a run wrote its orion.json and any repository nested in it.
        if dir.starts_with(&operator.orion_home) {
            let Some(project) = Project::containing(&operator.orion_home, dir) else {
                return Ok(None);
            };
            let subdirectory = dir
                .strip_prefix(project.worktrees())
                .map(|below| below.iter().skip(1).collect())
                .unwrap_or_default();
            return Ok(Some(Self {
                subdirectory,
                ..Self::of(project)?
            }));
        }
        Ok(Checkout::find(dir).map(|checkout| Self {
            project: Project::of(&operator.orion_home, &checkout),
            subdirectory: dir.strip_prefix(&checkout.root).unwrap_or(Path::new("")).to_owned(),
            checkout: Some(checkout),
        }))
    }

    pub fn of(project: Project) -> Result<Self> {
        Ok(Self {
            checkout: project.checkout()?,
            project,
            subdirectory: PathBuf::new(),
        })
    }

    fn only(name: &str, mut projects: Vec<Project>) -> Result<Option<Self>> {
        if projects.len() > 1 {
            return Err(Error::Ambiguous {
                name: name.to_owned(),
                candidates: projects.iter().map(Project::name).collect(),
            });
        }
        projects.pop().map(Self::of).transpose()
    }

    /// Where tickets start from and `orion.json` is read: the user's checkout, or the clone where there is none.
    pub fn source(&self) -> Result<Checkout> {
        if let Some(checkout) = &self.checkout {
            return Ok(checkout.clone());
        }
        let gone = |path| Error::from(orion_workspace::Error::CheckoutGone(path));
        match self.project.task()?.origin {
            Origin::Checkout { path } => Err(gone(path)),
            Origin::Url { .. } | Origin::New => {
                Checkout::at(&self.project.repo()).ok_or_else(|| gone(self.project.repo()))
            }
        }
    }

    pub fn config_file(&self) -> PathBuf {
        self.checkout
            .as_ref()
            .map_or_else(|| self.project.repo(), |checkout| checkout.root.clone())
            .join("orion.json")
    }

    pub fn tickets(&self) -> Result<Vec<Ticket>> {
        Ok(if self.project.exists() {
            self.project.tickets()?
        } else {
            Vec::new()
        })
    }

    /// A ticket that must exist.
    pub fn ticket(&self, key: &TicketKey) -> Result<Ticket> {
        if let Some(ticket) = self.project.ticket(key)? {
            return Ok(ticket);
        }
        let tickets = self.tickets()?;
        let similar = closest(key.as_str(), tickets.iter().map(|ticket| ticket.key().as_str())).map(str::to_owned);
        Err(Error::UnknownTicket {
            key: key.clone(),
            similar,
        })
    }
}
