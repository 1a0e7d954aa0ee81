use orion_policy::mounts::{Mount, View};

use super::*;
use crate::Launcher;

/// The rules after the base, with each parameter's value in its place, and the profile's own text.
fn profile(mounts: Vec<Mount>, ports: Ports<'_>) -> (String, String) {
    let view = View::default().with(mounts);
    let launcher = Launcher::Seatbelt(ports);
    let spec = Spec {
        program: "/x".as_ref(),
        launcher,
        orion: "/o".as_ref(),
        view: &view,
        as_root: false,
        memory: 1,
        processes: 1,
    };
    let real = |path: &Path| {
        path.strip_prefix("/tmp")
            .map_or(path.to_owned(), |rest| Path::new("/private/tmp").join(rest))
    };
    let arguments: Vec<String> = arguments(&spec, ports, &real)
        .into_iter()
        .map(|it| it.into_string().unwrap())
        .collect();
    assert_eq!(arguments[arguments.len() - 3..], ["--", "/o", "__init"]);
    let mut rules = arguments[1].strip_prefix(include_str!("base.sb")).unwrap().to_owned();
    for pair in arguments[2..arguments.len() - 3].chunks(2) {
        let (name, value) = pair[1].split_once('=').filter(|_| pair[0] == "-D").unwrap();
        rules = rules.replace(&format!("(param \"{name}\")"), value);
    }
    (rules.replace(READ, "READ"), arguments[1].clone())
}

#[test]
fn deeper_rules_come_later_and_links_lead_to_what_is_allowed() {
    let mounts = vec![
        Mount::read_only("/w/.git".as_ref(), ""),
        Mount::writable("/w".as_ref(), ""),
        Mount::new("/w/secret", Source::EmptyDir, ""),
        Mount::new("/tmp/p/ticket", Source::ReadOnly("/s/shown".into()), ""),
    ];
    let expected = r#"(allow READ (subpath /o)) (deny file-write* (subpath /o))
(allow READ file-write* (subpath /w)) (deny file-write-unlink (literal /w)) (allow network-bind network-inbound network-outbound (subpath /w))
(allow READ (subpath /w/.git)) (deny file-write* (subpath /w/.git))
(deny READ file-write* network* (subpath /w/secret))
(allow READ (subpath /s/shown)) (deny file-write* (subpath /s/shown))
(allow file-read-metadata (literal /private/tmp/p/ticket)) (deny file-write* (literal /private/tmp/p/ticket))
(allow file-read-metadata (literal /))
(allow file-read-metadata (literal /private))
(allow file-read-metadata (literal /private/tmp))
(allow file-read-metadata (literal /private/tmp/p))
(allow file-read-metadata (literal /s))
(allow file-read-metadata (literal /w))
(allow network-bind network-inbound (local ip "localhost:5432")) (allow network-outbound (remote ip "localhost:5432"))
"#;
    assert_eq!(profile(mounts, Ports::Only(&[5432])).0, expected);
}

#[test]
fn no_path_is_part_of_the_profiles_text() {
    let path = "/a \"b\"))(allow default)(x PATH";
    let (rules, text) = profile(vec![Mount::writable(path.as_ref(), "")], Ports::All);
    assert!(rules.contains(path) && rules.ends_with("(remote ip \"localhost:*\"))\n"));
    assert!(!text.contains("allow default"));
}

#[test]
fn the_base_denies_by_default_and_opens_no_network_or_keychain() {
    let (_, text) = profile(Vec::new(), Ports::Only(&[]));
    let rules: String = text.lines().filter(|line| !line.starts_with(';')).collect();
    assert!(rules.starts_with("(version 1)(deny default)"));
    assert_eq!(rules.matches('(').count(), rules.matches(')').count());
    for word in [
        "network",
        "SecurityServer",
        "securityd",
        "Keychain",
        "mDNSResponder",
        "procargs",
        "/Users",
        "launchservices",
    ] {
        assert!(!rules.contains(word), "{word}");
    }
}
