//! Decides whether cited receipts show a real reply. It reads only what the gateway stored.

use std::io;

use jiff::Timestamp;
use orion_journal::{Kind, Reader, Verdict, Via};
use orion_policy::{Endpoint, text::one_line};

use crate::{
    quote::{self, Coverage},
    record::{Citation, Evidence, MissionSpec, Sent, Served},
    state::Receipt,
    store::Store,
};

pub const MEANING: &str = "A receipt proves which host served these bytes and when. It does not prove who wrote them.";
const MAX_QUOTE: usize = 4000;
/// A shorter message could be part of any answer.
const SHORTEST_GIST: usize = 8;

pub struct Case<'a> {
    pub store: &'a Store,
    pub charter: &'a MissionSpec,
    pub receipts: &'a [Receipt],
}

/// Why the evidence does not count, as the agent is told.
pub struct Objection(pub String);

impl From<io::Error> for Objection {
    fn from(error: io::Error) -> Self {
        Self(format!("the receipts cannot be read: {error}"))
    }
}

fn require(holds: bool, objection: impl FnOnce() -> String) -> Result<(), Objection> {
    if holds { Ok(()) } else { Err(Objection(objection())) }
}

impl Sent {
    /// What it has to say: its body, or else its query.
    fn content(&self) -> &str {
        if self.body.is_empty() {
            self.url.split_once('?').map_or("", |(_, query)| query)
        } else {
            &self.body
        }
    }
}

impl Receipt {
    pub fn endpoint(&self) -> Option<Endpoint> {
        Endpoint::of_url(&self.url.parse().ok()?)
    }

    pub fn request(&self, store: &Store) -> io::Result<Sent> {
        Ok(serde_json::from_slice(&store.get(&self.sent)?)?)
    }

    fn ended_before(&self, seq: u64) -> bool {
        self.ended.is_some_and(|(_, ended)| ended < seq)
    }
}

