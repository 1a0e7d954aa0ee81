//! Checks that a binary can run on an engine, and finds the loader and the libraries that it needs.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use elf::{ElfBytes, abi, endian::AnyEndian};

use crate::error::BundleError;

/// Before 2.34, glibc loads these at the first look-up of a name, and no list of dependencies shows them.
const RESOLVER_LIBRARIES: [&str; 3] = ["libnss_dns.so.2", "libnss_files.so.2", "libresolv.so.2"];

#[derive(Debug)]
pub enum Linkage {
    Static,
    Dynamic { loader: String, libraries: Vec<Library> },
}

#[derive(Debug, PartialEq)]
pub struct Library {
    /// The name by which the binary asks for it.
    pub name: String,
    pub path: PathBuf,
}

impl Linkage {
    /// `binary` is the content of `path`, and `architecture` is the engine's.
    pub fn of(binary: &[u8], path: &Path, architecture: &str) -> Result<Self, BundleError> {
        let path = path.to_owned();
        let architecture = architecture.to_owned();
        let Ok(elf) = ElfBytes::<AnyEndian>::minimal_parse(binary) else {
            return Err(BundleError::NotLinux { path, architecture });
        };
        if architecture_of(&elf) != Some(architecture.as_str()) {
            return Err(BundleError::OtherProcessor { path, architecture });
        }

        let Some(loader) = loader_of(&elf) else {
            return Ok(Self::Static);
        };
        let Some(libraries) = find_libraries(&loader, &path) else {
            return Err(BundleError::MissingLibraries { path, architecture });
        };
        Ok(Self::Dynamic { loader, libraries })
    }
}

fn architecture_of(elf: &ElfBytes<'_, AnyEndian>) -> Option<&'static str> {
    match elf.ehdr.e_machine {
        abi::EM_X86_64 => Some("x86_64"),
        abi::EM_AARCH64 => Some("aarch64"),
        _ => None,
    }
}

fn loader_of(elf: &ElfBytes<'_, AnyEndian>) -> Option<String> {
    let segment = elf
        .segments()?
        .iter()
        .find(|segment| segment.p_type == abi::PT_INTERP)?;
    let path = str::from_utf8(elf.segment_data(&segment).ok()?).ok()?;
    Some(path.trim_end_matches('\0').to_owned())
}

/// Asks the loader. `None` if this machine lacks the loader or one of the libraries.
fn find_libraries(loader: &str, binary: &Path) -> Option<Vec<Library>> {
    let binary = std::path::absolute(binary).ok()?;
    let output = Command::new(loader).arg("--list").arg(binary).output().ok()?;
    if !output.status.success() {
        return None;
    }

    let listing = String::from_utf8_lossy(&output.stdout);
    let mut libraries: Vec<Library> = listing.lines().filter_map(parse_library).collect();
    if let Some(libc) = libraries.iter().find(|library| library.name == "libc.so.6") {
        let resolvers = resolver_libraries_beside(&libc.path);
        libraries.extend(resolvers);
    }
    Some(libraries)
}

/// Parses `NAME => PATH (ADDRESS)`. The lines of the loader itself and of the kernel's vDSO give `None`.
fn parse_library(line: &str) -> Option<Library> {
    let (name, rest) = line.trim().split_once(" => ")?;
    if name.contains('/') {
        return None;
    }
    let (path, _address) = rest.rsplit_once(" (")?;
    Some(Library {
        name: name.to_owned(),
        path: path.into(),
    })
}

fn resolver_libraries_beside(libc: &Path) -> Vec<Library> {
    let candidates = RESOLVER_LIBRARIES.map(|name| Library {
        name: name.to_owned(),
        path: libc.with_file_name(name),
    });
    candidates.into_iter().filter(|library| library.path.exists()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_libraries_are_taken_from_the_loaders_list() {
        let listing = [
            "\tlinux-vdso.so.1 (0x1000)",
            "\tlibc.so.6 => /lib/libc.so.6 (0x2000)",
            "\t/lib64/ld-linux.so.2 => /lib/ld-linux.so.2 (0x3000)",
        ];

        let libraries: Vec<Library> = listing.into_iter().filter_map(parse_library).collect();

        let libc = Library {
            name: "libc.so.6".to_owned(),
            path: "/lib/libc.so.6".into(),
        };
        assert_eq!(libraries, [libc]);
    }

    #[test]
    fn a_script_is_not_a_linux_program() {
        let error = Linkage::of(b"#!/bin/sh\n", Path::new("orion"), "x86_64").unwrap_err();

        assert!(matches!(error, BundleError::NotLinux { .. }), "{error:?}");
    }
}
