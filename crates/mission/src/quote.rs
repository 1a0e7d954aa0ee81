//! Finds a quote in bytes that may encode it.
//!
//! That a reply holds the quote is judged strictly. That a request or an old page holds it is judged loosely, since a
//! site may change case, spacing, markup and encoding before it shows a text again.

use std::collections::HashMap;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};

/// Letters and digits in a row that count as the same words.
const WINDOW: usize = 20;
/// The share of a quote, in percent, that makes it not its own.
const MOST: usize = 60;

fn without_tags(text: &str) -> String {
    let mut pieces = text.split('<');
    let first = pieces.next().unwrap_or_default();
    [first]
        .into_iter()
        .chain(pieces.map(|piece| piece.split_once('>').map_or(piece, |(_, rest)| rest)))
        .collect()
}

/// The strings of a JSON document, a line each.
fn json_strings(text: &str) -> Option<String> {
    fn gather(value: &serde_json::Value, into: &mut String) {
        match value {
            serde_json::Value::String(text) => into.extend([text, "\n"]),
            serde_json::Value::Array(items) => items.iter().for_each(|item| gather(item, into)),
            serde_json::Value::Object(fields) => fields.values().for_each(|field| gather(field, into)),
            _ => {}
        }
    }
    let mut strings = String::new();
    gather(&serde_json::from_str(text).ok()?, &mut strings);
    Some(strings)
}

/// A body as it is, and as a reader of its HTML or JSON sees it.
fn readings(text: &str) -> impl Iterator<Item = String> {
    [Some(text.to_owned()), json_strings(text)]
        .into_iter()
        .flatten()
        .flat_map(|text| {
            let decode = |text: &str| html_escape::decode_html_entities(text).into_owned();
            [decode(&text), decode(&without_tags(&text)), text]
        })
}

pub fn is_in(quote: &str, body: &[u8]) -> bool {
    let spaced = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let quote = spaced(quote);
    readings(&String::from_utf8_lossy(body)).any(|reading| spaced(&reading).contains(&quote))
}

fn form_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(&text.replace('+', " "))
        .decode_utf8_lossy()
        .into_owned()
}

/// Whatever runs of base64 or hexadecimal digits in a text decode to.
fn unwrapped(text: &str) -> String {
    let runs = |others: &'static str| {
        text.split(move |c: char| !c.is_ascii_alphanumeric() && !others.contains(c))
            .filter(|run| run.len() >= 8)
    };
    let base64 = runs("+/")
        .chain(runs("-_"))
        .filter_map(|run| STANDARD_NO_PAD.decode(run.replace('-', "+").replace('_', "/")).ok());
    base64
        .chain(runs("").filter_map(|run| hex::decode(run).ok()))
        .filter_map(|bytes| String::from_utf8(bytes).ok())
        .collect()
}

/// Its letters and digits in lower case.
pub fn skeleton(text: &str) -> String {
    text.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// The longest value of a form, a JSON document or a text, which is taken to be what it has to say.
pub fn gist(body: &str) -> String {
    let values = json_strings(body).unwrap_or_else(|| {
        body.split('&')
            .map(|field| form_decoded(field.split_once('=').map_or(field, |(_, value)| value)) + "\n")
            .collect()
    });
    values.lines().map(skeleton).max_by_key(String::len).unwrap_or_default()
}

/// How much of a quote has been found elsewhere.
#[derive(Clone)]
pub struct Coverage<'a> {
    skeleton: &'a str,
    /// Where each window of the quote starts.
    windows: HashMap<&'a [u8], Vec<usize>>,
    covered: Vec<bool>,
}

impl<'a> Coverage<'a> {
    /// `skeleton` is that of the quote, and is not empty.
    pub fn new(skeleton: &'a str) -> Self {
        let mut windows = HashMap::<_, Vec<_>>::new();
        for (start, window) in skeleton.as_bytes().windows(WINDOW.min(skeleton.len())).enumerate() {
            windows.entry(window).or_default().push(start);
        }
        Self {
            skeleton,
            windows,
            covered: vec![false; skeleton.len()],
        }
    }

    fn add(&mut self, text: &str) {
        let width = WINDOW.min(self.skeleton.len());
        for reading in readings(text) {
            for start in skeleton(&reading)
                .as_bytes()
                .windows(width)
                .filter_map(|window| self.windows.get(window))
                .flatten()
            {
                self.covered[*start..*start + width].fill(true);
            }
        }
    }

    pub fn add_page(&mut self, body: &[u8]) {
        self.add(&String::from_utf8_lossy(body));
    }

    /// A part of a request, which its author may have encoded.
    pub fn add_sent(&mut self, text: &str) {
        let unescaped = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        [text, &unescaped, &form_decoded(&unescaped), &unwrapped(&unescaped)]
            .into_iter()
            .for_each(|text| self.add(text));
    }

    pub fn is_most(&self) -> bool {
        self.covered.iter().filter(|covered| **covered).count() * 100 > self.covered.len() * MOST
    }
}
