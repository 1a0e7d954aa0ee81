//! Ordinary development inside the sandbox, one module for each kind of it.

mod company;
mod git;
mod machines;
mod processes;
mod refused;
mod terminals;
mod toolchains;
