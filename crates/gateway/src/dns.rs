//! The DNS stub. It asks no other server: an allowed name gets a loopback address of its own, on which the gateway
//! listens, and any other name does not exist. Tools that ignore the proxy variables work through it.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    net::{Ipv4Addr, SocketAddrV4},
    sync::Arc,
    time::{Duration, Instant},
};

use hickory_proto::{
    op::{Message, MessageType, OpCode, ResponseCode},
    rr::{RData, Record, RecordType},
};
use orion_journal::Via;
use orion_policy::{Endpoint, Host};
use tokio::{net::UdpSocket, task::JoinSet};

use crate::{Gateway, NetworkNamespace, listen, proxy};

pub const DNS_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 53);
/// Names get the addresses from here on, in 127.64.0.0/10.
pub const FIRST_NAME_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 64, 0, 1);

/// Names with listeners in one sandbox. Later ones get SERVFAIL, and stay reachable through the proxy.
const MAX_NAMES: usize = 1024;
/// Resolvers ask for A and AAAA together; that is one refusal.
const SAME_LOOKUP: Duration = Duration::from_millis(100);

pub struct Stub {
    gateway: Arc<Gateway>,
    inside: Arc<dyn NetworkNamespace>,
    socket: UdpSocket,
    names: HashMap<Host, (Ipv4Addr, BTreeSet<u16>)>,
    listeners: JoinSet<()>,
    last_refused: Option<(Host, RecordType, Instant)>,
}

impl Stub {
    pub fn bind(gateway: Arc<Gateway>, inside: Arc<dyn NetworkNamespace>) -> io::Result<Self> {
        let socket = listen::udp(&*inside, (DNS_ADDRESS, 53).into())?;
        Ok(Self {
            gateway,
            inside,
            socket,
            names: HashMap::new(),
            listeners: JoinSet::new(),
            last_refused: None,
        })
    }

    pub async fn serve(mut self) {
        let mut packet = [0; 1500];
        loop {
            if let Ok((length, client)) = self.socket.recv_from(&mut packet).await
                && let Some(reply) = self.reply(&packet[..length])
            {
                let _ = self.socket.send_to(&reply, client).await;
            }
        }
    }

    fn reply(&mut self, packet: &[u8]) -> Option<Vec<u8>> {
        let request = Message::from_vec(packet)
            .ok()
            .filter(|request| request.metadata.message_type == MessageType::Query)?;
        let mut reply = Message::response(request.metadata.id, request.metadata.op_code);
        reply.metadata.recursion_desired = request.metadata.recursion_desired;
        reply.metadata.recursion_available = true;
        reply.metadata.authoritative = true;
        let ([query], OpCode::Query) = (&request.queries[..], request.metadata.op_code) else {
            reply.metadata.response_code = ResponseCode::NotImp;
            return reply.to_vec().ok();
        };
        reply.add_query(query.clone());
        match self.look_up(&query.name.to_ascii(), query.query_type) {
            Ok(address) if query.query_type == RecordType::A => {
                reply.add_answer(Record::from_rdata(query.name.clone(), 30, RData::A(address.into())));
            }
            Ok(_) => {}
            Err(code) => reply.metadata.response_code = code,
        }
        reply.to_vec().ok()
    }

    fn look_up(&mut self, name: &str, kind: RecordType) -> Result<Ipv4Addr, ResponseCode> {
        let host = match name.parse() {
            Ok(host @ Host::Name(_)) if host.is_loopback() => return Ok(Ipv4Addr::LOCALHOST),
            // Servers look up their clients' addresses all the time. That is no attempt to get out.
            Ok(host @ Host::Name(_)) if kind != RecordType::PTR => host,
            _ => return Err(ResponseCode::NXDomain),
        };
        // A grant may have added a port to a name that is allowed already.
        self.gateway.read_grants();
        match self.gateway.rules(|network| network.judge_name(&host)) {
            Ok(ports) => self.listen(host, ports).ok_or(ResponseCode::ServFail),
            Err(refusal) => {
                let twin = self
                    .last_refused
                    .take()
                    .is_some_and(|last| last.0 == host && last.1 != kind && last.2.elapsed() < SAME_LOOKUP);
                if !twin {
                    self.gateway.refuse(&host, None, Via::Dns, &refusal);
                    self.last_refused = Some((host, kind, Instant::now()));
                }
                Err(ResponseCode::NXDomain)
            }
        }
    }

    /// Listeners open at the first look-up, because each takes its port from a server inside that binds 0.0.0.0.
    fn listen(&mut self, host: Host, ports: BTreeSet<u16>) -> Option<Ipv4Addr> {
        let count = self.names.len();
        if count >= MAX_NAMES && !self.names.contains_key(&host) {
            return None;
        }
        let fresh = Ipv4Addr::from_bits(FIRST_NAME_ADDRESS.to_bits() + count as u32);
        let (address, open) = self.names.entry(host.clone()).or_insert((fresh, BTreeSet::new()));
        for port in &ports - &*open {
            let to = Endpoint {
                host: host.clone(),
                port,
            };
            match listen::tcp(&*self.inside, SocketAddrV4::new(*address, port).into()) {
                Ok(listener) => {
                    let serve = move |gateway, client| proxy::serve_direct(gateway, client, to.clone());
                    self.listeners.spawn(self.gateway.clone().accept(listener, serve));
                    open.insert(port);
                }
                Err(error) => {
                    let message = format!(
                        "{to} cannot be reached directly: its port is not free inside ({error}). \
                         Bind the server inside to 127.0.0.1, or go through the proxy"
                    );
                    self.gateway.deny(&to, Via::Direct, "port-in-use", message);
                    // The name would lead to that server.
                    return None;
                }
            }
        }
        Some(*address)
    }
}
