//! Makes an agent's request, and keeps the receipt.

use std::sync::Arc;

use bytes::Bytes;
use orion_gateway::Fetched;
use orion_policy::text::one_line;
use tokio::sync::Semaphore;
use url::Url;

use super::{error::ToolError, live::LiveMission};
use crate::{
    receipt::Receipt,
    record::{Entry, HttpRequest, HttpResponse, OutgoingRequest},
    scheduler::{Scheduler, SchedulerError},
    store::{Store, StoreError},
};

const MAX_URL: usize = 4096;
const MAX_METHOD: usize = 32;
const MAX_RECEIPTS: usize = 10_000;
const MAX_STORED_BYTES: u64 = 4 << 30;
const STORED_ERROR_LENGTH: usize = 400;
/// How many bytes of a body, and of the headers, the agent is shown at a time.
const SHOWN_BODY: usize = 24 << 10;
const SHOWN_HEADERS: usize = 6 << 10;

/// Each request may hold a whole body in memory.
static REQUEST_SLOTS: Semaphore = Semaphore::const_new(8);

/// A request that was under way when the gateway died is never sent again by itself.
pub fn close_abandoned(scheduler: &mut Scheduler) -> Result<(), SchedulerError> {
    const REASON: &str = "the gateway restarted while the request was under way, so it may or may not have arrived";
    let receipts = &scheduler.state().receipts;
    let under_way = receipts.iter().filter(|receipt| receipt.ended.is_none());
    let ids: Vec<String> = under_way.map(|receipt| receipt.id.clone()).collect();
    for id in ids {
        let reason = REASON.to_owned();
        scheduler.record(Entry::NoResponse { id, reason })?;
    }
    Ok(())
}

/// Sends a request and returns its receipt. A repeated call gets the receipt of the first, and sends nothing.
pub async fn fetch(
    mission: &Arc<LiveMission>,
    task: &str,
    call: &str,
    request: HttpRequest,
) -> Result<Receipt, ToolError> {
    let prepared = PreparedRequest::of(&request)?;
    let receipt_of_call = |scheduler: &Scheduler| {
        let mut receipts = scheduler.state().receipts.iter();
        receipts.rfind(|receipt| receipt.call == call).cloned()
    };

    let is_repeated = receipt_of_call(&mission.scheduler()).is_some();
    if !is_repeated {
        let id = begin(mission, task, call, &request)?;
        let mission = mission.clone();
        // In a task of its own, so that the answer is kept even if Pi dies meanwhile.
        let exchange = tokio::spawn(async move {
            let outcome = prepared.send(&mission).await;
            end(&mission, &id, outcome)
        });
        exchange.await??;
    }

    let ended = mission.wait_for(|scheduler| receipt_of_call(scheduler).filter(|receipt| receipt.ended.is_some()));
    Ok(ended.await)
}

/// Polls a watched URL. It makes no receipt: a poll gets one, through [`keep`], only when it finds something.
pub async fn poll(mission: &LiveMission, request: &HttpRequest) -> Result<Fetched, ToolError> {
    PreparedRequest::of(request)?.send(mission).await
}

/// Makes the receipt of a poll.
pub fn keep(mission: &LiveMission, task: &str, request: &HttpRequest, fetched: Fetched) -> Result<Receipt, ToolError> {
    let no_call = "";
    let id = begin(mission, task, no_call, request)?;
    end(mission, &id, Ok(fetched))?;
    find(mission, &id)
}

pub fn find(mission: &LiveMission, id: &str) -> Result<Receipt, ToolError> {
    let receipt = mission.scheduler().state().receipt(id).cloned();
    receipt.ok_or(ToolError::UnknownReceipt)
}

/// A request that has been checked, so that one which cannot be sent gets no receipt.
struct PreparedRequest {
    url: Url,
    request: http::Request<Bytes>,
}

impl PreparedRequest {
    fn of(request: &HttpRequest) -> Result<Self, ToolError> {
        let url = match Url::parse(&request.url) {
            Ok(url) if matches!(url.scheme(), "http" | "https") && request.url.len() <= MAX_URL => url,
            _ => return Err(ToolError::UnusableUrl { limit: MAX_URL }),
        };
        if request.method == "CONNECT" || request.method.len() > MAX_METHOD {
            return Err(ToolError::UnusableMethod);
        }

        let mut builder = http::Request::builder().method(request.method.as_str());
        for (name, value) in &request.headers {
            builder = builder.header(name, value);
        }
        let request = builder.body(Bytes::from(request.body.clone()))?;
        Ok(Self { url, request })
    }

