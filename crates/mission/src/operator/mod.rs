//! The operator's side: which engine, which missions are on it, and their orders.

pub mod archive;
pub mod index;
mod launch;
pub mod model;

use std::io::BufRead;

pub use launch::{Build, Launch, manifests, preflight, start};
use orion_engine::{CellId, Engine, Error, FoundCell, Kind, Place, Result, Running, role};
use orion_host::Operator;
use orion_policy::target::Name;

use crate::control::{Order, Status};

pub struct Missions<'a> {
    pub engine: Box<dyn Engine>,
    pub operator: &'a Operator,
    pub talk: &'a dyn Fn(&str),
}

pub fn cell(name: &Name) -> CellId {
    CellId {
        kind: Kind::Mission,
        name: name.clone(),
    }
}

impl Missions<'_> {
    pub fn all(&self) -> Result<Vec<FoundCell>> {
        self.engine.cells(Kind::Mission)
    }

    pub fn find(&self, name: &Name) -> Result<FoundCell> {
        self.engine.find(&cell(name))?.ok_or_else(|| {
            let elsewhere = index::all(self.operator)
                .into_iter()
                .find(|known| known.name == *name && known.host != *self.engine.target());
            let next = elsewhere.map_or("List them with: orion mission list".to_owned(), |known| {
                format!("You started one with: --host {}", known.host)
            });
            Error::Refused(format!(
                "there is no mission {name} on {}. {next}",
                self.engine.target().describe()
            ))
        })
    }

    pub fn order(&self, name: &Name, order: &Order) -> Result<Status> {
        let answer: Result<Status, String> = self
            .engine
            .call(&cell(name), Place::Gateway, &role(&["control"]))?
            .ask(order)?;
        answer
            .map(|status| Status {
                name: name.to_string(),
                ..status
            })
            .map_err(|why| Error::Refused(format!("{name}: {why}")))
    }

    /// The lines of the record, or with `network` of the journal.
    pub fn tail(&self, name: &Name, network: bool, follow: bool) -> Result<Tail> {
        let words: Vec<&str> = [Some("tail"), network.then_some("network"), follow.then_some("follow")]
            .into_iter()
            .flatten()
            .collect();
        self.engine
            .call(&cell(name), Place::Gateway, &role(&words))?
            .spawn()
            .map(Tail)
    }

    pub fn stop(&self, name: &Name) -> Result<Status> {
        let _turn = index::take_turn(self.operator, name)?;
        // The containers stop even if the record cannot say so.
        let status = self.order(name, &Order::Stop);
        self.engine.stop(&cell(name)).and(status)
    }

    pub fn destroy(&self, name: &Name) -> Result<()> {
        let _turn = index::take_turn(self.operator, name)?;
        self.engine.destroy(&cell(name))?;
        Ok(index::forget(self.operator, name, self.engine.target())?)
    }
}

pub struct Tail(Running);

impl Tail {
    /// Shows `each` the lines until it returns false.
    pub fn each(mut self, mut each: impl FnMut(&[u8]) -> std::io::Result<bool>) -> Result<()> {
        let mut line = Vec::new();
        while self.0.stdout.read_until(b'\n', &mut line)? > 0 && line.pop() == Some(b'\n') && each(&line)? {
            line.clear();
        }
        self.0.exchange(&[]).map(drop)
    }
}
