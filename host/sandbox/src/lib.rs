//! Runs plugins. This is the only crate that knows wasmtime.
//!
//! ```text
//! wasm ─▶ child process ─▶ compile cache ─▶ Component ─▶ a fresh Store and instance for each call
//! ```

#![warn(missing_docs)]

mod address_space;
mod allowance;
mod bindings;
mod call;
mod clock;
mod compile;
mod component;
mod convert;
mod exports;
mod imports;
mod random;
mod snapshot;
mod wasi;

pub use compile::{Target, Tier, cache_dir, compile_stdin, precompile};
pub use component::{RetiredInterface, Roles, Sandbox};
pub use snapshot::started;

/// The version of `wit/` that has the three roles.
pub const INTERFACE_VERSION: &str = "0.2.0";
/// The version that adds the optional conversion.
pub const CONVERSION_VERSION: &str = "0.2.1";
/// The name under which a component exports that.
pub const CONVERSION_EXPORT: &str = "trimtab:versions/conversion@0.2.1";
