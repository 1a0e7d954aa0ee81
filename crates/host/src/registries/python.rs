//! pip and uv name an index, and the index announces where its files are.

use std::path::{Path, PathBuf};

use url::Url;

use super::{
    error::ProbeError,
    findings::Findings,
    probe::Probe,
    urls::{below, web_url, without_final_slash},
};

/// A project that every public Python index carries.
const SAMPLE_PROJECT: &str = "pip";

/// The sections of pip's settings that apply to `pip install`, the one that wins first.
const PIP_SECTIONS: [&str; 3] = [":env:", "install", "global"];

const PACKAGE_ENDINGS: [&str; 2] = [".whl", ".tar.gz"];

pub fn ask_pip(probe: &Probe<'_>, program: &Path, findings: &mut Findings) -> Result<(), ProbeError> {
    // A Python that cannot provide pip uses no index.
    let Some(pip) = find_pip(probe, program) else {
        return Ok(());
    };
    let settings = probe.stdout_of(&pip, &["config", "list"])?;
    let index = match configured_urls(&settings, "index-url").pop() {
        Some(index) => index,
        None => {
            let help = probe.stdout_of(&pip, &["install", "--help"])?;
            default_index(&help).ok_or(ProbeError::NoIndex)?
        }
    };
    let configured_extras = configured_urls(&settings, "extra-index-url");

    let public_extras: Vec<Url> = configured_extras.iter().map(|url| findings.add_registry(url)).collect();
    let public_index = findings.add_registry(&index);
    findings.add_file("pip.conf", pip_conf(&public_index, &public_extras, &settings));

    for extra in &configured_extras {
        // Ignore errors: an extra index usually holds private packages only, and need not carry the sample project.
        let _ = allow_download_hosts(probe, extra, findings);
    }
    allow_download_hosts(probe, &index, findings)
}

/// `program` is pip, or else Python. Debian's Python may have no pip outside a virtual environment.
fn find_pip(probe: &Probe<'_>, program: &Path) -> Option<PathBuf> {
    if !program.ends_with("python3") {
        return Some(program.to_owned());
    }
    let environment = probe.scratch.join("venv");
    probe
        .stdout_of(program, &["-m", "venv", &environment.to_string_lossy()])
        .ok()?;
    Some(environment.join("bin/pip"))
}

/// The URLs that `key` has in the output of `pip config list`, whose lines are like `global.index-url='URL'`.
fn configured_urls(settings: &str, key: &str) -> Vec<Url> {
    for section in PIP_SECTIONS {
        let prefix = format!("{section}.{key}=");
        if let Some(value) = settings.lines().find_map(|line| line.strip_prefix(&prefix)) {
            let urls = value.trim_matches('\'').replace("\\n", " ");
            return urls.split_whitespace().filter_map(web_url).collect();
        }
    }
    Vec::new()
}

/// Reads `--index-url <url> ... (default URL)`, where the URL may be wrapped over lines.
fn default_index(help: &str) -> Option<Url> {
    let (_, description) = help.split_once("--index-url <url>")?;
    let (_, from_default) = description.split_once("(default")?;
    let (wrapped_url, _) = from_default.split_once(')')?;
    web_url(&wrapped_url.split_whitespace().collect::<String>())
}

fn pip_conf(index: &Url, extras: &[Url], operator_settings: &str) -> String {
    let mut conf = format!("[global]\nindex-url = {index}\n");
    if !extras.is_empty() {
        let urls: Vec<&str> = extras.iter().map(Url::as_str).collect();
        conf += &format!("extra-index-url = {}\n", urls.join(" "));
    }

    // pip uses an index without TLS only if its host is trusted. None is trusted inside unless some are outside.
    let without_tls = extras.iter().chain([index]).filter(|url| url.scheme() == "http");
    let hosts: Vec<&str> = without_tls.filter_map(Url::host_str).collect();
    if !hosts.is_empty() && operator_settings.contains(".trusted-host=") {
        conf += &format!("trusted-host = {}\n", hosts.join(" "));
    }
    conf
}

/// uv prints no default, but names the page that it could not fetch.
pub fn ask_uv(probe: &Probe<'_>, program: &Path, findings: &mut Findings) -> Result<(), ProbeError> {
    let requirements = probe.scratch.join("requirements.in");
    fs_err::write(&requirements, SAMPLE_PROJECT)?;
    let mut command = probe.command(program, &["pip", "compile", "--no-cache", "--no-python-downloads"]);
    command
        .arg(requirements)
        .env("UV_HTTP_RETRIES", "0")
        .env_remove("UV_OFFLINE");

    let recording = probe.record_requests(command)?;
    for endpoint in &recording.requested {
        findings.allow(endpoint);
    }

    let url = index_in_uv_error(&recording.stderr).ok_or(ProbeError::NoIndex)?;
    let index = findings.add_registry(&url);
    let uv_toml = format!("[[index]]\nurl = \"{}\"\ndefault = true\n", without_final_slash(&index));
    findings.add_file("uv/uv.toml", uv_toml);
    allow_download_hosts(probe, &index, findings)
}

fn index_in_uv_error(stderr: &str) -> Option<Url> {
    let page = format!("{SAMPLE_PROJECT}/");
    let words = stderr.split([' ', '\n', '`', '(', ')']);
    words.filter_map(|word| word.strip_suffix(&page)).find_map(web_url)
}

/// Allows the hosts that the sample project's page and its packages are served from.
fn allow_download_hosts(probe: &Probe<'_>, index: &Url, findings: &mut Findings) -> Result<(), ProbeError> {
    let page = probe.download(&below(index, &format!("{SAMPLE_PROJECT}/")))?;
    findings.allow_host_of(&page.url);
    for link in package_links(&page.url, &page.text) {
        findings.allow_host_of(&link);
    }
    Ok(())
}

fn package_links(page: &Url, html: &str) -> Vec<Url> {
    let mut links = Vec::new();
    for after_href in html.split("href=").skip(1) {
        if let Some(target) = after_href.split(['"', '\'']).nth(1)
            && let Ok(link) = page.join(target)
            && PACKAGE_ENDINGS.iter().any(|ending| link.path().ends_with(ending))
        {
            links.push(link);
        }
    }
    links
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_index_is_read_from_wrapped_help() {
        let help = "
            -i, --index-url <url>   Base URL of the index (default
                                    https://index.test/sim
                                    ple). This should";

        let index = default_index(help).unwrap();

        assert_eq!(index.as_str(), "https://index.test/simple");
    }

    #[test]
    fn a_variable_wins_over_pips_settings_file() {
        let settings = "global.index-url='https://file.test/'\n:env:.index-url='https://variable.test/'\n";

        let urls = configured_urls(settings, "index-url");

        assert_eq!(urls, [web_url("https://variable.test/").unwrap()]);
    }

    #[test]
    fn only_links_to_packages_name_a_download_host() {
        let page = "https://index.test/simple/p/".parse().unwrap();
        let html = r#"
            <a href="https://help.test/">help</a>
            <a href="https://files.test/p-1.whl#sha256=0">p</a>
            <a href='../p-1.tar.gz'>"#;

        let links = package_links(&page, html);

        let hosts: Vec<&str> = links.iter().filter_map(Url::host_str).collect();
        assert_eq!(hosts, ["files.test", "index.test"]);
    }
}
