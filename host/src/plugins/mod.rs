//! Which plugins there are, what each may do, and which one serves a given object.

pub mod bundled;
pub mod folder;
mod grants;
mod lineup;
mod manifest;
mod plugin;
mod spec;

pub use grants::{Grant, Grants, Verb};
pub use lineup::{Lineup, Origin, Seat};
pub use manifest::{Controlled, Manifest};
pub use plugin::{Plugin, log_for};
pub use spec::{Scope, Source, Spec};
