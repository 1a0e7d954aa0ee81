//! A package for the lab's npm registries to serve.

use std::fs;

use orion_lab::Lab;
use serde_json::{Value, json};

const VERSION: &str = "1.0.0";

/// A package that exports the number 42.
pub struct Package {
    pub tarball: Vec<u8>,
    /// What a registry answers when it is asked for the package's name.
    pub metadata: Value,
}

impl Package {
    pub fn build(lab: &Lab, name: &str, tarball_url: &str) -> Self {
        lab.write(
            "~/package/package.json",
            json!({"name": name, "version": VERSION}).to_string(),
        );
        lab.write("~/package/index.js", "module.exports = 42\n");
        lab.sh("tar -C ~ -czf ~/package.tgz package").ok();
        let digest = lab
            .sh("set -o pipefail; openssl sha512 -binary ~/package.tgz | base64 -w0")
            .text();

        let dist = json!({"tarball": tarball_url, "integrity": format!("sha512-{digest}")});
        let release = json!({"name": name, "version": VERSION, "dist": dist});
        Self {
            tarball: fs::read(lab.path("~/package.tgz")).unwrap(),
            metadata: json!({"name": name, "dist-tags": {"latest": VERSION}, "versions": {VERSION: release}}),
        }
    }
}
