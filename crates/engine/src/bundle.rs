//! Orion's own Linux binary, packed so that it runs in an empty image and in any other.

use std::{
    io,
    path::{Path, PathBuf},
    process::Command,
};

use elf::{ElfBytes, abi, endian::AnyEndian};
use fs_err as fs;

use crate::{
    ARGUMENT, Archive, Engine, Error, GATEWAY_USER, KIT, KIT_VOLUME, PROGRAM, PROJECT, Recipe, Result, SECRETS, STATE,
    recipe::Steps,
};

const BUILD_IMAGE: &str = concat!("rust:", env!("CARGO_PKG_RUST_VERSION"), "-bookworm");
/// The name of the image that holds a binary built from sources.
pub(crate) const BUILT: &str = "orion-linux";
/// Before 2.34, glibc loads these at the first look-up of a name, and no list of dependencies shows them.
const RESOLVER_LIBRARIES: [&str; 3] = ["libnss_dns.so.2", "libnss_files.so.2", "libresolv.so.2"];

pub struct RuntimeBundle {
    /// The gateway's image.
    pub recipe: Recipe,
    program: Vec<String>,
}

impl RuntimeBundle {
    /// The binary that `named` gives, else this one, else one shipped beside it, else one built on the engine.
    pub fn find(engine: &dyn Engine, named: Option<&Path>, talk: &dyn Fn(&str)) -> Result<Self> {
        let architecture = engine.architecture();
        let own = std::env::current_exe()?.canonicalize()?;
        let shipped = own.with_file_name(format!("orion-linux-{architecture}"));
        // `cargo install` leaves the sources where they were built.
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let path = match named {
            Some(named) => named.to_owned(),
            None if cfg!(target_os = "linux") && std::env::consts::ARCH == architecture => own,
            None if shipped.exists() => shipped,
            None if is_checkout(&sources) => sources,
            None => {
                return Err(Error::Refused(format!(
                    "{} needs Orion built for Linux on {architecture}. Name such a binary, or a checkout of Orion's sources to build there, with --linux-binary",
                    engine.target().describe()
                )));
            }
        };
        let binary = if path.is_dir() {
            build(engine, &path, talk)?
        } else {
            fs::read(&path)?
        };
        Self::pack(&binary, &path, architecture)
    }

    fn pack(binary: &[u8], path: &Path, architecture: &str) -> Result<Self> {
        let unfit = |why: &str| {
            Error::Refused(format!(
                "{} {why}. Give --linux-binary a static Linux build of Orion for {architecture}",
                path.display()
            ))
        };
        let file = ElfBytes::<AnyEndian>::minimal_parse(binary).map_err(|_| unfit("is not a Linux program"))?;
        if !matches!(
            (file.ehdr.e_machine, architecture),
            (abi::EM_X86_64, "x86_64") | (abi::EM_AARCH64, "aarch64")
        ) {
            return Err(unfit("is for another processor than the engine's"));
        }
        let loader = file
            .segments()
            .into_iter()
            .flatten()
            .find(|segment| segment.p_type == abi::PT_INTERP);
        let loader = loader.and_then(|segment| str::from_utf8(file.segment_data(&segment).ok()?).ok());

        let mut archive = Archive::default();
        // A new volume takes the owner and mode of the directory that it is mounted on.
        for (dir, mode) in [(STATE, 0o700), (SECRETS, 0o700), (KIT_VOLUME, 0o755)] {
            archive.directory(dir, mode, GATEWAY_USER)?;
        }
        archive.link(PROJECT, STATE)?;
        archive.file(PROGRAM, binary)?;
        let (libraries, mut program) = (format!("{KIT}/lib"), vec![PROGRAM.to_owned(), ARGUMENT.to_owned()]);
        if let Some(loader) = loader.map(|loader| loader.trim_end_matches('\0')) {
            let needed = needed(loader, path).map_err(|_| unfit("needs libraries that this machine lacks"))?;
            for (name, path) in needed.into_iter().chain([("loader".to_owned(), loader.into())]) {
                archive.file(&format!("{libraries}/{name}"), fs::read(path)?)?;
            }
            archive.file(loader, fs::read(loader)?)?;
            program.splice(
                ..0,
                [
                    format!("{libraries}/loader"),
                    "--library-path".to_owned(),
                    libraries.clone(),
                ],
            );
        }
        let changes = vec![
            format!("ENV LD_LIBRARY_PATH={libraries}"),
            format!("USER {GATEWAY_USER}:{GATEWAY_USER}"),
        ];
        Ok(Self {
            recipe: Recipe {
                name: "orion-gateway",
                steps: Steps::Import(changes),
                archive: archive.finish()?,
            },
            program,
        })
    }

