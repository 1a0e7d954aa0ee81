//! Recognises installed toolchains, and lists the parts of each that a sandbox needs.
//!
//! Only listed subdirectories are shown, never a toolchain's whole root: that is where token files live.

use std::path::{Path, PathBuf};

use orion_policy::{
    Machine, environment,
    machine::{Located, Share},
    mounts::SYSTEM,
};

use crate::{Operator, locate, which};

const SYSTEM_PATHS: [&str; 9] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/sys/devices/system/cpu",
];

/// They lead to the Xcode or the Command Line Tools that `/usr/bin/git` and its kin run from.
const DEVELOPER_LINKS: [&str; 4] = [
    "/var/select/developer_dir",
    "/var/db/xcode_select_link",
    "/Applications/Xcode.app",
    "/Library/Developer/CommandLineTools",
];

/// Programs that are often a link from a PATH directory into an installation elsewhere.
const LINKED_PROGRAMS: [&str; 12] = [
    "node", "npm", "pnpm", "yarn", "python3", "conda", "go", "java", "mvn", "gradle", "cargo", "git",
];

const PREFIX: &[&str] = &["bin", "lib", "lib64", "libexec", "include", "share"];

struct Layout {
    name: &'static str,
    /// All of these exist in the installation's root, which is the parent of its PATH directory.
    markers: &'static [&'static str],
    parts: &'static [&'static [&'static str]],
    /// Set to the root inside.
    variable: Option<&'static str>,
}

const fn layout(
    name: &'static str,
    markers: &'static [&'static str],
    parts: &'static [&'static [&'static str]],
    variable: Option<&'static str>,
) -> Layout {
    Layout {
        name,
        markers,
        parts,
        variable,
    }
}

const SHIMS: &[&str] = &["shims", "bin", "libexec", "versions", "version", "plugins"];

/// The first match decides.
const LAYOUTS: &[Layout] = &[
    layout("pyenv", &["libexec/pyenv"], &[SHIMS, &["pyenv.d"]], Some("PYENV_ROOT")),
    layout("rbenv", &["libexec/rbenv"], &[SHIMS, &["rbenv.d"]], Some("RBENV_ROOT")),
    layout(
        "nodenv",
        &["libexec/nodenv"],
        &[SHIMS, &["nodenv.d"]],
        Some("NODENV_ROOT"),
    ),
    layout(
        "volta",
        &["tools/image"],
        &[&["bin", "tools", "layout.v3", "layout.v4"]],
        Some("VOLTA_HOME"),
    ),
    layout(
        "homebrew",
        &["Cellar"],
        &[
            PREFIX,
            &["Cellar", "opt", "sbin", "etc/openssl@3", "etc/ca-certificates"],
        ],
        None,
    ),
    layout(
        "conda",
        &["conda-meta"],
        &[
            PREFIX,
            &[
                "condabin",
                "conda-meta",
                "envs",
                "ssl",
                "go",
                "etc/profile.d",
                "etc/conda",
                "x86_64-conda-linux-gnu",
                "aarch64-conda-linux-gnu",
            ],
        ],
        None,
    ),
    layout(
        "go",
        &["pkg/tool", "VERSION"],
        &[&["bin", "pkg", "src", "lib", "api", "misc", "go.env", "VERSION"]],
        None,
    ),
    layout(
        "java",
        &["release", "bin/java"],
        &[&["bin", "lib", "conf", "include", "jmods", "jre", "release"]],
        None,
    ),
    layout(
        "maven",
        &["bin/mvn", "boot"],
        &[&["bin", "boot", "lib", "conf/logging"]],
        None,
    ),
    layout("gradle", &["bin/gradle", "lib"], &[&["bin", "lib"]], None),
    layout("virtualenv", &["pyvenv.cfg"], &[PREFIX, &["pyvenv.cfg"]], None),
    layout("node", &["lib/node_modules"], &[&["bin", "lib", "include"]], None),
    layout("python", &["bin/python3", "lib"], &[PREFIX], None),
    layout("rust", &["lib/rustlib"], &[PREFIX], None),
    layout("git", &["libexec/git-core"], &[PREFIX], None),
];

/// `~/.local` holds keyrings and browser data beside tools, so only these parts of it are shown.
const USER_LOCAL: &[&str] = &[
    "lib",
    "share/uv/python",
    "share/uv/tools",
    "share/pipx/venvs",
    "pipx/venvs",
    "share/claude/versions",
];

struct Finder<'a> {
    operator: &'a Operator,
    machine: &'a mut Machine,
    roots: Vec<PathBuf>,
}

