//! Which plugins there are, what each may do, and which one serves a given object.

pub mod bundled;
mod definition;
pub mod folder;
mod grants;
mod manifest;
mod plugin;
mod registry;
mod set;
mod spec;
mod trial;

pub use grants::{Grant, Grants, Reach, Verb};
pub use manifest::{Controlled, Manifest, Prune, Served};
pub use plugin::{Plugin, log_for};
pub use registry::PluginRegistry;
pub use set::{Origin, PluginSet, Registration, RuleClaim};
pub use spec::{
    AdmissionSpec, CandidateSpec, DeletionPolicy, FailurePolicy, Located, Mode, Scope, ScopeSpec, Source, Spec,
};
pub use trial::{Candidate, Fallback, Outcome, Outcomes, Probation, Verdict};
