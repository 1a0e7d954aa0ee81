//! Finds a project's tickets. One that cannot be read never hides the others.

use orion_policy::TicketKey;

use crate::{
    error::{Error, Result},
    files::{is_plain_directory, is_present, names_in},
    json::read_json_if_intact,
    project::layout::Project,
    remains::half_made_key,
    repair::rebuild::rebuild_state,
    ticket::{STATE_FILE, STORE_DIR, Ticket, VERSION},
};

impl Project {
    /// A ticket whose `ticket.json` is damaged or gone is rebuilt in memory.
    pub fn ticket(&self, key: &TicketKey) -> Result<Option<Ticket>> {
        let state_file = self.tickets_dir().join(key.lowercase()).join(STATE_FILE);
        let state = match read_json_if_intact(&state_file, VERSION)? {
            Some(state) => state,
            None if self.has_ticket(key)? => rebuild_state(self, key)?,
            None => return Ok(None),
        };
        Ok(Some(Ticket {
            project: self.clone(),
            state,
        }))
    }

    /// Whether there is such a ticket, damaged or not. A half-made or half-pruned one has a marker, and a pruned one
    /// has no store.
    pub(crate) fn has_ticket(&self, key: &TicketKey) -> Result<bool> {
        let dir = self.tickets_dir().join(key.lowercase());
        if is_present(&dir.join(STATE_FILE)) {
            return Ok(true);
        }
        // A prune removes the marker last, so this order cannot mistake one that is under way for damage.
        Ok(half_made_key(&dir)?.is_none() && is_plain_directory(&dir.join(STORE_DIR)))
    }

    /// The usable tickets, oldest first.
    pub fn tickets(&self) -> Result<Vec<Ticket>> {
        let mut tickets: Vec<Ticket> = self.open_each()?.into_iter().filter_map(Result::ok).collect();
        tickets.sort_by_key(|ticket| ticket.state.created);
        Ok(tickets)
    }

    /// Why each ticket that [`Project::tickets`] leaves out cannot be used.
    pub fn damaged_tickets(&self) -> Result<Vec<Error>> {
        Ok(self.open_each()?.into_iter().filter_map(Result::err).collect())
    }

    fn open_each(&self) -> Result<Vec<Result<Ticket>>> {
        let mut tickets = Vec::new();
        for name in names_in(&self.tickets_dir())? {
            let Ok(key) = name.parse::<TicketKey>() else {
                continue;
            };
            match self.ticket(&key) {
                Ok(Some(ticket)) => tickets.push(Ok(ticket)),
                Ok(None) => {}
                Err(error) => tickets.push(Err(error)),
            }
        }
        Ok(tickets)
    }
}
