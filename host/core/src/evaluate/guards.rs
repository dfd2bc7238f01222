//! Whether a rule has a say in an object's removal. Such a rule is a guard.

use super::calls::Calls;
use crate::model::ObjectRef;
use crate::plugins::{Doubt, RuleClaim};
use crate::ports::Mode;

/// What is known about the guards of an object, least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guarded {
    /// It has none.
    #[default]
    No,
    /// It may have one, and that should be known in a moment.
    NotKnownYet,
    /// It may have one, and a person has to act before that is known.
    Unknown,
    /// It has one.
    Yes,
}

/// Says whether an object has a guard. Its labels do not count, since they may change.
pub async fn of(calls: &Calls, object: &ObjectRef) -> Guarded {
    let guards = |claim: &RuleClaim| claim.is_guard() && claim.covers(&object.kind);
    let plugins = calls.plugins_for(&object.kind);
    let rules = plugins.registrations().iter().filter(|rule| rule.rule_claims().any(guards));
    let mut claims = Vec::from_iter(rules.map(|rule| (&rule.scope, Guarded::Yes)));
    for possible in plugins.possible_guards() {
        let is_lasting = possible.doubt == Doubt::Lasting;
        claims.push((&possible.scope, if is_lasting { Guarded::Unknown } else { Guarded::NotKnownYet }));
    }
    let mut found = Guarded::No;
    for (scope, guarded) in claims {
        found = found.max(match calls.is_in_namespaces(scope, object).await {
            Ok(true) => guarded,
            Ok(false) => Guarded::No,
            Err(_) => guarded.min(Guarded::Unknown),
        });
    }
    // A case's objects come with ownerReferences, and it is not to expect a write that only takes one off.
    if calls.ports.mode == Mode::Case { found.min(Guarded::Unknown) } else { found }
}

/// Returns the most that holds for any of these objects.
pub async fn of_any(calls: &Calls, objects: impl IntoIterator<Item = &ObjectRef>) -> Guarded {
    let mut found = Guarded::No;
    for object in objects {
        found = found.max(of(calls, object).await);
    }
    found
}
