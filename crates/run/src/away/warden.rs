//! The one process of a ticket's gateway container: its door, and behind that the supervisor of the run.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc::{self, Receiver},
    },
};

use fs_err as fs;
use orion_cell::{gateway_listener, gateway_listener::GatewayListener, wire};
use orion_engine::{PROJECT, SECRETS};
use orion_gateway::{Gateway, LoopbackPorts, PROXY_ADDRESS, relay};
use orion_host::Operator;
use orion_journal::{End, Files, Journal, Status};
use orion_policy::{HostPattern, environment};
use orion_workspace::Ticket;

use super::{
    protocol::{Brief, Bytes, GUEST_PORT, KEYS_FILE, Keys, News},
    remote::Remote,
    spool::{self, PACKED, PAUSE, SENT, Spool},
};
use crate::{
    Context, Result,
    boundary::Boundary,
    context::runtime,
    control::Hold,
    ending,
    streams::{MAX_TRANSCRIPT, Sink, Wiring},
    supervisor::Supervisor,
    work::{Bench, Errand},
};

/// Marks by which a warden that is started again knows how far the last one came.
const BEGUN: &str = "begun";
const UNPACKED: &str = "unpacked";
const DONE: &str = "done";

/// The gateway that answers the proof of the cell, before there is a run.
struct Unattended;

impl orion_gateway::GatewayOwner for Unattended {
    fn grants(&self) -> Vec<HostPattern> {
        Vec::new()
    }

    fn refused(&self, _: &str) {}
}

pub fn main() -> io::Result<()> {
    runtime()?.block_on(async {
        let (door, (arrive, guests)) = (GatewayListener::open().await?, mpsc::sync_channel(64));
        let files = Files::new(&spool::path("proof"));
        fs::create_dir_all(files.logs())?;
        let journal = Journal::create(&files, &orion_cell::random(6)?, "proof", None).map_err(io::Error::other)?;
        let gateway = Gateway::new(door.network.clone(), door.dialer.clone(), journal, Box::new(Unattended));
        let engine_host = door.network.engine_host.clone();
        std::thread::spawn(move || {
            if let Err(error) = serve(guests, engine_host) {
                eprintln!("orion: warden: {error}");
                std::process::exit(1);
            }
        });
        let for_the_proof = gateway.clone();
        let admit = move |port, client: tokio::net::TcpStream| {
            let (arrive, gateway) = (arrive.clone(), for_the_proof.clone());
            async move {
                if port == GUEST_PORT {
                    return drop(client.into_std().map(|guest| arrive.try_send(guest)));
                }
                if port == PROXY_ADDRESS.port() && !spool::path(BEGUN).exists() {
                    return gateway.serve(client, None).await;
                }
                // The supervisor listens on this container's loopback, which the agent reaches only this way.
                if port >= LoopbackPorts::default().hooks().port()
                    && let Ok(server) = tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await
                {
                    let _ = server.set_nodelay(true);
                    relay::both_ways(&client, &server).await;
                }
            }
        };
        door.serve(gateway, admit).await;
        Ok(())
    })
}

