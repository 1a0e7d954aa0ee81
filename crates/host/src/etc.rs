//! Prepares the one directory that a sandbox sees as `/etc`: listed, world-readable parts of the host's, and files of
//! Orion's own. It is kept under `ORION_HOME` and made anew when a source changes, and daily for changes deeper down.

use std::{
    collections::BTreeMap,
    fs::File,
    io,
    net::Ipv4Addr,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use fs_err as fs;
use orion_policy::{
    Places,
    environment::{self, CA_VARIABLES, USER},
    machine::Variables,
    mounts::{Mount, Source},
};

use crate::{HostError, Operator, stamp::Stamp};

const COPIED: &str = "alternatives ssl/certs ssl/openssl.cnf ssl/cert.pem ssl/ca-bundle.pem pki/tls/certs pki/tls/cert.pem \
    pki/tls/openssl.cnf pki/tls/openssl.d pki/ca-trust pki/java ca-certificates crypto-policies gnutls ld.so.cache ld.so.conf \
    ld.so.conf.d localtime timezone locale.alias locale.conf os-release debian_version lsb-release redhat-release \
    mime.types protocols services rpc fonts terminfo inputrc magic shells gai.conf manpath.config groff xml sgml gdb vim nanorc \
    maven/m2.conf maven/logging m2.conf chromium chromium.d R php texmf";

/// Directories whose names carry a version.
const COPIED_FAMILIES: [&str; 3] = ["java", "python3", "ImageMagick"];

const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const BUNDLE: &str = "orion/ca.pem";
const EMPTY: &str = "orion/empty";

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_FILE: u64 = 8 << 20;

pub struct EtcRequest<'a> {
    /// The user and group as seen inside.
    pub ids: (u32, u32),
    pub nameserver: Ipv4Addr,
    /// More files, by their path below `/etc`.
    pub files: &'a BTreeMap<String, String>,
}

pub struct Etc {
    dir: PathBuf,
    has_bundle: bool,
    /// A shared lock that keeps the directory from being swept.
    _in_use: File,
}

impl Etc {
    pub fn prepare(operator: &Operator, request: &EtcRequest<'_>) -> Result<Self, HostError> {
        let authorities: Vec<PathBuf> = CA_VARIABLES
            .iter()
            .filter_map(|name| operator.variable(name))
            .map(PathBuf::from)
            .collect();
        let authorities: Vec<PathBuf> = authorities.into_iter().filter(|path| path.is_absolute()).collect();
        let mut files = generated(request);
        files.extend(request.files.clone());

        let mut stamp = Stamp::new();
        stamp.bytes((SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / DAY.as_secs()).to_le_bytes());
        files
            .iter()
            .for_each(|(name, content)| stamp.bytes([name.as_str(), content].join("\0")));
        ["", "alternatives", "ssl/certs", "ld.so.cache", "localtime"]
            .iter()
            .for_each(|name| stamp.file(&Path::new("/etc").join(name)));
        authorities
            .iter()
            .map(PathBuf::as_path)
            .chain(SYSTEM_BUNDLES.map(Path::new))
            .for_each(|path| stamp.file(path));

        let parent = operator.orion_home.join("host");
        let dir = parent.join(format!("etc-{}", stamp.finish()));
        if !dir.exists() {
            fs::create_dir_all(&parent)?;
            let turn = File::open(&parent)?;
            turn.lock()?;
            if !dir.exists() {
                sweep(&parent);
                let draft = tempfile::Builder::new().prefix("etc-draft-").tempdir_in(&parent)?;
                build(draft.path(), &files, &authorities)?;
                fs::rename(draft.keep(), &dir)?;
            }
        }
        let in_use = File::open(&dir)?;
        in_use.lock_shared()?;
        Ok(Self {
            dir,
            has_bundle: !authorities.is_empty(),
            _in_use: in_use,
        })
    }

