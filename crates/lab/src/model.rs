//! A scripted model provider that speaks Anthropic's Messages API and OpenAI's Responses API.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::{Lab, Reply, Request, Site};

/// The operator's "real" key, which must never be found inside.
pub const KEY: &str = "sk-ant-api03-MADE-UP-key-SECRET";

/// The input, output, cache-write and cache-read tokens of every answer.
const USAGE: [u64; 4] = [100, 20, 7, 1000];

pub enum Step {
    Bash(String),
    Write(String, String),
    Read(String),
    Say(String),
    /// Any of Pi's tools, by its name and arguments.
    Tool(&'static str, Value),
    /// An answer that breaks off after its first event.
    Cut,
    Raw(Reply),
}

impl Step {
    pub fn bash(command: &str) -> Self {
        Self::Bash(command.to_owned())
    }

    pub fn write(path: &str, text: &str) -> Self {
        Self::Write(path.to_owned(), text.to_owned())
    }

    pub fn say(text: &str) -> Self {
        Self::Say(text.to_owned())
    }

    pub fn error(status: u16, message: &str) -> Reply {
        Reply::json(
            status,
            &json!({"type": "error", "error": {"type": "lab_error", "message": message}}),
        )
    }
}

pub struct Model {
    pub site: Site,
    sent: Arc<Mutex<[u64; 4]>>,
}

impl Model {
    /// The input, output, cache-write and cache-read tokens that it has reported.
    pub fn tokens_sent(&self) -> [u64; 4] {
        *self.sent.lock().expect("the count")
    }

    /// The body of the last request that offered tools.
    pub fn last_request(&self) -> String {
        let requests = self.site.requests();
        let last = requests
            .iter()
            .rfind(|request| offers_tools(&request.json()))
            .expect("a request");
        String::from_utf8_lossy(&last.body).into_owned()
    }
}

impl Lab {
    /// Installs the agents under HOME, as npm would, and points the operator's variables at a scripted provider.
    ///
    /// `script` is given the number of tool results so far in the conversation, and the whole request.
    pub fn model(&mut self, script: impl Fn(usize, &str) -> Step + Send + Sync + 'static) -> Model {
        self.install("node", "~/.nvm/versions/node/v22");
        self.install("agents", "~/.npm-global");
        for (name, value) in [
            ("ANTHROPIC_BASE_URL", "https://model.test"),
            ("OPENAI_BASE_URL", "https://model.test/v1"),
            ("ANTHROPIC_API_KEY", KEY),
            ("OPENAI_API_KEY", KEY),
        ] {
            self.set(name, value);
        }
        self.provider(script)
    }

    /// The provider alone, at `model.test`.
    pub fn provider(&self, script: impl Fn(usize, &str) -> Step + Send + Sync + 'static) -> Model {
        let sent = Arc::<Mutex<[u64; 4]>>::default();
        let count = sent.clone();
        let site = self.site_with("model.test", move |request| {
            let (reply, usage) = answer(request, &script);
            count
                .lock()
                .expect("the count")
                .iter_mut()
                .zip(usage)
                .for_each(|(sum, tokens)| *sum += tokens);
            reply
        });
        Model { site, sent }
    }
}

fn offers_tools(body: &Value) -> bool {
    body["tools"][0].is_object() || body["input"].is_array()
}

fn answer(request: &Request, script: &dyn Fn(usize, &str) -> Step) -> (Reply, [u64; 4]) {
    let (body, text) = (request.json(), String::from_utf8_lossy(&request.body));
    if request.path.contains("count_tokens") {
        return (Reply::json(200, &json!({"input_tokens": 1})), [0; 4]);
    }
    let results: usize = ["tool_result", "function_call_output", "custom_tool_call_output"]
        .iter()
        .map(|kind| text.matches(&format!("\"type\":\"{kind}\"")).count())
        .sum();
    let step = if offers_tools(&body) {
        script(results, &text)
    } else {
        Step::say("Title")
    };
    let (id, cut, is_openai) = (
        format!("call_{results}"),
        matches!(step, Step::Cut),
        body["input"].is_array(),
    );
    let [input, output, cache_write, cache_read] = USAGE;
    let (events, usage) = match step {
        Step::Raw(reply) => return (reply, [0; 4]),
        step if is_openai => (
            openai(step, &id),
            if cut { [0; 4] } else { [input, output, 0, cache_read] },
        ),
        step => (
            anthropic(step, &id, text.contains("\"name\":\"Bash\"")),
            [input, if cut { 1 } else { output }, cache_write, cache_read],
        ),
    };
    let event = |event: &Value| {
        format!(
            "event: {}\ndata: {event}\n\n",
            event["type"].as_str().unwrap_or_default()
        )
        .into_bytes()
    };
    let parts = events
        .iter()
        .take(if cut { 1 } else { usize::MAX })
        .map(event)
        .collect();
    (
        Reply {
            parts,
            cut,
            ..Reply::ok("").header("content-type", "text/event-stream")
        },
        usage,
    )
}

fn anthropic(step: Step, id: &str, is_claude: bool) -> Vec<Value> {
    let path_field = if is_claude { "file_path" } else { "path" };
    let tool = |name: &str, input: Value| {
        let name = if is_claude {
            name.to_owned()
        } else {
            name.to_lowercase()
        };
        (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        )
    };
    let text = |text: &str| {
        (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        )
    };
    let (block, delta, stop) = match step {
        Step::Bash(command) => tool("Bash", json!({"command": command})),
        Step::Write(path, content) => tool("Write", json!({path_field: path, "content": content})),
        Step::Read(path) => tool("Read", json!({path_field: path})),
        Step::Tool(name, input) => tool(name, input),
        Step::Say(words) => text(&words),
        Step::Cut | Step::Raw(_) => text(""),
    };
    let [input, output, cache_write, cache_read] = USAGE;
    let usage = json!({"input_tokens": input, "output_tokens": 1, "cache_creation_input_tokens": cache_write, "cache_read_input_tokens": cache_read});
    vec![
        json!({"type": "message_start", "message": {"id": format!("msg_{id}_{stop}"), "type": "message", "role": "assistant", "model": "lab", "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": output}}),
        json!({"type": "message_stop"}),
    ]
}

fn openai(step: Step, id: &str) -> Vec<Value> {
    let shell = |command: String| json!({"type": "function_call", "call_id": id, "name": "exec_command", "arguments": json!({"cmd": command}).to_string()});
    let text = |text: &str| json!({"type": "message", "id": format!("msg_{id}"), "role": "assistant", "content": [{"type": "output_text", "text": text}]});
    let item = match step {
        Step::Bash(command) => shell(command),
        Step::Read(path) => shell(format!("cat {path}")),
        Step::Write(path, content) => {
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n+{content}\n*** End Patch\n");
            json!({"type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": patch})
        }
        Step::Tool(name, input) => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})
        }
        Step::Say(words) => text(&words),
        Step::Cut | Step::Raw(_) => text(""),
    };
    let [input, output, _, cached] = USAGE;
    let usage = json!({"input_tokens": input + cached, "input_tokens_details": {"cached_tokens": cached}, "output_tokens": output, "total_tokens": input + cached + output});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "status": "completed", "usage": usage}}),
    ]
}
