//! Which plugins there are, what each may do, and which one serves a given object.

pub mod bundled;
pub mod folder;
mod grants;
mod lineup;
mod manifest;
mod plugin;
mod roster;
mod spec;
mod trial;

pub use grants::{Grant, Grants, Reach, Verb};
pub use lineup::{Lineup, Origin, Seat};
pub use manifest::{Controlled, Manifest, Served};
pub use plugin::{Plugin, log_for};
pub use roster::Roster;
pub use spec::{CandidateSpec, Located, Mode, Scope, ScopeSpec, Source, Spec};
pub use trial::{Candidate, Outcome, Outcomes, Probation};
