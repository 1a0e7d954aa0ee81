//! pip and uv name an index, and the index announces where its files are.

use std::path::Path;

use url::Url;

use super::{Probe, Registries, below, web_url};

/// A project that every Python index carries.
const SAMPLE: &str = "pip";

pub fn pip(probe: &Probe<'_>, program: &Path, found: &mut Registries) -> Result<(), String> {
    let mut program = program.to_owned();
    // Debian's Python may have no pip outside a virtual environment.
    if program.ends_with("python3") {
        let environment = probe.scratch.join("venv");
        if probe
            .output(&program, &["-m", "venv", &environment.to_string_lossy()])
            .is_err()
        {
            return Ok(());
        }
        program = environment.join("bin/pip");
    }
    let settings = probe.output(&program, &["config", "list"])?;
    let configured = |key: &str| -> Vec<Url> {
        let value = |section: &str| {
            settings
                .lines()
                .find_map(|line| line.strip_prefix(&format!("{section}.{key}=")))
        };
        let value = [":env:", "install", "global"]
            .into_iter()
            .find_map(value)
            .unwrap_or_default();
        value
            .replace("\\n", " ")
            .trim_matches('\'')
            .split_whitespace()
            .filter_map(web_url)
            .collect()
    };
    let index = match configured("index-url").pop() {
        Some(index) => index,
        None => default_index(&probe.output(&program, &["install", "--help"])?).ok_or("it names no index")?,
    };
    let extras = configured("extra-index-url");
    let extra_urls: Vec<String> = extras.iter().map(|url| found.add(url).into()).collect();
    let mut conf = format!("[global]\nindex-url = {}\n", found.add(&index));
    if !extra_urls.is_empty() {
        conf.push_str(&format!("extra-index-url = {}\n", extra_urls.join(" ")));
    }
    let insecure: Vec<&str> = extras
        .iter()
        .chain([&index])
        .filter(|url| url.scheme() == "http")
        .filter_map(Url::host_str)
        .collect();
    if !insecure.is_empty() && settings.contains(".trusted-host=") {
        conf.push_str(&format!("trusted-host = {}\n", insecure.join(" ")));
    }
    found.files.insert("pip.conf".to_owned(), conf);
    // An extra index usually holds private packages only, and need not carry the sample.
    extras
        .iter()
        .for_each(|extra| drop(add_download_hosts(probe, extra, found)));
    add_download_hosts(probe, &index, found)
}

fn default_index(help: &str) -> Option<Url> {
    let (_, described) = help.split_once("--index-url <url>")?;
    let (_, default) = described.split_once("(default")?;
    web_url(&default.split_once(')')?.0.split_whitespace().collect::<String>())
}

/// uv prints no default, but names the page that it could not fetch.
pub fn uv(probe: &Probe<'_>, program: &Path, found: &mut Registries) -> Result<(), String> {
    let wanted = probe.scratch.join("requirements.in");
    fs_err::write(&wanted, SAMPLE).map_err(|error| error.to_string())?;
    let mut command = probe.command(program, &["pip", "compile", "--no-cache", "--no-python-downloads"]);
    command.arg(wanted).env("UV_HTTP_RETRIES", "0").env_remove("UV_OFFLINE");
    let (asked, said) = probe.record(command)?;
    asked.iter().for_each(|endpoint| found.add_host(endpoint));

    let mut words = said.stderr.split([' ', '\n', '`', '(', ')']);
    let index = words
        .find_map(|word| web_url(word.strip_suffix(&format!("{SAMPLE}/"))?))
        .ok_or("it names no index")?;
    let index = found.add(&index);
    found.files.insert(
        "uv/uv.toml".to_owned(),
        format!(
            "[[index]]\nurl = \"{}\"\ndefault = true\n",
            index.as_str().trim_end_matches('/')
        ),
    );
    add_download_hosts(probe, &index, found)
}

fn add_download_hosts(probe: &Probe<'_>, index: &Url, found: &mut Registries) -> Result<(), String> {
    let (page, html) = (probe.fetch)(&below(index, &format!("{SAMPLE}/")))?;
    found.add(&page);
    file_links(&page, &html).iter().for_each(|link| drop(found.add(link)));
    Ok(())
}

fn file_links(page: &Url, html: &str) -> Vec<Url> {
    let links = html
        .split("href=")
        .skip(1)
        .filter_map(|rest| page.join(rest.split(['"', '\'']).nth(1)?).ok());
    links
        .filter(|link| [".whl", ".tar.gz"].iter().any(|ending| link.path().ends_with(ending)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_index_is_read_from_wrapped_help() {
        let help = "  -i, --index-url <url>   Base URL of the index (default\n      https://index.test/sim\n  ple). This should";
        assert_eq!(default_index(help).unwrap().as_str(), "https://index.test/simple");
    }

    #[test]
    fn only_links_to_packages_name_a_download_host() {
        let html = r#"<a href="https://help.test/">help</a><a href="https://files.test/p-1.whl#sha256=0">p</a><a href='../p-1.tar.gz'>"#;
        let links = file_links(&"https://index.test/simple/p/".parse().unwrap(), html);
        assert_eq!(
            links.iter().filter_map(Url::host_str).collect::<Vec<_>>(),
            ["files.test", "index.test"]
        );
    }
}
