//! A scripted model provider that speaks Anthropic's Messages API and OpenAI's Responses API.

mod anthropic;
mod openai;
mod step;
mod stream;
mod usage;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
pub use step::Step;
use usage::Usage;

use crate::{
    http::{Reply, Request},
    lab::Lab,
    site::Site,
};

/// The operator's "real" key, which must never be found inside.
pub const KEY: &str = "sk-ant-api03-MADE-UP-key-SECRET";

/// The `type` of a tool's result, in either API.
const TOOL_RESULT_TYPES: [&str; 3] = ["tool_result", "function_call_output", "custom_tool_call_output"];

pub struct Model {
    pub site: Site,
    total_usage: Arc<Mutex<Usage>>,
}

impl Model {
    /// The input, output, cache-write and cache-read tokens that it has reported.
    pub fn tokens_sent(&self) -> [u64; 4] {
        let total = self.total_usage.lock().expect("the total usage");
        [total.input, total.output, total.cache_write, total.cache_read]
    }

    /// The body of the last request that offered tools.
    pub fn last_request(&self) -> String {
        let requests = self.site.requests();
        let last = requests.iter().rfind(|request| offers_tools(&request.json()));
        String::from_utf8_lossy(&last.expect("a request that offers tools").body).into_owned()
    }
}

impl Lab {
    /// Installs the agents under HOME, as npm would, and points the operator's variables at a scripted provider.
    ///
    /// `script` is given the number of tool results so far in the conversation, and the whole request.
    pub fn model(&mut self, script: impl Fn(usize, &str) -> Step + Send + Sync + 'static) -> Model {
        self.install("node", "~/.nvm/versions/node/v22");
        self.install("agents", "~/.npm-global");
        self.set("ANTHROPIC_BASE_URL", "https://model.test");
        self.set("ANTHROPIC_API_KEY", KEY);
        self.set("OPENAI_BASE_URL", "https://model.test/v1");
        self.set("OPENAI_API_KEY", KEY);
        self.provider(script)
    }

    /// The provider alone, at `model.test`.
    pub fn provider(&self, script: impl Fn(usize, &str) -> Step + Send + Sync + 'static) -> Model {
        let total_usage = Arc::default();
        let shared_usage = Arc::clone(&total_usage);
        let site = self.site_with("model.test", move |request| answer(request, &script, &shared_usage));
        Model { site, total_usage }
    }
}

fn answer(request: &Request, script: &dyn Fn(usize, &str) -> Step, total_usage: &Mutex<Usage>) -> Reply {
    if request.path.contains("count_tokens") {
        return Reply::json(200, &json!({"input_tokens": 1}));
    }

    let body = request.json();
    let body_text = String::from_utf8_lossy(&request.body);
    let tool_results = count_tool_results(&body_text);
    // A request without tools is an agent's own housekeeping, such as asking for a session's title.
    let step = if offers_tools(&body) {
        script(tool_results, &body_text)
    } else {
        Step::say("Title")
    };

    let is_cut = matches!(step, Step::Cut);
    let call_id = format!("call_{tool_results}");
    let mut stream = match step {
        Step::Raw(reply) => return reply,
        step if uses_responses_api(&body) => openai::stream(step, &call_id),
        step => anthropic::stream(step, &call_id, &body_text),
    };
    if is_cut {
        stream.keep_first_event_only();
    }

    total_usage.lock().expect("the total usage").add(stream.usage);
    Reply {
        cut: is_cut,
        ..stream.to_reply()
    }
}

fn count_tool_results(body: &str) -> usize {
    let count = |kind: &str| body.matches(&format!(r#""type":"{kind}""#)).count();
    TOOL_RESULT_TYPES.into_iter().map(count).sum()
}

fn uses_responses_api(body: &Value) -> bool {
    body["input"].is_array()
}

fn offers_tools(body: &Value) -> bool {
    body["tools"][0].is_object() || uses_responses_api(body)
}
