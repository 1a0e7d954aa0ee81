//! Setting up missions, and waiting for them.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    lab::Lab,
    model::{KEY, Model, Step},
    wait::comes_true_within,
};

const STATUS_TIMEOUT: Duration = Duration::from_secs(240);
const STATUS_INTERVAL: Duration = Duration::from_millis(700);

impl Lab {
    /// A scripted provider, and `orion mission init` for it. Missions then run on the image `lab-ready`.
    pub fn mission_model(&self, script: impl Fn(usize, &str) -> Step + Send + Sync + 'static) -> Model {
        self.configure(json!({"mission": {"image": "lab-ready"}}));
        let init = "orion mission init --model anthropic/claude-sonnet-5 --base-url https://model.test";
        self.sh(&format!("echo {KEY} | {init}")).ok();
        self.provider(script)
    }

    /// Waits until `orion mission status --json` meets a condition, and returns it.
    #[track_caller]
    pub fn mission_once(&self, name: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        let is_met = comes_true_within(STATUS_TIMEOUT, STATUS_INTERVAL, || {
            // The command prints no JSON while the mission's engine is down.
            let printed = self.orion(&["mission", "status", name, "--json"]).stdout;
            status = serde_json::from_str(&printed).unwrap_or_default();
            condition(&status)
        });
        assert!(is_met, "{status:#}\n{}", self.orion(&["mission", "logs", name]).stdout);
        status
    }
}
