//! Turns plugins' decisions into writes, and keeps the host's guarantees whatever they return.
//!
//! It writes nothing: it reads through a [`World`] and returns a [`Plan`]. Running, previewing, testing and shadowing
//! differ only in the world that they give it and in what they do with the plan.
//!
//! ```text
//! controller ─▶ wanted ─▶ waves ─▶ claim, rules, policy, drift ─▶ each one's Outcome ─┐
//!                                                                                     ▼
//!     record ◀─ removal ◀─ deletion: may what was dropped go? ◀─ pruning ◀────────────┘
//! ```
//!
//! A plan is one round, and whoever carries it out asks again until nothing is left to write. `round` and `teardown` put
//! the stages together. Each stage reads the round's `Parent`, and returns values.

mod admit;
mod authority;
mod calls;
mod child;
mod claim;
mod connect;
mod context;
mod deletion;
mod drift;
mod drift_memo;
mod finding;
mod holds;
mod intent;
mod lookahead;
mod managers;
pub mod ownership;
mod parent;
mod plan;
mod policy;
mod pruning;
pub mod record;
mod removal;
pub mod report;
mod round;
mod rules;
pub mod signals;
mod standard;
pub mod status;
mod steps;
mod teardown;
#[cfg(test)]
mod tests;
pub mod unlisted;
mod wanted;
mod waves;
mod world;

pub use admit::{Admitted, Request};
pub use authority::{Authority, is_within_edit_role};
pub use claim::{Handover, Notice};
pub use connect::Route;
pub use drift::predicted;
pub use drift_memo::DriftMemo;
pub use finding::{Cause, Finding};
pub use intent::{fold_string_data, without_marks};
pub use plan::{Channel, ChildPlan, Freshness, Phase, Plan, Role, Seen};
pub use round::Planner;
pub use rules::RuleNote;
pub use world::{CallReport, Withheld, World};
