//! Docker and Kubernetes use Go's names for processors, and Orion uses Rust's.

pub fn rust_name(go_name: &str) -> String {
    go_name.replace("amd64", "x86_64").replace("arm64", "aarch64")
}

pub fn go_name(rust_name: &str) -> String {
    rust_name.replace("x86_64", "amd64").replace("aarch64", "arm64")
}
