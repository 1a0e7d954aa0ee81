//! Go prints its module proxies and its checksum database.

use std::path::Path;

use super::{Probe, Registries, web_url};

pub fn ask(probe: &Probe<'_>, program: &Path, found: &mut Registries) -> Result<(), String> {
    let output = probe.output(program, &["env", "GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOSUMDB"])?;
    let mut lines = output.lines();
    let mut next = || lines.next().unwrap_or_default();
    let (proxies, checksums) = (next(), next());

    let mut public = String::new();
    for entry in proxies.split_inclusive([',', '|']) {
        let (proxy, separator) = entry.split_at(entry.trim_end_matches([',', '|']).len());
        public.push_str(&web_url(proxy).map_or_else(
            || proxy.to_owned(),
            |url| found.add(&url).as_str().trim_end_matches('/').to_owned(),
        ));
        public.push_str(separator);
    }
    // NAME[+KEY] [URL], or "off".
    let mut words = checksums.split(' ');
    let name = words
        .next()
        .and_then(|word| word.split('+').next())
        .filter(|name| name.contains('.'));
    let database = words
        .next()
        .and_then(web_url)
        .or_else(|| web_url(&format!("https://{}", name?)));
    let checksums = match database.map(|url| found.add(&url)) {
        Some(url) if checksums.contains(' ') => format!("{} {url}", checksums.split(' ').next().unwrap_or_default()),
        _ => checksums.to_owned(),
    };
    let values = [
        ("GOPROXY", public),
        ("GOSUMDB", checksums),
        ("GOPRIVATE", next().to_owned()),
        ("GONOSUMDB", next().to_owned()),
    ];
    found.variables.extend(
        values
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name.to_owned(), value)),
    );
    Ok(())
}
