//! How each contender runs a command, with one host allowed.

use std::process::Command;

use orion_lab::Lab;
use serde_json::json;

pub const HOST: &str = "bulk.test";
pub const SQUID: &str = "http://127.0.0.1:3128";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contender {
    Direct,
    Orion,
    Squid,
    Codex,
    SandboxRuntime,
}

pub fn install(lab: &mut Lab) {
    lab.install("node", "~/node");
    lab.install("agents", "~/agents");
    lab.install("peers", "~/peers");
    // Orion mounts what is on PATH, so the peers are only on their own.
    lab.set("PATH", "/srv/bin:/usr/local/bin:/usr/bin:/bin");
    lab.mount(
        &std::env::current_exe().expect("this program"),
        "/srv/bin/peers".as_ref(),
    );
    lab.configure(json!({"network": {"allow": [HOST]}}));
    let filesystem = json!({"denyRead": [], "allowWrite": ["."], "denyWrite": []});
    lab.write(
        "~/.srt-settings.json",
        json!({"network": {"allowedDomains": [HOST], "deniedDomains": []}, "filesystem": filesystem}).to_string(),
    );
    lab.write(
        "~/.codex/config.toml",
        format!(
            "default_permissions = 'bench'\n[features]\nnetwork_proxy = true\n[permissions.bench]\nextends = ':workspace'\n\
             [permissions.bench.network]\nenabled = true\nallow_local_binding = true\n[permissions.bench.network.domains]\n'{HOST}' = 'allow'\n"
        ),
    );
    lab.write(
        "~/squid.conf",
        format!(
            "http_port 127.0.0.1:3128\nacl bulk dstdomain {HOST}\nhttp_access allow bulk\nhttp_access deny all\ncache deny all\npid_filename none\n\
             access_log stdio:/srv/home/squid.log\ncache_log /dev/null\npinger_enable off\nmax_filedescriptors 4096\nvisible_hostname lab\nshutdown_lifetime 0 seconds\n"
        ),
    );
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Orion => "Orion",
            Self::Squid => "squid",
            Self::Codex => "Codex",
            Self::SandboxRuntime => "sandbox-runtime",
        }
    }

    pub fn run(self, lab: &Lab, key: &str, argv: &[&str]) -> Command {
        let before: &[&str] = match self {
            Self::Direct | Self::Squid => &[],
            Self::Orion => &["orion", "run", key, "--"],
            Self::Codex => &["codex", "sandbox", "--"],
            Self::SandboxRuntime => &["srt"],
        };
        let argv = [before, argv].concat();
        let mut command = lab.command(argv[0]);
        match self {
            Self::Squid => command.env("HTTPS_PROXY", SQUID),
            Self::Codex | Self::SandboxRuntime => command.env("OPENSSL_CONF", "/dev/null").env(
                "PATH",
                "/srv/home/agents/bin:/srv/home/peers/bin:/srv/home/node/bin:/srv/bin:/usr/bin:/bin",
            ),
            Self::Direct | Self::Orion => &mut command,
        }
        .args(&argv[1..]);
        command
    }
}