pub fn find(operator: &Operator, path: &[Located], machine: &mut Machine) {
    let mut finder = Finder {
        operator,
        machine,
        roots: Vec::new(),
    };
    for system in SYSTEM_PATHS {
        finder.share(Path::new(system), SYSTEM);
    }
    for tools in DEVELOPER_LINKS
        .iter()
        .filter(|_| cfg!(target_os = "macos"))
        .filter_map(|link| locate(link.as_ref()))
    {
        let bundle = tools
            .real
            .ancestors()
            .find(|dir| dir.extension().is_some_and(|extension| extension == "app"));
        finder.share(bundle.unwrap_or(&tools.real), SYSTEM);
    }
    for dir in path {
        finder.share(&dir.named, "PATH");
        finder.installation(&dir.named);
        finder.installation(&dir.real);
    }
    let agents = orion_agents::Agent::all().map(|agent| agent.name);
    for program in LINKED_PROGRAMS.into_iter().chain(agents) {
        if let Some(real) = which(finder.machine, program).and_then(|path| path.canonicalize().ok()) {
            finder.program(&real);
        }
    }
    if let Some(java) = operator
        .variable("JAVA_HOME")
        .map(Path::new)
        .filter(|java| java.is_absolute())
    {
        finder.installation(&java.join("bin"));
        environment::set(&mut finder.machine.variables, "JAVA_HOME", java);
    }
    finder.rustup();
    finder.uv();
    machine.has_sccache = which(machine, "sccache").is_some();
}

fn is_system(path: &Path) -> bool {
    SYSTEM_PATHS.iter().any(|system| path.starts_with(system))
}

impl Finder<'_> {
    fn share(&mut self, path: &Path, reason: &'static str) {
        let known = self.machine.shares.iter().any(|share| share.path.named == path);
        if let Some(path) = (!known)
            .then(|| locate(path))
            .flatten()
            .filter(|path| !self.machine.is_off_limits(&path.real))
        {
            self.machine.shares.push(Share { path, reason });
        }
    }

    /// Shows the installation that the directory of programs `bin` belongs to.
    fn installation(&mut self, bin: &Path) {
        let Some(root) = bin
            .parent()
            .filter(|root| !self.roots.iter().any(|known| known == root))
        else {
            return;
        };
        self.roots.push(root.to_owned());
        let real = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        if self.operator.home.starts_with(&real)
            || ["/usr", "/usr/local"].iter().any(|shared| real == Path::new(shared))
        {
            return;
        }
        if real == self.operator.home.join(".local") || root.ends_with(".local") {
            return USER_LOCAL
                .iter()
                .for_each(|part| self.share(&root.join(part), "~/.local"));
        }
        let Some(layout) = LAYOUTS
            .iter()
            .find(|layout| layout.markers.iter().all(|marker| root.join(marker).exists()))
        else {
            return;
        };
        for part in layout.parts.iter().copied().flatten() {
            self.share(&root.join(part), layout.name);
        }
        if let Some(variable) = layout.variable {
            environment::set(&mut self.machine.variables, variable, root);
        }
        // A virtual environment is useless without the interpreter that it links to.
        if let ("virtualenv", Ok(interpreter)) = (layout.name, root.join("bin/python").canonicalize()) {
            self.program(&interpreter);
        }
    }

    /// Shows what a program needs when it lies outside every PATH directory.
    fn program(&mut self, real: &Path) {
        if is_system(real)
            || self
                .machine
                .shares
                .iter()
                .any(|share| real.starts_with(&share.path.real))
        {
            return;
        }
        match real.ancestors().filter(|dir| dir.ends_with("node_modules")).last() {
            Some(packages) => self.share(packages, "node"),
            None => {
                real.parent().into_iter().for_each(|bin| self.installation(bin));
                self.share(real, "PATH");
            }
        }
    }

    fn rustup(&mut self) {
        let home = self.operator.directory("RUSTUP_HOME", ".rustup");
        if which(self.machine, "rustup").is_some() && home.is_dir() {
            self.share(&home.join("toolchains"), "rustup");
            self.share(&home.join("settings.toml"), "rustup");
            self.machine.placeholders.push(home.join("update-hashes"));
            environment::set(&mut self.machine.variables, "RUSTUP_HOME", home);
            if let Some(toolchain) = self.operator.variable("RUSTUP_TOOLCHAIN") {
                environment::set(&mut self.machine.variables, "RUSTUP_TOOLCHAIN", toolchain);
            }
        }
    }

    fn uv(&mut self) {
        let pythons = self
            .operator
            .directory("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python");
        if pythons.is_dir() {
            self.share(&pythons, "uv");
            environment::set(&mut self.machine.variables, "UV_PYTHON_INSTALL_DIR", pythons);
        }
    }
}