    async fn send(self, mission: &LiveMission) -> Result<Fetched, ToolError> {
        // Acquiring fails only if the semaphore is closed, and nothing closes it.
        let _slot = REQUEST_SLOTS.acquire().await;
        Ok(mission.gateway.fetch(&mission.client, &self.url, self.request).await?)
    }
}

/// Records a request, and returns the id of its receipt.
fn begin(mission: &LiveMission, task: &str, call: &str, request: &HttpRequest) -> Result<String, ToolError> {
    mission.change(|scheduler| {
        scheduler.active_task(task)?;
        let state = scheduler.state();
        if state.receipts.len() >= MAX_RECEIPTS || state.stored_bytes >= MAX_STORED_BYTES {
            return Err(ToolError::TooManyReceipts { limit: MAX_RECEIPTS });
        }

        let id = format!("r{}", state.receipts.len() + 1);
        scheduler.record(Entry::Request(OutgoingRequest {
            id: id.clone(),
            task: task.to_owned(),
            call: call.to_owned(),
            method: request.method.clone(),
            url: request.url.clone(),
            sent: mission.store.put(&serde_json::to_vec(request)?)?,
        }))?;
        Ok(id)
    })
}

/// Records what became of a request. An answer that cannot be stored counts as none.
fn end(mission: &LiveMission, id: &str, outcome: Result<Fetched, ToolError>) -> Result<(), SchedulerError> {
    let stored = match outcome {
        Ok(fetched) => store_response(&mission.store, fetched).map_err(ToolError::from),
        Err(error) => Err(error),
    };
    let id = id.to_owned();
    mission.record(match stored {
        Ok(served) => Entry::Response { id, served },
        Err(error) => Entry::NoResponse {
            id,
            reason: one_line(&error.to_string(), STORED_ERROR_LENGTH),
        },
    })
}

fn store_response(store: &Store, fetched: Fetched) -> Result<HttpResponse, StoreError> {
    let mut certificates = Vec::new();
    for certificate in &fetched.chain {
        certificates.push(store.put(certificate)?);
    }
    let mut header_lines = Vec::new();
    for (name, value) in fetched.response.headers() {
        header_lines.extend_from_slice(format!("{name}: ").as_bytes());
        header_lines.extend_from_slice(value.as_bytes());
        header_lines.push(b'\n');
    }
    Ok(HttpResponse {
        address: fetched.address,
        status: fetched.response.status().as_u16(),
        certificates,
        headers: store.put(&header_lines)?,
        body: store.put(fetched.response.body())?,
        whole: fetched.whole,
    })
}

/// A receipt as the agent reads it, with the part of its body that begins at the byte `offset`.
pub fn show(store: &Store, receipt: &Receipt, offset: usize) -> Result<String, StoreError> {
    let Receipt { id, method, url, .. } = receipt;
    let Some(response) = &receipt.response else {
        let reason = receipt.failure.as_deref().unwrap_or("it is under way");
        return Ok(format!("Receipt {id}: {method} {url} got no answer: {reason}"));
    };
    let headers = store.get(&response.headers)?;
    let body = store.get(&response.body)?;
    let start = offset.min(body.len());
    let end = offset.saturating_add(SHOWN_BODY).min(body.len());

    let mut text = format!("Receipt {id}: {method} {url} answered {}\n", response.status);
    if start == 0 {
        text += &String::from_utf8_lossy(&headers[..headers.len().min(SHOWN_HEADERS)]);
    }
    text.push('\n');

    let part = &body[start..end];
    if part.contains(&0) {
        text += "(binary data)";
    } else {
        text += &String::from_utf8_lossy(part);
    }

    let length = body.len();
    if end < length {
        text += &format!("\n\n({end} of {length} bytes. For more, call fetch with receipt {id} and offset {end})");
    } else if !response.whole {
        text += "\n\n(the body broke off here, or is over 8 MiB)";
    }
    Ok(text)
}
