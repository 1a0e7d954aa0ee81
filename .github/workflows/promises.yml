# The promise suite on each system's own sandbox. It is the only test of Seatbelt itself.
name: Promises

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  promises:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Install bubblewrap and the AppArmor profile
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
          sed "s|^profile orion [^ ]*|profile orion $PWD/target/debug/orion|" packaging/apparmor/orion |
            sudo apparmor_parser --replace
      - run: cargo run --locked -- doctor
      - run: cargo test --locked --test native
