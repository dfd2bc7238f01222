//! Steps in which someone goes round the parents, and touches objects themselves.

use super::children::Slot;
use super::run::Run;
use rand::prelude::*;
use trimtab_tests::{objects::*, *};

impl Run {
    pub fn edit_by_hand(&mut self, index: usize) {
        let slot = &self.any_slot(index);
        let edits = [
            slot.sort.hand_edit(),
            ("/metadata/labels/theirs", "stays".into()),
            ("/metadata/labels/trimtab.dev~1managed", Value::Null),
        ];
        let (pointer, value) = edits.choose(&mut self.random).unwrap().clone();
        if self.state.foreign.contains_key(slot) {
            return;
        }
        self.note(format!("set {pointer} of {} to {value}", slot.name));
        let edited = self.send("PATCH", slot, "?fieldManager=by-hand", &json!({}).with(pointer, value));
        if let Some(edited) = edited.filter(|edited| edited["metadata"]["labels"]["theirs"] == "stays") {
            self.state.labelled.insert(slot.clone(), edited["metadata"]["uid"].clone());
        }
    }

    pub fn delete_one(&mut self, index: usize) {
        let slot = self.any_slot(index);
        self.delete_by_hand(&slot);
    }

    /// Deletes some children, and more often than not the sources among them, with no pause in between.
    pub fn delete_several(&mut self, index: usize) {
        self.assert_others_are_untouched();
        let mut slots: Vec<Slot> = self.state.parents[index].children.keys().cloned().collect();
        slots.shuffle(&mut self.random);
        slots.truncate(self.random.random_range(0..5));
        let (before, after) = slots.split_at(self.random.random_range(0..=slots.len()));
        before.iter().for_each(|slot| self.delete(slot));
        if self.random.random_bool(0.7) {
            self.delete_sources(index);
        }
        after.iter().for_each(|slot| self.delete(slot));
    }

    pub fn delete_sources(&mut self, index: usize) {
        self.state.oracle.unreadable(&self.state.parents[index].name(), self.ns.cluster.mark());
        for source in self.state.parents[index].sources.clone() {
            self.note(format!("delete the source {source}"));
            self.state.parents[index].lacks_source = true;
            unless_too_late(self.ns.send("DELETE", &format!("secret/{source}"), &Value::Null));
        }
    }

    pub fn delete_by_hand(&mut self, slot: &Slot) {
        self.assert_others_are_untouched();
        self.delete(slot);
    }

    /// Takes a child's name, unless the host is quicker.
    pub fn put_in_the_way(&mut self, index: usize) {
        let slot = &self.any_slot(index);
        // A Deployment's own controller would keep changing it, and a parent that asks to adopt may do so.
        if slot.sort.is_deployment() || self.state.asked_for.contains(slot) {
            return;
        }
        self.delete_by_hand(slot);
        self.note(format!("create a foreign {}", slot.name));
        let only_if_absent = self.manifest(slot, 100).with("/metadata/resourceVersion", "1");
        if let Some(stored) = self.send("APPLY", slot, "?fieldManager=stranger", &only_if_absent) {
            self.state.foreign.insert(slot.clone(), stored);
        }
    }

    fn delete(&mut self, slot: &Slot) {
        self.note(format!("delete {}", slot.name));
        self.send("DELETE", slot, "", &Value::Null);
        self.state.foreign.remove(slot);
        self.state.kept.remove(slot);
    }

    fn send(&self, method: &str, slot: &Slot, query: &str, body: &Value) -> Option<Value> {
        unless_too_late(self.home(slot).send(method, &format!("{}{query}", slot.target()), body))
    }
}

/// None if the object was absent, or for a create present.
#[track_caller]
pub fn unless_too_late(answer: Result<Value, Refusal>) -> Option<Value> {
    match answer {
        Err(Refusal { code: 404 | 409, .. }) => None,
        answer => Some(answer.expect("a person's request")),
    }
}
