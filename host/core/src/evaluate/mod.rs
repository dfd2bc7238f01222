//! Asks the rules and the policy about one object: a parent's child, or the object in someone's request.
//!
//! Nothing here needs a parent, and nothing here writes.

mod amendments;
mod calls;
mod connect;
mod context;
mod creation;
pub(crate) mod guards;
mod imports;
mod invoke;
mod judgement;
mod notes;
mod output;
pub(crate) mod policy;
mod policy_calls;
mod recorder;
mod request;
pub(crate) mod rules;
mod standard;

pub use amendments::keep_unwritten;
pub(crate) use calls::{Calls, bounded};
pub(crate) use context::{Context, Family, Subject};
pub(crate) use guards::Guarded;
pub use judgement::{Judged, Judgement};
pub use notes::{PolicyNote, Readiness, RuleNote, Seen};
pub(crate) use output::{merge_patch, parse_object};
pub(crate) use policy::Decided;
pub use request::{Admitted, Admitter, Request};
