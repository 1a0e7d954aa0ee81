//! Builds a static binary of Orion on the engine, from a checkout of its sources.

use std::{io, path::Path};

use fs_err as fs;

use crate::{
    archive::Archive,
    engine::Engine,
    error::{BundleError, Result},
    recipe::Recipe,
};

const RUST_IMAGE: &str = concat!("rust:", env!("CARGO_PKG_RUST_VERSION"), "-bookworm");
/// The name of the image that holds the binary. It is kept, so that the binary is built once.
pub const BINARY_IMAGE: &str = "orion-linux";

pub fn is_checkout(dir: &Path) -> bool {
    let expected = ["Cargo.toml", "Cargo.lock", "crates/orion/Cargo.toml"];
    expected.iter().all(|file| dir.join(file).is_file())
}

/// Returns the binary.
pub fn build(engine: &dyn Engine, checkout: &Path, say: &dyn Fn(&str)) -> Result<Vec<u8>> {
    if !is_checkout(checkout) {
        let path = checkout.to_owned();
        return Err(BundleError::NotACheckout { path }.into());
    }

    let triple = format!("{}-unknown-linux-gnu", engine.architecture());
    let instructions = format!(
        "COPY src /src\n\
         RUN cd /src \
         && RUSTFLAGS=-Ctarget-feature=+crt-static cargo build --release --locked --bin orion --target {triple} \
         && mv target/{triple}/release/orion /orion \
         && rm -rf target\n"
    );
    let recipe = Recipe::build(BINARY_IMAGE, RUST_IMAGE, instructions, pack_sources(checkout)?)?;
    let image = engine.provide(&recipe, None, say)?;
    engine.run_once(&image, &["cat", "/orion"])?.spawn()?.finish()
}

/// The files are added in a fixed order, so that the same sources give the same image.
fn pack_sources(checkout: &Path) -> io::Result<Archive> {
    let mut archive = Archive::default();
    let mut pending = vec!["Cargo.toml".to_owned(), "Cargo.lock".to_owned(), "crates".to_owned()];
    while let Some(name) = pending.pop() {
        let path = checkout.join(&name);
        if path.is_dir() {
            for entry in fs::read_dir(&path)? {
                pending.push(format!("{name}/{}", entry?.file_name().to_string_lossy()));
            }
            pending.sort();
        } else {
            archive.file(&format!("src/{name}"), fs::read(&path)?)?;
        }
    }
    Ok(archive)
}
