//! Trimtab: a Kubernetes controller whose decisions are made by sandboxed WebAssembly plugins.
//!
//! The library's whole interface is the command line. `docs/architecture.md` has a map of the modules.

mod admission;
mod cases;
mod cli;
mod cluster;
mod crds;
mod engine;
#[cfg(test)]
mod layers;
mod model;
mod ops;
mod planner;
mod plugins;
mod preview;
mod rollout;
mod sandbox;
mod tasks;

pub use cli::main;