fn serve(guests: Receiver<TcpStream>, engine_host: Vec<IpAddr>) -> Result<()> {
    if spool::path(DONE).exists() {
        return Ok(());
    }
    let mut brief = loop {
        match spool::brief()? {
            Some(brief) => break brief,
            None => std::thread::sleep(PAUSE),
        }
    };
    brief.policy.network.engine_host = engine_host;
    let (errand, spool) = (brief.errand.take(), Spool::open()?);
    let remote = Remote {
        brief: &brief,
        entrance: LoopbackPorts::hold(brief.policy.network.routes.len() as u16 + 1)?,
        guests,
    };
    let mut ticket = Ticket::replica(PROJECT.as_ref(), brief.ticket.clone())?;
    let end = match errand.filter(|_| !spool::path(BEGUN).exists()) {
        Some(errand) => work(&remote, &mut ticket, errand, &spool).unwrap_or_else(|error| ending::refusal(&error)),
        None => End {
            status: Status::Interrupted,
            exit: None,
            reason: Some("its gateway was restarted".to_owned()),
        },
    };
    // Until it is unpacked there is no work to lose.
    let pack = || -> Result<()> {
        let mut packed = fs::File::create(spool::path(PACKED))?;
        if spool::path(UNPACKED).exists() {
            io::copy(&mut ticket.pack(&remote)?, &mut packed)?;
        }
        Ok(packed.sync_all()?)
    };
    let unpacked = pack().err().map(|error| error.to_string());
    spool.add(&News::Done {
        end,
        hold: Hold::of(&ticket)?,
        unpacked,
    })?;
    Ok(fs::write(spool::path(DONE), "")?)
}

fn context(brief: &Brief, keys: &Keys, spool: &Spool) -> Context {
    let (mut variables, home, spool) = (gateway_listener::variables(), spool::path("home"), spool.clone());
    keys.routes
        .iter()
        .for_each(|(name, token)| environment::set(&mut variables, name, token));
    let operator = Operator {
        variables,
        home: home.clone(),
        orion_home: home,
        is_root: false,
    };
    let talk = Arc::new(move |line: &str| drop(spool.add(&News::Talk(line.to_owned()))));
    Context {
        policy: brief.policy.clone(),
        ..Context::unconfigured(operator, None, talk)
    }
}

fn work(remote: &Remote<'_>, ticket: &mut Ticket, mut errand: Errand, spool: &Spool) -> Result<End> {
    let (brief, keys) = (remote.brief, wire::read_file::<Keys>(SECRETS, KEYS_FILE)?);
    let mark = |name| fs::File::create(spool::path(name))?.sync_all();
    mark(BEGUN)?;
    ticket.unpack(remote, fs::File::open(spool::path(SENT))?)?;
    mark(UNPACKED).and_then(|()| fs::remove_file(spool::path(SENT)))?;
    if brief.has_agents_md {
        fs::write(ticket.worktree().join("AGENTS.md"), "")?;
    }
    if let Errand::Agent(engagement) = &mut errand {
        engagement.arrive(keys.model.clone());
    }

    // The journal is on the same volume, so whatever fails here fails there too, and stops the run.
    let (context, events) = (context(brief, &keys, spool), spool.clone());
    let observer =
        Arc::new(move |event: &orion_journal::Event, _: &[u8]| drop(events.add(&News::Event(Box::new(event.clone())))));
    let journal = Journal::create(
        &ticket.project.journal(),
        &brief.entry.id,
        ticket.key().as_str(),
        Some(observer),
    )?;
    let spooled = Arc::new(AtomicU64::new(0));
    let sink = |wrap: fn(Bytes) -> News| -> Sink {
        let (spool, spooled) = (spool.clone(), spooled.clone());
        Box::new(
            move |bytes| match spooled.fetch_add(bytes.len() as u64, Ordering::Relaxed) < MAX_TRANSCRIPT {
                true => spool.add(&wrap(Bytes(bytes.to_vec()))),
                false => Ok(()),
            },
        )
    };
    let wiring = |aside| Wiring::Agent {
        prompt: String::new(),
        output: sink(if aside { News::Errors } else { News::Output }),
        errors: sink(News::Errors),
    };
    let (runtime, view) = (runtime()?, remote.view(ticket));
    let ended = runtime.block_on(async {
        let mut supervisor = Supervisor::new(&context, remote, ticket, &journal, &brief.entry, false)?;
        errand.announce(&supervisor)?;
        Bench {
            boundary: remote,
            view: &view,
            early: None,
            wiring: &wiring,
        }
        .work(&mut supervisor, ticket, errand)
        .await
    });
    runtime.shutdown_background();
    journal.sync()?;
    ended
}
