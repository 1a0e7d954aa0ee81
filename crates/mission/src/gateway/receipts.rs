//! Makes an agent's request, and keeps the receipt.

use std::sync::Arc;

use orion_gateway::Fetched;
use orion_policy::text::one_line;

use super::Mission;
use crate::{
    record::{Entry, Sent, Served},
    scheduler::{Refusable, Scheduler},
    state::Receipt,
};

const MAX_URL: usize = 4096;
const MAX_RECEIPTS: usize = 10_000;
const MAX_STORED: u64 = 4 << 30;
/// Each may hold a whole body in memory.
static AT_ONCE: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(8);
/// Bytes of a body that the agent is shown at a time.
const SHOWN: usize = 24 << 10;

fn text(error: impl ToString) -> String {
    error.to_string()
}

/// A request that was under way when the gateway died is never sent again by itself.
pub fn close_abandoned(scheduler: &mut Scheduler) -> Refusable<()> {
    let open: Vec<String> = scheduler
        .state
        .receipts
        .iter()
        .filter(|receipt| receipt.ended.is_none())
        .map(|receipt| receipt.id.clone())
        .collect();
    let reason = "the gateway restarted while the request was under way, so it may or may not have arrived";
    open.into_iter().try_for_each(|id| {
        scheduler.record(Entry::NoResponse {
            id,
            reason: reason.to_owned(),
        })
    })
}

fn prepare(sent: &Sent) -> Refusable<(url::Url, http::Request<bytes::Bytes>)> {
    let url = sent
        .url
        .parse()
        .ok()
        .filter(|url: &url::Url| matches!(url.scheme(), "http" | "https") && sent.url.len() <= MAX_URL);
    let url = url.ok_or(format!(
        "url must be an http:// or https:// URL of at most {MAX_URL} bytes"
    ))?;
    if sent.method == "CONNECT" || sent.method.len() > 32 {
        return Err("that is not a method for a request".to_owned());
    }
    let request = sent.headers.iter().fold(
        http::Request::builder().method(&*sent.method),
        |request, (name, value)| request.header(name, value),
    );
    Ok((
        url,
        request
            .body(sent.body.clone().into())
            .map_err(|error| format!("the request is malformed: {error}"))?,
    ))
}

impl Mission {
    /// With no receipt. A watch's looks get one only when they find something.
    pub(super) async fn look(&self, sent: &Sent) -> Refusable<Fetched> {
        let ((url, request), _slot) = (prepare(sent)?, AT_ONCE.acquire().await.map_err(text)?);
        self.gateway.fetch(&self.client, &url, request).await.map_err(text)
    }

    /// Returns the new receipt's id.
    pub(super) fn begin_receipt(&self, task: &str, call: &str, sent: &Sent) -> Refusable<String> {
        self.change(|scheduler| {
            scheduler.at_work(task)?;
            if scheduler.state.receipts.len() >= MAX_RECEIPTS || scheduler.state.stored_bytes >= MAX_STORED {
                return Err(format!(
                    "a mission has at most {MAX_RECEIPTS} receipts, of 4 GiB together"
                ));
            }
            let id = format!("r{}", scheduler.state.receipts.len() + 1);
            let (method, url) = (sent.method.clone(), sent.url.clone());
            let sent = self.store.put(&serde_json::to_vec(sent).map_err(text)?).map_err(text)?;
            scheduler
                .record(Entry::Request {
                    id: id.clone(),
                    task: task.to_owned(),
                    call: call.to_owned(),
                    method,
                    url,
                    sent,
                })
                .map(|()| id)
        })
    }

    pub(super) fn end_receipt(&self, id: &str, outcome: Refusable<Fetched>) -> Refusable<()> {
        let keep = |Fetched {
                        address,
                        chain,
                        response,
                        whole,
                    }| {
            let headers = response
                .headers()
                .iter()
                .flat_map(|(name, value)| [name.as_ref(), b": ".as_slice(), value.as_bytes(), b"\n"]);
            Ok::<_, std::io::Error>(Served {
                status: response.status().as_u16(),
                certificates: chain
                    .iter()
                    .map(|certificate| self.store.put(certificate))
                    .collect::<Result<_, _>>()?,
                headers: self.store.put(&headers.collect::<Vec<_>>().concat())?,
                body: self.store.put(response.body())?,
                address,
                whole,
            })
        };
        let entry = match outcome.and_then(|fetched| keep(fetched).map_err(text)) {
            Ok(served) => Entry::Response {
                id: id.to_owned(),
                served,
            },
            Err(reason) => Entry::NoResponse {
                id: id.to_owned(),
                reason: one_line(&reason, 400),
            },
        };
        self.change(|scheduler| scheduler.record(entry))
    }

    /// Sends the request, unless this call has sent it already.
    pub(super) async fn fetch(self: &Arc<Self>, task: &str, call: &str, sent: Sent) -> Refusable<Receipt> {
        prepare(&sent)?;
        let receipt = || {
            self.scheduler()
                .state
                .receipts
                .iter()
                .rfind(|receipt| receipt.call == call)
                .cloned()
        };
        if receipt().is_none() {
            let (id, mission) = (self.begin_receipt(task, call, &sent)?, self.clone());
            // In a task of its own, so that the answer is kept even if Pi dies meanwhile.
            tokio::spawn(async move { mission.end_receipt(&id, mission.look(&sent).await) })
                .await
                .map_err(text)??;
        }
        self.changed
            .subscribe()
            .wait_for(|()| receipt().is_some_and(|receipt| receipt.ended.is_some()))
            .await
            .map_err(text)?;
        receipt().ok_or_else(String::new)
    }

    /// A receipt as the agent reads it.
    pub(super) fn show(&self, receipt: &Receipt, offset: usize) -> Refusable<String> {
        let Receipt { id, method, url, .. } = receipt;
        let Some(served) = &receipt.served else {
            return Ok(format!(
                "Receipt {id}: {method} {url} got no answer: {}",
                receipt.failure.as_deref().unwrap_or("it is under way")
            ));
        };
        let (headers, body) = (
            self.store.get(&served.headers).map_err(text)?,
            self.store.get(&served.body).map_err(text)?,
        );
        let (start, end) = (offset.min(body.len()), offset.saturating_add(SHOWN).min(body.len()));
        let headers = String::from_utf8_lossy(&headers[..if start == 0 { headers.len().min(SHOWN / 4) } else { 0 }]);
        let shown = if body[start..end].contains(&0) {
            "(binary data)".into()
        } else {
            String::from_utf8_lossy(&body[start..end])
        };
        let rest = match (end < body.len(), served.whole) {
            (true, _) => {
                format!(
                    "\n\n({end} of {} bytes. For more, call fetch with receipt {id} and offset {end})",
                    body.len()
                )
            }
            (false, false) => "\n\n(the body broke off here, or is over 8 MiB)".to_owned(),
            (false, true) => String::new(),
        };
        Ok(format!(
            "Receipt {id}: {method} {url} answered {}\n{headers}\n{shown}{rest}",
            served.status
        ))
    }
}
