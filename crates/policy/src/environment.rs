//! Builds a sandbox's environment from nothing: only known-safe names and those the operator passed get in.

use std::ffi::{OsStr, OsString};

use crate::{
    Machine, Places, Policy,
    machine::Variables,
    passed_name::{NO_PROXY, PROXY_NAMES},
};
pub use crate::{
    passed_name::{BadPassedName, PassedName},
    variable_name::{BadVariableName, VariableName},
};

/// The user name inside.
pub const USER: &str = "orion";

/// Variables that describe the terminal, the language or a choice of toolchain, and never hold a secret.
const SAFE: &[&str] = &[
    "TERM",
    "COLORTERM",
    "NO_COLOR",
    "CLICOLOR",
    "CLICOLOR_FORCE",
    "FORCE_COLOR",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_MESSAGES",
    "LC_MONETARY",
    "LC_NUMERIC",
    "LC_TIME",
    "TZ",
    "CI",
    "SOURCE_DATE_EPOCH",
    "RUST_BACKTRACE",
    "CARGO_TERM_COLOR",
    "PYENV_VERSION",
    "RBENV_VERSION",
    "NODENV_VERSION",
    "GOTOOLCHAIN",
    "PYTHONUNBUFFERED",
    "PYTHONDONTWRITEBYTECODE",
];

/// The variables by which tools are told of a company's certificate authority.
pub const CA_VARIABLES: [&str; 8] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "CONDA_SSL_VERIFY",
];

/// The variable that moves each tool's cache, and its directory in the workspace's cache.
const CACHES: &[(&str, &str)] = &[
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("pnpm_config_store_dir", "pnpm"),
    ("YARN_GLOBAL_FOLDER", "yarn-berry"),
    ("COREPACK_HOME", "corepack"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("GOMODCACHE", "go-mod"),
    ("CONDA_PKGS_DIRS", "conda"),
    // pip, uv, Yarn 1, Go's build cache, sccache, ccache, Playwright and most others follow this one.
    ("XDG_CACHE_HOME", "xdg"),
];

pub fn set(variables: &mut Variables, name: &str, value: impl AsRef<OsStr>) {
    variables.insert(name.into(), value.as_ref().to_owned());
}

/// What Orion's own commands get inside: no setting can change how they run.
pub fn plain(machine: &Machine, places: &Places) -> Variables {
    let mut variables = machine.variables.clone();
    let path: Vec<&OsStr> = machine.path.iter().map(|dir| dir.as_os_str()).collect();
    set(&mut variables, "PATH", path.join(OsStr::new(":")));
    let temporary = places.temporary();
    for (name, value) in [
        ("HOME", &*places.home()),
        ("USER", USER),
        ("LOGNAME", USER),
        ("TMPDIR", &temporary),
    ] {
        set(&mut variables, name, value);
    }
    // Claude Code, zsh and Apple's developer tools ignore TMPDIR, and the host's own directories are closed.
    for (name, file) in [
        ("CLAUDE_CODE_TMPDIR", ""),
        ("TMPPREFIX", "/zsh"),
        ("xcrun_db", "/xcrun_db"),
    ] {
        variables.extend((!places.are_mounted()).then(|| (name.into(), format!("{temporary}{file}").into())));
    }
    variables
}

/// What a ticket's command gets. `operator` is Orion's own environment.
pub fn build(policy: &Policy, machine: &Machine, places: &Places, operator: &Variables) -> Variables {
    let mut variables = plain(machine, places);
    for (name, dir) in CACHES {
        set(&mut variables, name, format!("{}/{dir}", places.cache()));
    }
    // The cache and the worktree are different mounts, so no hard link can join them.
    set(&mut variables, "UV_LINK_MODE", "copy");
    if machine.has_sccache {
        for (name, value) in [
            ("RUSTC_WRAPPER", "sccache"),
            ("CC", "sccache cc"),
            ("CXX", "sccache c++"),
        ] {
            set(&mut variables, name, value);
        }
    }
    for name in SAFE
        .iter()
        .copied()
        .chain(policy.env.pass.iter().map(|name| name.value.as_str()))
    {
        let is_a_routes_token = policy
            .network
            .routes
            .values()
            .any(|route| route.value.token_variable.as_str() == name);
        if let Some(value) = operator.get(OsStr::new(name)).filter(|_| !is_a_routes_token) {
            set(&mut variables, name, value);
        }
    }
    for (name, value) in &policy.env.set {
        set(&mut variables, name.as_str(), &value.value);
    }
    variables
}

/// Points tools at the gateway's proxy, in both of the spellings that they look for.
pub fn proxy(url: &str) -> Variables {
    let values = [url, url, url, "localhost,127.0.0.1,::1,0.0.0.0,.localhost"];
    let pairs = PROXY_NAMES.into_iter().chain([NO_PROXY]).zip(values);
    pairs
        .flat_map(|(name, value)| {
            [name.to_owned(), name.to_lowercase()].map(|name| (name.into(), OsString::from(value)))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::tests::policy;

    #[test]
    fn only_safe_and_passed_names_come_from_the_operator() {
        let names = [
            "TERM",
            "LC_TOKEN",
            "AWS_SECRET_ACCESS_KEY",
            "NOBODY_KNOWS",
            "SSH_AUTH_SOCK",
            "HOME",
            "WANTED",
            "LD_PRELOAD",
        ];
        let operator = names.map(|name| (name.into(), "outside".into())).into();
        let built = build(
            &policy(r#"{"env": {"pass": ["WANTED"], "set": {"MODE": "test"}}}"#),
            &Machine::default(),
            &Places::default(),
            &operator,
        );
        let copied: Vec<_> = built
            .iter()
            .filter(|(_, value)| *value == "outside")
            .map(|(name, _)| name)
            .collect();
        assert_eq!(copied, ["TERM", "WANTED"]);
        assert_eq!(built[OsStr::new("MODE")], "test");
    }
}
