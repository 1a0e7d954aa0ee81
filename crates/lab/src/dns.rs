//! The lab's DNS server, which remembers every name that it is asked.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, UdpSocket},
    sync::{Arc, Mutex},
};

use hickory_proto::{
    op::{Message, OpCode, ResponseCode},
    rr::{RData, Record, RecordType},
};

#[derive(Default)]
struct Zone {
    answers: HashMap<String, Vec<Vec<Ipv4Addr>>>,
    asked: Vec<String>,
}

pub struct Dns(Arc<Mutex<Zone>>);

impl Dns {
    pub(crate) fn start(address: Ipv4Addr) -> Self {
        let socket = crate::far_away(|| UdpSocket::bind((address, 53))).expect("the lab's DNS port");
        let zone = Arc::<Mutex<Zone>>::default();
        let served = zone.clone();
        std::thread::spawn(move || {
            let mut packet = [0; 1500];
            while let Ok((length, client)) = socket.recv_from(&mut packet) {
                if let Some(reply) = served.lock().expect("the zone").reply(&packet[..length]) {
                    let _ = socket.send_to(&reply, client);
                }
            }
        });
        Self(zone)
    }

    /// Successive look-ups of `name` get these answers in turn, and then the last one for good.
    pub fn answer(&self, name: &str, answers: &[&[Ipv4Addr]]) {
        self.0
            .lock()
            .expect("the zone")
            .answers
            .insert(name.to_owned(), answers.iter().map(|answer| answer.to_vec()).collect());
    }

    pub fn was_asked(&self, text: &str) -> bool {
        self.0
            .lock()
            .expect("the zone")
            .asked
            .iter()
            .any(|name| name.contains(text))
    }
}

impl Zone {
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
                let answer = if answers.len() > 1 {
                    answers.remove(0)
                } else {
                    answers[0].clone()
                };
                reply.add_answers(
                    answer
                        .into_iter()
                        .map(|address| Record::from_rdata(query.name.clone(), 0, RData::A(address.into()))),
                );
            }
            Some(_) => {}
        }
        self.asked.push(name);
        reply.to_vec().ok()
    }
}
