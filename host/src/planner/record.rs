//! The one write to the parent that goes before all others: its inventory, its finalizer and its own fields.

use super::plan::changes_nothing;
use super::{Action, Finding, Plan, Write, pass::Pass, steps};
use crate::model::{Object, inventory::Inventory, limits, names};
use crate::plugins::Verb;
use serde_json::{Value, json};

impl Pass {
    /// None if there are none, or the parent has them already.
    pub(super) fn own_fields(&self, text: Option<String>) -> Result<Option<Value>, Finding> {
        let Some(text) = text else { return Ok(None) };
        let patch = steps::merge_patch(&text).map_err(|fault| self.blame(&self.controller, &fault))?;
        self.permit(&self.controller, Verb::Patch, &self.parent.reference, self.parent.reference.namespace())?;
        Ok(Some(patch).filter(|patch| !changes_nothing(patch, &self.parent)))
    }

    pub(super) fn record(&self, plan: &mut Plan, next: &Inventory, own_fields: Option<Value>) -> Result<(), Finding> {
        let (name, parent) = (&self.controller.name, &self.parent);
        let annotation = next.to_annotation();
        if annotation.as_ref().is_some_and(|text| text.len() > limits::INVENTORY_BYTES) {
            let (count, limit) = (next.children.len(), limits::INVENTORY_BYTES / limits::KIB);
            return Err(Finding::stalled(
                "TooManyChildren",
                format!("the inventory of {count} children is over the limit of {limit} KiB"),
            ));
        }
        let finalizer = names::finalizer(name);
        let has_finalizer = parent.has_finalizer(&finalizer);
        let needs_finalizer = if parent.is_terminating() { !plan.is_finished } else { next.needs_finalizer() };
        plan.needs_confirmation |= (has_finalizer && !needs_finalizer)
            || (self.inventory.finalize && !next.finalize)
            || !self.inventory.holds.is_subset(&next.holds);

        let is_repeatable = own_fields.is_some();
        let mut patch = own_fields.unwrap_or_else(|| json!({}));
        if let Some(change) = finalizer_patch(parent, &finalizer, needs_finalizer, self.needs_tracking) {
            for (field, value) in change["metadata"].as_object().into_iter().flatten() {
                match value.as_object() {
                    Some(labels) => {
                        labels.iter().for_each(|(key, value)| patch["metadata"][field][key] = value.clone())
                    }
                    None => patch["metadata"][field] = value.clone(),
                }
            }
        }
        let key = names::inventory(name);
        if parent.annotation(&key) != annotation.as_deref() {
            patch["metadata"]["annotations"][key] = annotation.into();
        }
        if patch != json!({}) {
            plan.writes.insert(
                0,
                Write { is_repeatable, ..Write::patch(Action::Record, parent, patch, names::recorder(name), name) },
            );
        }
        Ok(())
    }
}

/// A patch that adds or removes one finalizer, if that is a change. It replaces the whole list, so it is only safe
/// together with the object's resourceVersion, which every write carries.
pub fn finalizer_patch(object: &Object, finalizer: &str, is_wanted: bool, needs_tracking: bool) -> Option<Value> {
    let mut finalizers: Vec<&str> = object.meta.finalizers.iter().map(String::as_str).collect();
    let is_tracked = object.meta.labels.contains_key(names::TRACKED_LABEL);
    match (is_wanted, object.has_finalizer(finalizer)) {
        (true, false) => finalizers.push(finalizer),
        (false, true) => finalizers.retain(|other| *other != finalizer),
        (true, true) if needs_tracking && !is_tracked => {}
        _ => return None,
    }
    let mut patch = json!({"metadata": {"finalizers": finalizers}});
    if is_wanted && needs_tracking {
        patch["metadata"]["labels"][names::TRACKED_LABEL] = "true".into();
    } else if is_tracked && !finalizers.into_iter().any(names::is_our_finalizer) {
        patch["metadata"]["labels"][names::TRACKED_LABEL] = Value::Null;
    }
    Some(patch)
}