    pub fn mounts(&self) -> [Mount; 2] {
        // Cargo reads `.cargo/config.toml` in every directory above a project, the root included.
        [
            Mount::new("/etc", Source::ReadOnly(self.dir.clone()), "system"),
            Mount::new("/.cargo", Source::Link("etc/cargo".into()), "cargo"),
        ]
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn empty_file(&self) -> PathBuf {
        self.dir.join(EMPTY)
    }

    /// Points every tool at the operator's certificate authorities, if they named any. `at` is where this is seen.
    pub fn variables(&self, at: &Path) -> Variables {
        let mut variables = Variables::new();
        for name in CA_VARIABLES.iter().filter(|_| self.has_bundle) {
            environment::set(&mut variables, name, at.join(BUNDLE));
        }
        variables
    }
}

fn generated(request: &EtcRequest<'_>) -> BTreeMap<String, String> {
    let ((uid, gid), home) = (request.ids, Places::default().home());
    // Codex runs its commands in the shell that this file names, and models write them for bash.
    let shell = if Path::new("/bin/bash").exists() {
        "/bin/bash"
    } else {
        "/bin/sh"
    };
    let files = [
        (
            "passwd",
            format!(
                "{USER}:x:{uid}:{gid}:Orion:{home}:{shell}\nroot:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
            ),
        ),
        ("group", format!("{USER}:x:{gid}:\nroot:x:0:\nnogroup:x:65534:\n")),
        (
            "hosts",
            "127.0.0.1 localhost orion\n::1 localhost ip6-localhost\n".to_owned(),
        ),
        ("hostname", "orion\n".to_owned()),
        ("machine-id", format!("{:032x}\n", 1)),
        (
            "resolv.conf",
            format!("nameserver {}\noptions timeout:2 attempts:2\n", request.nameserver),
        ),
        (
            "nsswitch.conf",
            "passwd: files\ngroup: files\nhosts: files dns\nprotocols: files\nservices: files\n".to_owned(),
        ),
        // A distribution's own would reset PATH in login shells.
        (
            "profile",
            "[ -n \"${BASH-}\" ] && [ -n \"${PS1-}\" ] && . /etc/bash.bashrc\ntrue\n".to_owned(),
        ),
        ("bash.bashrc", "PS1='[orion ${ORION_KEY-}] \\W\\$ '\n".to_owned()),
        ("maven/settings.xml", "<settings/>\n".to_owned()),
        ("cargo/config.toml", String::new()),
        (EMPTY, String::new()),
    ];
    files
        .into_iter()
        .map(|(name, content)| (name.to_owned(), content))
        .collect()
}

fn build(dir: &Path, files: &BTreeMap<String, String>, authorities: &[PathBuf]) -> io::Result<()> {
    let listed = fs::read_dir("/etc")?
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let families = listed.filter(|name| COPIED_FAMILIES.iter().any(|family| name.starts_with(family)));
    for name in COPIED.split_whitespace().map(str::to_owned).chain(families) {
        copy(&Path::new("/etc").join(&name), &dir.join(&name), 0)?;
    }
    for (name, content) in files {
        write(&dir.join(name), content.as_bytes())?;
    }
    if !authorities.is_empty() {
        let system = SYSTEM_BUNDLES.iter().map(Path::new).find(|bundle| bundle.exists());
        write(
            &dir.join(BUNDLE),
            certificates(system.into_iter().chain(authorities.iter().map(PathBuf::as_path))).as_bytes(),
        )?;
    }
    // The agents read their managed settings here.
    for agent in orion_agents::Agent::all().filter_map(|agent| agent.etc_directory) {
        fs::os::unix::fs::symlink(Path::new(&Places::default().ticket()).join(agent), dir.join(agent))?;
    }
    fs::os::unix::fs::symlink("../proc/self/mounts", dir.join("mtab"))
}

fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, content)
}

/// A source that is missing, private or unreadable is left out. Only a failure to write is an error.
fn copy(from: &Path, to: &Path, depth: u8) -> io::Result<()> {
    let is_shown = |real: PathBuf| {
        ["/usr", "/etc", "/lib", "/bin", "/sbin", "/nix/store"]
            .iter()
            .any(|shown| real.starts_with(shown))
    };
    if let Ok(target) = from.read_link()
        && (from.starts_with("/etc/alternatives") || from.canonicalize().map_or(true, is_shown))
    {
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        return fs::os::unix::fs::symlink(target, to);
    }
    let Some(found) = from
        .metadata()
        .ok()
        .filter(|found| found.permissions().mode() & 0o004 != 0 && depth < 8)
    else {
        return Ok(());
    };
    if found.is_dir() {
        fs::create_dir_all(to)?;
        let mut entries = from.read_dir().into_iter().flatten().flatten();
        return entries.try_for_each(|entry| copy(&entry.path(), &to.join(entry.file_name()), depth + 1));
    }
    let name = from.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let suspect = name.contains("password") || [".key", ".p12", ".pfx"].iter().any(|ending| name.ends_with(ending));
    let content = (found.is_file() && found.len() <= MAX_FILE && !suspect)
        .then(|| std::fs::read(from).ok())
        .flatten();
    match content {
        Some(content) if !String::from_utf8_lossy(&content).contains("PRIVATE KEY-----") => write(to, &content),
        _ => Ok(()),
    }
}

/// The certificates in `files`, once each, and nothing else: people keep a client key in the same file.
fn certificates<'a>(files: impl Iterator<Item = &'a Path>) -> String {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let (mut seen, mut bundle) = (std::collections::HashSet::new(), String::new());
    for text in files.filter_map(|file| std::fs::read(file).ok()) {
        for (body, _) in String::from_utf8_lossy(&text)
            .split(BEGIN)
            .skip(1)
            .filter_map(|rest| rest.split_once(END))
        {
            if !body.contains("-----") && seen.insert(body.to_owned()) {
                bundle.extend([BEGIN, body, END, "\n"]);
            }
        }
    }
    bundle
}

/// Removes cached answers that are out of date and not in use.
fn sweep(parent: &Path) {
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        let age = entry
            .metadata()
            .and_then(|found| found.modified())
            .ok()
            .and_then(|changed| changed.elapsed().ok())
            .unwrap_or_default();
        if entry.path().is_file() && age > 30 * DAY {
            let _ = fs::remove_file(entry.path());
        } else if age > 2 * DAY && File::open(entry.path()).is_ok_and(|dir| dir.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_beside_a_certificate_stays_out_of_the_bundle() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        fs::write(
            file.path(),
            format!("{certificate}-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n"),
        )
        .unwrap();
        assert_eq!(certificates([file.path(), file.path()].into_iter()), certificate);
    }

    #[test]
    fn private_files_and_keys_are_not_copied() {
        let (from, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let source = from.path().join("certs");
        for (name, mode, content) in [
            ("ok.pem", 0o644, "x"),
            ("own.pem", 0o600, "x"),
            ("both.pem", 0o644, "-----BEGIN PRIVATE KEY-----"),
        ] {
            write(&source.join(name), content.as_bytes()).unwrap();
            fs::set_permissions(source.join(name), std::fs::Permissions::from_mode(mode)).unwrap();
        }
        fs::set_permissions(&source, std::fs::Permissions::from_mode(0o755)).unwrap();
        copy(&source, to.path(), 0).unwrap();
        assert_eq!(
            to.path()
                .read_dir()
                .unwrap()
                .map(|entry| entry.unwrap().file_name())
                .collect::<Vec<_>>(),
            ["ok.pem"]
        );
    }
}