    /// A script that runs Orion in the agent's container.
    pub fn script(&self) -> String {
        format!(
            "#!/bin/sh\nexec {} \"$@\"\n",
            self.program[..self.program.len() - 1].join(" ")
        )
    }

    /// The arguments that run Orion in a role in the agent's container, whatever C library that has.
    pub fn role(&self, words: &[&str]) -> Vec<String> {
        self.program
            .iter()
            .cloned()
            .chain(words.iter().map(|word| (*word).to_owned()))
            .collect()
    }
}

/// The shared libraries of a binary, by the names that it asks for.
fn needed(loader: &str, binary: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let listed = Command::new(loader)
        .arg("--list")
        .arg(std::path::absolute(binary)?)
        .output()?;
    if !listed.status.success() {
        return Err(io::ErrorKind::NotFound.into());
    }
    let entry = |line: &str| {
        let (name, rest) = line.trim().split_once(" => ").filter(|(name, _)| !name.contains('/'))?;
        Some((name.to_owned(), PathBuf::from(rest.rsplit_once(" (")?.0)))
    };
    let mut found: Vec<_> = String::from_utf8_lossy(&listed.stdout)
        .lines()
        .filter_map(entry)
        .collect();
    if let Some((_, libc)) = found.iter().find(|(name, _)| name == "libc.so.6").cloned() {
        let beside = RESOLVER_LIBRARIES.map(|name| (name.to_owned(), libc.with_file_name(name)));
        found.extend(beside.into_iter().filter(|(_, path)| path.exists()));
    }
    Ok(found)
}

fn is_checkout(dir: &Path) -> bool {
    ["Cargo.toml", "Cargo.lock", "crates/orion/Cargo.toml"]
        .iter()
        .all(|file| dir.join(file).is_file())
}

/// Builds a static binary on the engine. The image that holds it is kept, so that it is built once.
fn build(engine: &dyn Engine, sources: &Path, talk: &dyn Fn(&str)) -> Result<Vec<u8>> {
    if !is_checkout(sources) {
        return Err(Error::Refused(format!(
            "{} is not a checkout of Orion's sources. Give --linux-binary one, or a Linux build of Orion",
            sources.display()
        )));
    }
    let (mut context, mut pending) = (
        Archive::default(),
        ["Cargo.toml", "Cargo.lock", "crates"].map(String::from).to_vec(),
    );
    while let Some(name) = pending.pop() {
        let path = sources.join(&name);
        if path.is_dir() {
            for entry in fs::read_dir(&path)? {
                pending.push(format!("{name}/{}", entry?.file_name().to_string_lossy()));
            }
            pending.sort();
        } else {
            context.file(&format!("src/{name}"), fs::read(&path)?)?;
        }
    }
    let triple = format!("{}-unknown-linux-gnu", engine.architecture());
    let instructions = format!(
        "COPY src /src\nRUN cd /src && RUSTFLAGS=-Ctarget-feature=+crt-static cargo build --release --locked --bin orion --target {triple} \
         && mv target/{triple}/release/orion /orion && rm -rf target\n"
    );
    let image = engine.provide(&Recipe::build(BUILT, BUILD_IMAGE, instructions, context)?, None, talk)?;
    engine.run_once(&image, &["cat", "/orion"])?.spawn()?.exchange(&[])
}
