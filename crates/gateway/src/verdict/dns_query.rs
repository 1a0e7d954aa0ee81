//! Which DNS questions concern an outside host.

use hickory_proto::rr::RecordType;
use orion_policy::Host;

#[derive(Debug, PartialEq, Eq)]
pub enum Question {
    /// The name stands for the sandbox's own loopback.
    Localhost,
    /// An outside host, which the network rules must judge.
    OutsideHost(Host),
    /// The answer is NXDOMAIN, and no refusal is recorded.
    NoSuchName,
}

pub fn classify(name: &str, record_type: RecordType) -> Question {
    let Ok(host @ Host::Name(_)) = name.parse() else {
        return Question::NoSuchName;
    };
    if host.is_loopback() {
        return Question::Localhost;
    }
    // Servers routinely look up their clients' addresses, which is not an attempt to reach the outside.
    if record_type == RecordType::PTR {
        return Question::NoSuchName;
    }
    Question::OutsideHost(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_forward_look_ups_of_outside_names_are_left_to_the_network_rules() {
        let docs = || Question::OutsideHost("docs.test".parse().unwrap());
        let cases = [
            ("docs.test.", RecordType::A, docs()),
            ("Docs.Test.", RecordType::AAAA, docs()),
            ("docs.test.", RecordType::TXT, docs()),
            ("localhost.", RecordType::A, Question::Localhost),
            ("localhost.", RecordType::PTR, Question::Localhost),
            ("1.2.0.192.in-addr.arpa.", RecordType::PTR, Question::NoSuchName),
            ("192.0.2.1", RecordType::A, Question::NoSuchName),
            ("127.0.0.1", RecordType::A, Question::NoSuchName),
            ("not a name", RecordType::A, Question::NoSuchName),
        ];

        for (name, record_type, expected) in cases {
            assert_eq!(classify(name, record_type), expected, "{record_type} {name}");
        }
    }
}
