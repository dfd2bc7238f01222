//! Turns plugins' decisions into writes, and keeps the host's guarantees whatever they return.
//!
//! It does no I/O: it reads through a [`World`] and returns a [`Plan`]. Running, previewing, testing and shadowing
//! differ only in the world that they give it and in what they do with the plan.
//!
//! ```text
//! parent ─▶ controller ─▶ wanted children ─▶ policy of each ─▶ guards ─▶ writes and findings
//! ```
//!
//! A plan is one round. Whoever carries it out asks again, until nothing is left to write.

mod authority;
mod calls;
mod child;
mod context;
mod drift;
mod holds;
mod intent;
mod managers;
pub mod ownership;
mod pass;
mod plan;
#[cfg(test)]
mod properties;
mod recall;
pub mod record;
mod removal;
pub mod status;
mod steps;
mod teardown;
mod wanted;
mod world;

pub use authority::Authority;
pub use intent::{fold_string_data, without_marks};
pub use pass::Planner;
pub use plan::{Action, Finding, Op, Plan, Seen, Verdict, Write};
pub use recall::Recall;
pub use world::{CallReport, Found, Traits, World};
