//! A mission as one archive, and the check of such an archive with no engine and no network.

use std::{
    io::{self, Read, Write},
    path::Path,
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use fs_err as fs;
use orion_engine::{Error, Place, Result, STATE, WORKSPACE, role};
use orion_policy::{
    finding::{Finding, Level},
    machine::Variables,
    target::Name,
    text::count,
};

use super::{Missions, cell};
use crate::{
    control::Status,
    evidence::Case,
    record::{Entry, Evidence},
    state::State,
    store::Store,
};

/// The archive's directory for the gateway's volume. The other is `workspace`.
const GATEWAY: &str = "gateway";

/// The secrets are on a volume of their own, which is not read.
pub fn export(missions: &Missions<'_>, name: &Name, to: impl Write, with_workspace: bool) -> Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(to, Compression::fast()));
    let parts = [
        (Place::Gateway, STATE, GATEWAY),
        (Place::Workspace, WORKSPACE, "workspace"),
    ];
    for (place, dir, inside) in &parts[..if with_workspace { 2 } else { 1 }] {
        let mut packer = missions
            .engine
            .call(&cell(name), *place, &role(&["pack", dir, inside]))?
            .spawn()?;
        let copied = copy_entries(&mut packer.stdout, &mut archive);
        packer.exchange(&[])?;
        copied?;
    }
    Ok(archive.into_inner()?.finish()?.flush()?)
}

fn copy_entries(from: impl Read, to: &mut tar::Builder<impl Write>) -> io::Result<()> {
    tar::Archive::new(from)
        .entries()?
        .raw(true)
        .try_for_each(|entry| entry.and_then(|entry| to.append(&entry.header().clone(), entry)))
}

/// The gateway's part of an archive, in a scratch directory.
pub struct Unpacked {
    dir: tempfile::TempDir,
}

impl Unpacked {
    pub fn from_file(path: &Path, scratch: &Path) -> Result<Self> {
        Self::read(fs::File::open(path)?, scratch).map_err(|error| {
            Error::Refused(format!(
                "{} is not a whole archive of a mission ({error}). Make one with: orion mission export",
                path.display()
            ))
        })
    }

    pub fn from_engine(missions: &Missions<'_>, name: &Name) -> Result<Self> {
        let mut archive = tempfile::tempfile_in(&missions.operator.orion_home)?;
        export(missions, name, &mut archive, false)?;
        io::Seek::rewind(&mut archive)?;
        Ok(Self::read(archive, &missions.operator.orion_home)?)
    }

    fn read(archive: impl Read, scratch: &Path) -> io::Result<Self> {
        let unpacked = Self {
            dir: tempfile::Builder::new().prefix("archive-").tempdir_in(scratch)?,
        };
        let mut archive = tar::Archive::new(GzDecoder::new(archive));
        for entry in archive.entries()? {
            let mut entry = entry?;
            if entry.header().entry_type().is_file() && entry.path()?.starts_with(GATEWAY) {
                entry.unpack_in(unpacked.dir.path())?;
            }
        }
        // The checksum comes last.
        io::copy(&mut archive.into_inner(), &mut io::sink())?;
        unpacked
            .store()
            .record()
            .exists()
            .then_some(unpacked)
            .ok_or(io::Error::other("it has no record"))
    }

    pub fn store(&self) -> Store {
        Store(self.dir.path().join(GATEWAY))
    }

    pub fn status(&self) -> io::Result<Status> {
        let mut state = State::default();
        let tip = self.store().replay(|record| {
            state.apply(record);
            Ok(())
        })?;
        Ok(Status::of(&state, &tip))
    }

    /// Repeats every check that the gateway made, and checks the hashes and the certificate.
    pub fn verify(&self, operator: &Variables) -> Vec<Finding> {
        let (store, mut state, mut judged) = (self.store(), State::default(), None);
        let replayed = store.replay(|record| {
            if let (Entry::Concluded(evidence), Some(charter)) = (&record.entry, &state.charter) {
                judged = Some(
                    Case {
                        store: &store,
                        charter,
                        receipts: &state.receipts,
                    }
                    .judge(&evidence.citation),
                );
            }
            state.apply(record);
            Ok(())
        });
        let record = replayed.map(|tip| {
            format!(
                "{} follow from each other, up to {}",
                count(tip.records, "line"),
                tip.hash.unwrap_or_default()
            )
        });
        let served = state.receipts.iter().flat_map(|receipt| &receipt.served);
        let mut blobs = served
            .flat_map(|served| served.certificates.iter().chain([&served.headers, &served.body]))
            .chain(state.receipts.iter().map(|receipt| &receipt.sent));
        let receipts = blobs
            .try_for_each(|blob| store.get(blob).map(drop))
            .map(|()| format!("the hashes of {} match", count(state.receipts.len() as u64, "receipt")));
        let journal = orion_journal::verify(&store.journal(), |_| true).and_then(|runs| {
            match runs.into_iter().find_map(|run| run.damage) {
                Some(damage) => Err(io::Error::other(damage)),
                None => Ok("the journal of connections is whole".to_owned()),
            }
        });
        let mut findings = vec![
            finding("record", record),
            finding("receipts", receipts),
            finding("journal", journal),
        ];
        match state.evidence.as_ref().zip(judged) {
            None => findings.push(finding("reply", Err("the mission has not ended with a reply"))),
            Some((_, Err(objection))) => findings.push(finding("reply", Err(objection.0))),
            Some((_, Ok(evidence))) => findings.extend([
                finding("certificate", certificate(&store, &state, &evidence, operator)),
                reply(&state, &evidence),
            ]),
        }
        findings
    }
}

fn finding(check: &'static str, outcome: Result<String, impl ToString>) -> Finding {
    let level = if outcome.is_ok() { Level::Ok } else { Level::Fail };
    Finding {
        check,
        level,
        message: outcome.unwrap_or_else(|error| error.to_string()),
    }
}

fn certificate(store: &Store, state: &State, evidence: &Evidence, operator: &Variables) -> Result<String, String> {
    let receipt = state
        .receipt(evidence.citation.reply_receipt.trim())
        .ok_or("the reply has no receipt")?;
    let (served, to) = receipt
        .served
        .as_ref()
        .zip(receipt.endpoint())
        .ok_or("the reply has no answer")?;
    let chain = served
        .certificates
        .iter()
        .map(|blob| store.get(blob))
        .collect::<io::Result<Vec<_>>>()
        .map_err(|error| error.to_string())?;
    orion_gateway::verify_chain(
        orion_gateway::trusted_roots(operator),
        &chain,
        &to.host.bare(),
        receipt.sent_at,
    )
    .map(|()| {
        format!(
            "it was valid for {} at {:.0}, by this machine's authorities",
            to.host, receipt.sent_at
        )
    })
    .map_err(|error| format!("this machine does not trust it for {}: {error}", to.host))
}

fn reply(state: &State, evidence: &Evidence) -> Finding {
    let (level, message) = match (evidence.doubts.join("; "), state.phase) {
        (doubts, _) if doubts.is_empty() => (
            Level::Ok,
            "the quote is in the reply, is new, and is in no request of the mission".to_owned(),
        ),
        (doubts, crate::record::Phase::Completed) => {
            (Level::Warn, format!("the operator accepted it, although {doubts}"))
        }
        (doubts, _) => (Level::Fail, format!("it is unconfirmed: {doubts}")),
    };
    Finding {
        check: "reply",
        level,
        message,
    }
}
