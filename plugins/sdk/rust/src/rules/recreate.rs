//! Whether a change to an immutable field may delete the object.

use super::{others::has_left_values, replicas};
use crate::{Change, Context, Decision, Json, Propagation, Result};

const ANNOTATION: &str = "trimtab.dev/recreate";

/// What [`recreate`] does where neither the object nor the config says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unasked {
    /// It recreates the object.
    Allow,
    /// It refuses, and says how to allow it.
    Refuse,
}

/// Recreates the object because the immutable field at `path` changes, or refuses to. The object's
/// `trimtab.dev/recreate` annotation decides, then [`Choice::Recreate`](super::Choice::Recreate), then `unasked`.
/// Unasked, it never recreates an object with values that `trimtab.dev/leave-to-others` names, since they would be lost.
pub fn recreate(
    mut change: Change,
    cx: &Context,
    path: &str,
    unasked: Unasked,
    propagation: Propagation,
) -> Result<Decision> {
    let config = cx.config();
    let configured = config["recreate"].as_str().or(config["recreate"][change.desired.kind()].as_str());
    let choice = change.desired.annotation(ANNOTATION).or(configured);
    let why = format!("{} cannot be changed in place", path.trim_start_matches('/').replace('/', "."));
    if !choice.map_or(unasked == Unasked::Allow && !has_left_values(&change), |choice| choice == "allow") {
        let way_out = format!("to delete the object and create it again, annotate the desired one {ANNOTATION}=allow");
        return Ok(Decision::refuse("RecreateRefused", format!("{why}; {way_out}")));
    }
    change.memo = replicas::memo(&change);
    change.because("ImmutableField", why).recreate(propagation)
}
