//! Reports: one HTML page with no script, which loads nothing. The templates escape every value.

pub mod mission;
pub mod ticket;

use std::{
    io::{self, Write},
    path::PathBuf,
};

use crate::error::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::json;

use crate::{
    cli::Report,
    output::{print, print_json},
};

fn frame(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

/// `default` is under `ORION_HOME`, as Orion puts no file into a checkout unasked.
pub fn deliver(html: &str, arguments: &Report, default: PathBuf) -> Result<u8> {
    let path = std::path::absolute(arguments.output.clone().unwrap_or(default))?;
    match &arguments.output {
        Some(named) if named.as_os_str() == "-" => return Ok(io::stdout().write_all(html.as_bytes()).map(|()| 0)?),
        _ => orion_workspace::write_atomically(&path, html.as_bytes())?,
    }
    if arguments.format.json {
        print_json(&json!({"path": path.to_string_lossy()}))
    } else {
        print(&path.to_string_lossy())
    }
    .map(|()| 0)
}
