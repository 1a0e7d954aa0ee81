//! The lab's DNS server, which remembers every name that it is asked.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, UdpSocket},
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use hickory_proto::{
    op::{Message, OpCode, ResponseCode},
    rr::{RData, Record, RecordType},
};

use crate::network::in_hosts_namespace;

const DNS_PORT: u16 = 53;
const MAX_PACKET_BYTES: usize = 1500;
/// No client may cache an answer, as the next may differ.
const TIME_TO_LIVE: u32 = 0;

pub struct Dns {
    zone: Arc<Mutex<Zone>>,
}

impl Dns {
    pub(crate) fn start(address: Ipv4Addr) -> Self {
        let socket = in_hosts_namespace(|| UdpSocket::bind((address, DNS_PORT))).expect("the lab's DNS port");
        let zone = Arc::default();
        let server = Self {
            zone: Arc::clone(&zone),
        };
        thread::spawn(move || server.serve(&socket));
        Self { zone }
    }

    /// Successive look-ups of `name` get these answers in turn, and then the last one for good.
    pub fn answer(&self, name: &str, answers: &[&[Ipv4Addr]]) {
        let answers = answers.iter().map(|addresses| addresses.to_vec()).collect();
        self.zone().answers.insert(name.to_owned(), answers);
    }

    /// Whether any name that contains `text` was looked up.
    pub fn was_asked(&self, text: &str) -> bool {
        self.zone().asked.iter().any(|name| name.contains(text))
    }

    fn serve(&self, socket: &UdpSocket) {
        let mut packet = [0; MAX_PACKET_BYTES];
        while let Ok((length, client)) = socket.recv_from(&mut packet) {
            if let Some(reply) = self.zone().reply(&packet[..length]) {
                // The client may have gone, and the server must go on.
                let _ = socket.send_to(&reply, client);
            }
        }
    }

    fn zone(&self) -> MutexGuard<'_, Zone> {
        self.zone.lock().expect("the zone")
    }
}

#[derive(Default)]
struct Zone {
    /// For each name, the answers that are still to be given.
    answers: HashMap<String, Vec<Vec<Ipv4Addr>>>,
    asked: Vec<String>,
}

impl Zone {
    /// `None` if the packet is not a query.
    fn reply(&mut self, packet: &[u8]) -> Option<Vec<u8>> {
        let request = Message::from_vec(packet).ok()?;
        let query = request.queries.first()?;
        let name = query.name.to_ascii().trim_end_matches('.').to_lowercase();

        let mut reply = Message::response(request.metadata.id, OpCode::Query);
        reply.metadata.recursion_available = true;
        reply.add_query(query.clone());
        match self.answers.get_mut(&name) {
            None => reply.metadata.response_code = ResponseCode::NXDomain,
            Some(answers) if query.query_type == RecordType::A => {
                for address in next_answer(answers) {
                    let data = RData::A(address.into());
                    reply.add_answer(Record::from_rdata(query.name.clone(), TIME_TO_LIVE, data));
                }
            }
            // The name exists, but has no record of this type.
            Some(_) => {}
        }

        self.asked.push(name);
        reply.to_vec().ok()
    }
}

fn next_answer(answers: &mut Vec<Vec<Ipv4Addr>>) -> Vec<Ipv4Addr> {
    if answers.len() > 1 {
        answers.remove(0)
    } else {
        answers[0].clone()
    }
}
