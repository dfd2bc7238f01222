//! Which children are known not to have drifted, so that they are not checked again while nothing changes.

use crate::model::{Carried, Object, ObjectRef, secret_hash};
use parking_lot::Mutex;
use std::collections::HashMap;

#[derive(Default)]
pub struct DriftMemo {
    /// By child, a hash of the decision to create it.
    creations: Mutex<HashMap<ObjectRef, u64>>,
    /// Hashes of a decision and a version of its child, where applying the one would not change the other.
    in_order: Carried,
}

impl DriftMemo {
    /// Starts from what [`Self::take_in_order`] gave at the end of the last reconcile.
    pub fn new(earlier_in_order: Box<[u64]>) -> Self {
        Self { in_order: Carried::new(earlier_in_order), ..Self::default() }
    }

    pub fn take_in_order(&self) -> Box<[u64]> {
        self.in_order.take()
    }

    pub(crate) fn will_create(&self, child: &ObjectRef, decision: u64) {
        self.creations.lock().insert(child.clone(), decision);
    }

    /// Notes that the API server's answer to a create is in order with the decision that led to it.
    pub fn created(&self, child: &Object) {
        let decision = self.creations.lock().remove(&child.reference);
        decision.inspect(|decision| self.found_in_order(child, *decision));
    }

    pub(crate) fn found_in_order(&self, child: &Object, decision: u64) {
        pair(child, decision).inspect(|pair| self.in_order.add(*pair));
    }

    /// Whether this version of a child is known not to have drifted from this decision.
    pub(crate) fn is_in_order(&self, child: &Object, decision: u64) -> bool {
        pair(child, decision).is_some_and(|pair| self.in_order.has(pair) || self.in_order.renew(pair))
    }
}

/// Hashes a decision with its child. None for an object without a version, such as one from a file.
///
/// The version alone would not do, since a restore of etcd can give it to other content.
fn pair(child: &Object, decision: u64) -> Option<u64> {
    let managers = Vec::from_iter(child.managers().iter().map(|manager| &*manager.name));
    (child.packed.version != 0).then(|| secret_hash((decision, child.json(), managers)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use std::sync::Arc;

    fn child(uid: &str, version: &str) -> Arc<Object> {
        let metadata = json!({"name": "c", "uid": uid, "resourceVersion": version});
        Object::from_value(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})).unwrap()
    }

    #[test]
    fn a_child_stays_in_order_only_at_the_same_version_under_the_same_decision() {
        let first = DriftMemo::default();
        first.will_create(&child("a", "5").reference, 1);
        first.created(&child("a", "5"));
        first.found_in_order(&child("from-a-file", ""), 1);
        let next = DriftMemo::new(first.take_in_order());
        assert!(next.is_in_order(&child("a", "5"), 1));
        for (uid, version, decision) in [("a", "5", 2), ("a", "6", 1), ("b", "5", 1), ("from-a-file", "", 1)] {
            assert!(!next.is_in_order(&child(uid, version), decision), "{uid} {version} {decision}");
        }
    }

    #[test]
    fn a_version_that_is_used_again_after_a_restore_is_checked_again() {
        let (memo, mut restored) = (DriftMemo::default(), child("a", "5").value());
        memo.found_in_order(&child("a", "5"), 1);
        restored["data"] = json!({"key": "other"});
        assert!(!memo.is_in_order(&Object::from_value(&restored).unwrap(), 1));
    }

    #[test]
    fn what_a_reconcile_does_not_ask_about_is_forgotten() {
        let first = DriftMemo::default();
        ["a", "b"].into_iter().for_each(|uid| first.found_in_order(&child(uid, "5"), 1));
        let next = DriftMemo::new(first.take_in_order());
        next.is_in_order(&child("a", "5"), 1);
        assert_eq!(next.take_in_order().len(), 1);
    }
}
