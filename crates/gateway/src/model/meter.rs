//! Reads token counts out of an answer as it passes. Agents' own figures forget a killed run.

use std::sync::Arc;

use orion_journal::Usage;
use serde_json::Value;

use super::{Account, Answer, Api};

/// The longest event, or unstreamed answer, that is read.
const MAX_EVENT: usize = 16 << 20;

pub struct Meter {
    api: Api,
    is_stream: bool,
    account: Arc<dyn Account>,
    pending: Vec<u8>,
    /// Providers report running totals for an answer.
    so_far: Usage,
    answer: Answer,
}

impl Meter {
    pub fn new(api: Api, is_stream: bool, account: Arc<dyn Account>) -> Self {
        Self {
            api,
            is_stream,
            account,
            pending: Vec::new(),
            so_far: Usage::default(),
            answer: Answer::Cut,
        }
    }

    pub fn read(&mut self, bytes: &[u8]) {
        let before = self.so_far;
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.pending
                .extend_from_slice(&piece[..piece.len().min(MAX_EVENT.saturating_sub(self.pending.len()))]);
            if self.is_stream && piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.pending);
                line.strip_prefix(b"data:").inspect(|data| self.event(data));
            }
        }
        if !self.is_stream && self.pending.trim_ascii_end().ends_with(b"}") {
            let whole = std::mem::take(&mut self.pending);
            self.event(&whole);
            self.pending = whole;
        }
        self.account.spend(self.so_far.combine(before, u64::saturating_sub));
    }

    fn event(&mut self, data: &[u8]) {
        // Nearly all events are text, and are not worth parsing.
        let matters = ["usage", "message_stop", "error", "response.completed"]
            .iter()
            .any(|word| memchr::memmem::find(data, word.as_bytes()).is_some());
        let Some(event) = (matters || !self.is_stream)
            .then(|| serde_json::from_slice::<Value>(data).ok())
            .flatten()
        else {
            return;
        };
        for usage in [
            &event["usage"],
            &event["message"]["usage"],
            &event["response"]["usage"],
            &event["usageMetadata"],
        ] {
            self.so_far = self.so_far.combine(self.usage(usage), u64::max);
        }
        match event["type"].as_str() {
            Some("error" | "response.failed") => {
                let message = [&event["error"], &event["response"]["error"], &event]
                    .iter()
                    .find_map(|error| error["message"].as_str());
                self.answer = Answer::Error {
                    status: 200,
                    message: orion_policy::text::one_line(message.unwrap_or_default(), 300),
                };
            }
            Some("message_stop" | "response.completed" | "response.incomplete") => self.answer = Answer::Whole,
            // These report their tokens with the last event.
            _ if self.api == Api::Chat && event["usage"].is_object() => self.answer = Answer::Whole,
            _ if event["candidates"][0]["finishReason"].is_string() => self.answer = Answer::Whole,
            _ if !self.is_stream => self.answer = Answer::Whole,
            _ => {}
        }
    }

    fn usage(&self, usage: &Value) -> Usage {
        let number = |pointer| usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
        let (input, output) = (number("/input_tokens"), number("/output_tokens"));
        // All but Anthropic count cached tokens among the input.
        let among_input = |input: u64, cache_read, output| Usage {
            input: input.saturating_sub(cache_read),
            output,
            cache_write: 0,
            cache_read,
        };
        match self.api {
            Api::Anthropic => Usage {
                input,
                output,
                cache_write: number("/cache_creation_input_tokens"),
                cache_read: number("/cache_read_input_tokens"),
            },
            Api::OpenAi => among_input(input, number("/input_tokens_details/cached_tokens"), output),
            Api::Chat => among_input(
                number("/prompt_tokens"),
                number("/prompt_tokens_details/cached_tokens"),
                number("/completion_tokens"),
            ),
            Api::Google => {
                let output = number("/candidatesTokenCount").saturating_add(number("/thoughtsTokenCount"));
                among_input(number("/promptTokenCount"), number("/cachedContentTokenCount"), output)
            }
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.account.answered(self.answer.clone());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[derive(Default)]
    struct Sum(Mutex<(Usage, Option<Answer>)>);

    impl Account for Sum {
        fn exhausted(&self) -> Option<String> {
            None
        }
        fn spend(&self, usage: Usage) {
            let mut sum = self.0.lock().unwrap();
            sum.0 = sum.0.combine(usage, u64::saturating_add);
        }
        fn answered(&self, answer: Answer) {
            self.0.lock().unwrap().1 = Some(answer);
        }
    }

    fn metered(api: Api, is_stream: bool, text: &str, piece: usize) -> (Usage, Option<Answer>) {
        let sum = Arc::new(Sum::default());
        let mut meter = Meter::new(api, is_stream, sum.clone());
        text.as_bytes().chunks(piece).for_each(|bytes| meter.read(bytes));
        drop(meter);
        sum.0.lock().unwrap().clone()
    }

    #[test]
    fn running_totals_are_counted_once_however_the_bytes_arrive() {
        let start = "data: {\"message\":{\"usage\":{\"input_tokens\":10,\"output_tokens\":1,\"cache_read_input_tokens\":70}}}\r\n\r\n";
        let whole = format!(
            "{start}data: {{\"usage\":{{\"input_tokens\":10,\"output_tokens\":5}}}}\n\ndata: {{\"type\":\"message_stop\"}}\n\n"
        );
        let usage = |output| Usage {
            input: 10,
            output,
            cache_write: 0,
            cache_read: 70,
        };
        let unstreamed =
            r#"{"usage": {"input_tokens": 80, "input_tokens_details": {"cached_tokens": 70}, "output_tokens": 5}}"#;
        for piece in [1, 7, 1000] {
            assert_eq!(
                metered(Api::Anthropic, true, &whole, piece),
                (usage(5), Some(Answer::Whole))
            );
            assert_eq!(
                metered(Api::Anthropic, true, start, piece),
                (usage(1), Some(Answer::Cut))
            );
            assert_eq!(
                metered(Api::OpenAi, false, unstreamed, piece),
                (usage(5), Some(Answer::Whole))
            );
        }
    }
}
