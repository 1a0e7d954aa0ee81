//! The files by which the warden and the operator talk, on the gateway's volume, and the roles that reach them.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use fs_err as fs;
use orion_cell::wire;
use orion_engine::{PROJECT, STATE};
use orion_workspace::{Ticket, write_atomically};

use super::protocol::{Brief, News, Wishes};
use crate::{
    Consent,
    control::{Approvals, StopRequest},
};

pub const BRIEF: &str = "brief.json";
pub const SENT: &str = "sent.tar";
pub const PACKED: &str = "packed.tar";
const NEWS: &str = "news.jsonl";
pub const PAUSE: Duration = Duration::from_millis(100);

pub fn path(name: &str) -> PathBuf {
    Path::new(STATE).join(name)
}

#[derive(Clone)]
pub struct Spool(Arc<Mutex<File>>);

impl Spool {
    /// The empty line ends one that a crash left torn.
    pub fn open() -> io::Result<Self> {
        let mut file = File::options().append(true).create(true).open(path(NEWS))?;
        file.write_all(b"\n").map(|()| Self(Arc::new(Mutex::new(file))))
    }

    pub fn add(&self, news: &News) -> io::Result<()> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        wire::write(&mut *file, news)?;
        if matches!(news, News::Done { .. }) {
            file.sync_all()
        } else {
            Ok(())
        }
    }
}

pub fn brief() -> io::Result<Option<Brief>> {
    path(BRIEF).exists().then(|| wire::read_file(STATE, BRIEF)).transpose()
}

/// Takes the brief and the parcel. The brief appears last, and sets the warden going.
pub fn load() -> io::Result<()> {
    let (mut stdin, mut line) = (io::stdin().lock(), Vec::new());
    stdin.read_until(b'\n', &mut line)?;
    let (length, mut parcel) = (
        serde_json::from_slice::<Brief>(&line)?.parcel_length,
        fs::File::create(path(SENT))?,
    );
    if io::copy(&mut stdin.take(length), &mut parcel)? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    write_atomically(&path(BRIEF), &line)
}

pub fn read(name: &str) -> io::Result<()> {
    io::copy(&mut fs::File::open(path(name))?, &mut io::stdout().lock()).map(drop)
}

fn grant(brief: &Brief, wishes: Wishes) -> crate::Result<()> {
    let ticket = Ticket::replica(PROJECT.as_ref(), brief.ticket.clone())?;
    wishes
        .approvals
        .iter()
        .try_for_each(|id| Approvals::of(&ticket).add(id))?;
    Consent::update(&ticket.project, |consent| consent.grants = wishes.grants)?;
    if wishes.stop {
        StopRequest::of(&ticket, &brief.entry.id).make()?;
    }
    Ok(())
}

/// Prints the whole lines of news from an offset on, and passes on the wishes on its stdin, until that closes.
pub fn follow(offset: &str) -> io::Result<()> {
    let Some(brief) = brief()? else {
        return wire::write(&mut io::stdout(), &News::Unsent);
    };
    let is_over = Arc::new(AtomicBool::new(false));
    let listening = is_over.clone();
    std::thread::spawn(move || {
        while let Ok(wishes @ Wishes { once, .. }) = wire::read(&mut io::stdin().lock()) {
            if grant(&brief, wishes).is_err() || once {
                break;
            }
        }
        listening.store(true, Ordering::SeqCst);
    });
    let mut news = BufReader::new(File::options().read(true).append(true).create(true).open(path(NEWS))?);
    news.seek(SeekFrom::Start(offset.parse().map_err(io::Error::other)?))?;
    let (mut out, mut line) = (io::BufWriter::new(io::stdout().lock()), Vec::new());
    loop {
        let is_last = is_over.load(Ordering::SeqCst);
        while news.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            out.write_all(&std::mem::take(&mut line))?;
        }
        out.flush()?;
        if is_last {
            return Ok(());
        }
        std::thread::sleep(PAUSE);
    }
}