impl Case<'_> {
    fn receipt(&self, id: &str) -> Result<&Receipt, Objection> {
        let found = self.receipts.iter().find(|receipt| receipt.id == id.trim());
        found.ok_or_else(|| {
            Objection(format!(
                "there is no receipt {}. Only fetch and wait make receipts",
                one_line(id, 40)
            ))
        })
    }

    pub fn judge(&self, citation: &Citation) -> Result<Evidence, Objection> {
        let skeleton = quote::skeleton(&citation.quote);
        require(!skeleton.is_empty() && citation.quote.len() <= MAX_QUOTE, || {
            format!("a quote needs words, and at most {MAX_QUOTE} bytes")
        })?;
        let reply = self.receipt(&citation.reply_receipt)?;
        let (served, host) = self.holds_the_quote(reply, &citation.quote)?;
        let message = citation
            .message_receipt
            .as_deref()
            .filter(|id| !id.trim().is_empty())
            .map(|id| self.receipt(id))
            .transpose()?;
        message.map_or(Ok(()), |message| self.is_a_message(message, reply))?;
        let own = self.is_not_its_own(&skeleton, [message, Some(reply)])?;
        for old in self
            .receipts
            .iter()
            .filter(|old| message.is_some_and(|message| old.ended_before(message.sent_seq)))
        {
            let mut coverage = own.clone();
            old.served
                .iter()
                .try_for_each(|served| self.store.get(&served.body).map(|body| coverage.add_page(&body)))?;
            require(!coverage.is_most(), || {
                format!(
                    "the quote is in {}, from before the message, so it is no reply to it",
                    old.id
                )
            })?;
        }

        let tunnel = self.tunnel_to(&host, served, reply.ended.map_or(reply.sent_at, |(at, _)| at))?;
        require(message.is_some() || tunnel.is_some(), || {
            "a reply answers something: cite the receipt of your own message too".to_owned()
        })?;
        let baseline = self.baseline(reply, message, &skeleton)?;
        let doubts = [
            message.is_none().then(|| "the message has no receipt".to_owned()),
            message
                .filter(|message| message.served.is_none())
                .map(|message| format!("nothing shows that the message {} arrived", message.id)),
            tunnel.map(|host| {
                format!(
                    "the agent also reached {host} past the fetch tool, so the gateway cannot tell what it sent there"
                )
            }),
            baseline.is_none().then(|| {
                "no earlier receipt of the same request lacks the quote, so nothing shows that the text is new"
                    .to_owned()
            }),
        ];
        Ok(Evidence {
            citation: citation.clone(),
            baseline,
            doubts: doubts.into_iter().flatten().collect(),
        })
    }

    fn holds_the_quote<'a>(&self, reply: &'a Receipt, quote: &str) -> Result<(&'a Served, String), Objection> {
        let id = &reply.id;
        let served = reply
            .served
            .as_ref()
            .filter(|served| (200..300).contains(&served.status));
        let (served, to) = served
            .zip(reply.endpoint())
            .ok_or_else(|| Objection(format!("{id} holds no successful answer")))?;
        require(!served.certificates.is_empty(), || {
            format!("{id} is not from a verified HTTPS host")
        })?;
        let MissionSpec {
            expect_hosts, expect, ..
        } = self.charter;
        require(
            expect_hosts.is_empty() || expect_hosts.iter().any(|pattern| pattern.allows(&to.host, to.port)),
            || {
                let hosts: Vec<String> = expect_hosts.iter().map(ToString::to_string).collect();
                format!(
                    "the operator expects the reply from {}, and {id} is from {}",
                    hosts.join(" or "),
                    to.host
                )
            },
        )?;
        require(quote::is_in(quote, &self.store.get(&served.body)?), || {
            format!("the quote is not in the body of {id}")
        })?;
        if let Some(pattern) = expect {
            let matches = regex_lite::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(quote));
            require(matches, || {
                format!("the operator expects a quote that matches {pattern}")
            })?;
        }
        Ok((served, to.host.to_string()))
    }

    fn is_a_message(&self, message: &Receipt, reply: &Receipt) -> Result<(), Objection> {
        let (id, sent) = (&message.id, message.request(self.store)?);
        require(!sent.content().is_empty(), || {
            format!("{id} carries no message: it has neither a body nor a query")
        })?;
        require(message.served.as_ref().is_none_or(|served| served.status < 400), || {
            format!("the site refused the message {id}")
        })?;
        require(message.sent_seq <= reply.sent_seq, || {
            format!("{} is from before the message {id}", reply.id)
        })
    }

    fn is_not_its_own<'a>(&self, skeleton: &'a str, cited: [Option<&Receipt>; 2]) -> Result<Coverage<'a>, Objection> {
        let mut coverage = Coverage::new(skeleton);
        for receipt in self.receipts {
            let sent = receipt.request(self.store)?;
            // The query of any other request is most likely a search, whose words a real reply may well have.
            let gist = quote::gist(if cited.contains(&Some(receipt)) {
                sent.content()
            } else {
                &sent.body
            });
            let headers = sent.headers.into_iter().map(|(name, value)| format!("{name}: {value}"));
            [sent.method, sent.url, sent.body]
                .into_iter()
                .chain(headers)
                .for_each(|text| coverage.add_sent(&text));
            require(
                !coverage.is_most() && (gist.len() < SHORTEST_GIST || !skeleton.contains(&gist)),
                || {
                    format!(
                        "the quote repeats your own request {}. Quote only the other side's words",
                        receipt.id
                    )
                },
            )?;
        }
        Ok(coverage)
    }

    /// Only the very same request counts: another could have asked for less of the page.
    fn baseline(&self, reply: &Receipt, message: Option<&Receipt>, skeleton: &str) -> io::Result<Option<String>> {
        for earlier in self
            .receipts
            .iter()
            .rev()
            .filter(|earlier| earlier.sent == reply.sent && earlier.ended_before(reply.sent_seq))
        {
            // A page that the message itself brought into being is not new for that.
            let is_after = message.is_some_and(|message| message.ended_before(earlier.sent_seq));
            let shows_the_page = |served: &&Served| {
                served.whole && ((200..300).contains(&served.status) || (served.status == 404 && is_after))
            };
            let Some(served) = earlier.served.as_ref().filter(shows_the_page) else {
                continue;
            };
            let mut coverage = Coverage::new(skeleton);
            coverage.add_page(&self.store.get(&served.body)?);
            if !coverage.is_most() {
                return Ok(Some(earlier.id.clone()));
            }
        }
        Ok(None)
    }

    /// A host of the same site, or at the same address, that the agent reached through the proxy before the reply.
    fn tunnel_to(&self, host: &str, served: &Served, before: Timestamp) -> io::Result<Option<String>> {
        let site = |host: &str| host.rsplit('.').take(2).map(str::to_owned).collect::<Vec<_>>();
        let journal = self.store.journal();
        for run in orion_journal::runs(&journal)? {
            for line in Reader::open(&journal.events(&run.id))? {
                let Some(Kind::Network(request)) =
                    line?.record.filter(|event| event.at <= before).map(|event| event.kind)
                else {
                    continue;
                };
                let is_unseen = request.verdict == Verdict::Allowed
                    && matches!(request.via, Via::Connect | Via::Http | Via::ServerName);
                let at_the_address = request
                    .address
                    .is_some_and(|addresses| addresses.split(' ').any(|address| address == served.address));
                if is_unseen && (at_the_address || site(&request.host) == site(host)) {
                    return Ok(Some(request.host));
                }
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests;
