//! Go prints its module proxies and its checksum database.

use std::path::Path;

use super::{
    error::ProbeError,
    findings::Findings,
    probe::Probe,
    urls::{web_url, without_final_slash},
};

const VARIABLES: [&str; 4] = ["GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOSUMDB"];
const PROXY_SEPARATORS: [char; 2] = [',', '|'];

pub fn ask_go(probe: &Probe<'_>, program: &Path, findings: &mut Findings) -> Result<(), ProbeError> {
    let mut arguments = vec!["env"];
    arguments.extend(VARIABLES);
    let output = probe.stdout_of(program, &arguments)?;

    // Go prints one line for each variable that it is asked about.
    for (name, value) in VARIABLES.into_iter().zip(output.lines()) {
        let value_inside = match name {
            "GOPROXY" => add_proxies(value, findings),
            "GOSUMDB" => add_checksum_database(value, findings),
            _ => value.to_owned(),
        };
        if !value_inside.is_empty() {
            findings.set_variable(name, &value_inside);
        }
    }
    Ok(())
}

/// Allows the proxies in the list `goproxy`, and returns the list without logins. A word such as `direct` stays.
fn add_proxies(goproxy: &str, findings: &mut Findings) -> String {
    let mut public = String::new();
    for entry in goproxy.split_inclusive(PROXY_SEPARATORS) {
        let proxy = entry.trim_end_matches(PROXY_SEPARATORS);
        let separator = &entry[proxy.len()..];
        match web_url(proxy) {
            Some(url) => public += without_final_slash(&findings.add_registry(&url)),
            None => public += proxy,
        }
        public += separator;
    }
    public
}

/// Allows the database in `gosumdb`, which is `NAME[+KEY] [URL]` or `off`, and returns that without a login.
fn add_checksum_database(gosumdb: &str, findings: &mut Findings) -> String {
    let mut words = gosumdb.split(' ');
    let name_and_key = words.next().unwrap_or_default();
    let stated_url = words.next();
    let name = name_and_key.split('+').next().unwrap_or_default();

    let mut url = stated_url.and_then(web_url);
    if url.is_none() && name.contains('.') {
        url = web_url(&format!("https://{name}"));
    }
    let Some(url) = url else {
        return gosumdb.to_owned();
    };

    let database = findings.add_registry(&url);
    match stated_url {
        Some(_) => format!("{name_and_key} {database}"),
        None => gosumdb.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(findings: &Findings) -> Vec<String> {
        findings.hosts.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_list_of_proxies_keeps_its_form_and_loses_its_logins() {
        let mut findings = Findings::default();

        let public = add_proxies("https://me:hunter2@a.test/|https://b.test/go,direct", &mut findings);

        assert_eq!(public, "https://a.test|https://b.test/go,direct");
        assert_eq!(hosts(&findings), ["a.test", "b.test"]);
    }

    #[test]
    fn a_checksum_database_is_at_its_url_or_else_at_its_name() {
        for (gosumdb, expected, expected_hosts) in [
            ("off", "off", vec![]),
            ("sums.test+key", "sums.test+key", vec!["sums.test"]),
            (
                "sums.test+key https://me:hunter2@a.test/",
                "sums.test+key https://a.test/",
                vec!["a.test"],
            ),
        ] {
            let mut findings = Findings::default();

            let public = add_checksum_database(gosumdb, &mut findings);

            assert_eq!(public, expected);
            assert_eq!(hosts(&findings), expected_hosts, "{gosumdb}");
        }
    }
}
