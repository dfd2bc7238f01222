//! What must hold after any steps.

use super::children::{KINDS, LABEL, Slot, mutate};
use super::parent::Parent;
use super::run::Run;
use trimtab_tests::*;

impl Run {
    pub fn check(&mut self) {
        (0..2).for_each(|index| self.mend(index));
        self.start_host();
        self.wait_until_served();
        let in_the_way: Vec<Slot> =
            self.state.foreign.keys().filter(|slot| self.is_wanted(&slot.name)).cloned().collect();
        in_the_way.iter().for_each(|slot| self.delete_by_hand(slot));
        self.delete_what_restored_parents_left();
        self.wait_until_in_order();
        self.note("check that the host is quiet".into());
        self.host.assert_quiet_across_restart();
        self.wait_until_served();

        (0..2).for_each(|index| self.delete_parent(index));
        self.wait_until_in_order();
    }

    pub fn assert_others_are_untouched(&self) {
        let find = |slot: &Slot| self.home(slot).find(&slot.target()).unwrap_or_default();
        for (slot, stored) in &self.state.foreign {
            assert_eq!(find(slot), *stored, "the foreign {} was touched", slot.name);
        }
        for (slot, uid) in &self.state.kept {
            assert_eq!(find(slot)["metadata"]["uid"], *uid, "{} was not kept", slot.name);
        }
        for (slot, uid) in &self.state.labelled {
            let metadata = &find(slot)["metadata"];
            assert!(metadata["uid"] != *uid || metadata["labels"]["theirs"] == "stays", "{} lost a label", slot.name);
        }
    }

    /// A restored parent that is deleted before it has taken its children back leaves them, as an orphaning would.
    fn delete_what_restored_parents_left(&mut self) {
        eventually("deleted parents to go", || self.no_parent_lingers());
        for (ns, kind, object) in self.everything() {
            let annotations = &object["metadata"]["annotations"];
            let released_by =
                annotations["trimtab.dev/released-by"].as_str().and_then(|owner| owner.rsplit('/').next());
            let is_left = annotations["trimtab.dev/owner"].is_null() && annotations["trimtab.dev/on-remove"].is_null();
            if is_left && released_by.is_some_and(|parent| self.state.restored.contains(parent)) {
                ns.delete(&format!("{kind}/{}", object["metadata"]["name"].as_str().unwrap()));
            }
        }
    }

    fn everything(&self) -> impl Iterator<Item = (&Namespace, &'static str, Value)> {
        let places = KINDS.map(|kind| (&self.ns, kind)).into_iter().chain([(&self.far, "configmaps")]);
        places.flat_map(|(ns, kind)| {
            ns.list(&format!("{kind}?labelSelector={LABEL}={}", self.ns.name))
                .into_iter()
                .map(move |object| (ns, kind, object))
        })
    }

    fn wait_until_in_order(&mut self) {
        self.note("check that everything is in order".into());
        for parent in self.living_parents() {
            self.ns.wait_ready(&parent.target());
        }
        eventually("deleted parents to go", || self.no_parent_lingers());
        eventually("convergence", || self.living_parents().try_for_each(|parent| self.has_its_children(parent)));
        eventually("unwanted children to go", || self.nothing_has_leaked());
        for parent in self.living_parents() {
            self.ns.wait_ready(&parent.target());
        }
        self.assert_others_are_untouched();
        self.judge();
    }

    fn is_wanted(&self, name: &str) -> bool {
        self.state.parents.iter().flat_map(|parent| parent.children.keys()).any(|slot| slot.name == name)
    }

    fn no_parent_lingers(&self) -> Result<(), String> {
        let mut bundles = self.ns.list("bundles").into_iter();
        let lingering = bundles.find(|bundle| !bundle["metadata"]["deletionTimestamp"].is_null());
        lingering.map_or(Ok(()), |bundle| Err(format!("{} {}", bundle["metadata"]["finalizers"], bundle["status"])))
    }

    fn has_its_children(&self, parent: &Parent) -> Result<(), String> {
        let uid = self.ns.uid(&parent.target());
        for (slot, child) in &parent.children {
            let mut expected = self.manifest(slot, child.version);
            mutate(&mut expected);
            expected["metadata"]["labels"]["trimtab.dev/managed"] = "true".into();
            if slot.sort.is_deployment() && self.is_pinned {
                expected["spec"]["replicas"] = 3.into();
            }
            let live = self.home(slot).find(&slot.target()).unwrap_or_default();
            let owner = live["metadata"]["annotations"]["trimtab.dev/owner"].as_str().unwrap_or_default();
            let is_headless = |service: &Value| service["spec"]["clusterIP"] == "None";
            let is_as_wanted = is_within(&expected, &live) && is_headless(&expected) == is_headless(&live);
            // With any other reference, the garbage collector could take it.
            let mut references = live["metadata"]["ownerReferences"].as_array().into_iter().flatten();
            let is_safe = references.all(|reference| reference["uid"] == uid);
            if !is_as_wanted || !is_safe || !owner.ends_with(&format!("/{}", parent.name())) {
                return Err(format!("{} wants {expected}, and there is {live}", parent.name()));
            }
        }
        Ok(())
    }

    fn nothing_has_leaked(&self) -> Result<(), String> {
        for (.., object) in self.everything() {
            let (name, annotations) =
                (object["metadata"]["name"].as_str().unwrap(), &object["metadata"]["annotations"]);
            let is_released =
                annotations["trimtab.dev/on-remove"] == "keep" && annotations["trimtab.dev/owner"].is_null();
            if !(self.is_wanted(name) || is_released || self.state.foreign.keys().any(|slot| slot.name == name)) {
                return Err(object.to_string());
            }
        }
        Ok(())
    }
}

fn is_within(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(key, value)| is_within(value, &whole[key])),
        Value::Array(items) => items.iter().enumerate().all(|(index, item)| is_within(item, &whole[index])),
        _ => part == whole,
    }
}
