//! Holds this build to every release in `tests/fixtures/releases`: it must open what they stored, and offer all that
//! they offered. `scripts/pin-release` adds a release.

mod agents;
mod archive;
mod engines;
mod home;
mod support;
mod surface;
