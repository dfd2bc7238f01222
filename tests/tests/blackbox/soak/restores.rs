//! Restores, by Velero's method and by etcd's.

use super::by_hand::unless_too_late;
use super::children::{KINDS, LABEL};
use super::run::{Run, State};
use rand::prelude::*;
use trimtab_tests::*;

/// A run's part of a snapshot of etcd.
pub struct Saved {
    state: State,
    at: Mark,
}

impl Run {
    /// Backs the parents up with all that they own, loses it all, and creates it again with new UIDs.
    pub fn restore_as_velero(&mut self, _: usize) {
        self.assert_others_are_untouched();
        self.kill_host();
        let is_host_first = self.random.random_bool(0.5);
        let owners = [Owners::Dropped, Owners::Dropped, Owners::Stale, Owners::Repointed];
        let how = Restore {
            // A tool that rewrites references under a running host would undo its work.
            owners: *owners[..if is_host_first { 3 } else { 4 }].choose(&mut self.random).unwrap(),
            // A running host would make the children anew, and there would be nothing to take back.
            parents_first: self.random.random_bool(0.5) && !is_host_first,
            managed_fields: self.random.random_bool(0.5),
        };
        let backups = [self.far.clone(), self.ns.clone()].map(|ns| (self.back_up(&ns, how), ns));
        self.note("everything is backed up, and lost".into());
        for parent in &self.state.parents {
            self.state.oracle.unreadable(&parent.name(), self.ns.cluster.mark());
            self.state.restored.extend(parent.exists().then(|| parent.name()));
        }
        for (backup, ns) in &backups {
            backup.objects.iter().for_each(|object| lose(ns, object));
        }
        self.state.oracle.restored(self.ns.cluster.mark());

        if is_host_first {
            self.start_host();
        }
        self.note(format!("{how:?}"));
        for restored in backups.iter().flat_map(|(backup, ns)| backup.restore(ns, how)) {
            let metadata = &restored["metadata"];
            let labelled = self.state.labelled.iter_mut().filter(|_| metadata["labels"]["theirs"] == "stays");
            let known = self.state.kept.iter_mut().chain(labelled).filter(|(slot, _)| metadata["name"] == slot.name);
            known.for_each(|(_, uid)| *uid = metadata["uid"].clone());
        }
    }

    /// Call it just before the snapshot.
    pub fn save(&mut self) -> Saved {
        self.note("etcd is saved".into());
        Saved { state: self.state.clone(), at: self.ns.cluster.mark() }
    }

    /// Takes a moment at which the API server was down for the restore.
    pub fn rewind(&mut self, saved: Saved, outage: Mark, bump: bool) {
        self.note(format!("etcd was restored at {outage:?}, {} a bump", if bump { "with" } else { "without" }));
        self.judge_up_to(outage);
        self.state = saved.state;
        self.state.oracle.rewound(saved.at..outage);
    }

    /// Parents come last. What belongs to a parent that is going stays out, since no one would take it back.
    fn back_up(&self, ns: &Namespace, how: Restore) -> Backup {
        let roles = format!("clusterroles?labelSelector={LABEL}={}", self.ns.name);
        let kinds: Vec<&str> = match ns.name == self.far.name {
            true => vec!["configmaps"],
            false => KINDS.into_iter().filter(|kind| *kind != "clusterroles").chain([&*roles, "bundles"]).collect(),
        };
        let mut backup = Backup::of(ns, &kinds);
        backup.objects.retain(|object| {
            let owner = object["metadata"]["annotations"]["trimtab.dev/owner"].as_str().unwrap_or_default();
            object["kind"] == "Bundle" || self.living_parents().any(|it| owner.ends_with(&format!("/{}", it.name())))
        });
        // The garbage collector would take a chunk at a moment that no step knows, and no host can bring one back.
        let chunks = backup.objects.iter_mut().filter(|object| object["type"] == "trimtab.dev/manifests");
        for chunk in chunks.filter(|_| how.owners == Owners::Stale) {
            chunk["metadata"]["ownerReferences"] = json!([]);
        }
        backup
    }
}

fn lose(ns: &Namespace, object: &Value) {
    let target = format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
    unless_too_late(ns.send("DELETE", &target, &Value::Null));
    if object["kind"] == "Bundle" {
        unless_too_late(ns.send("PATCH", &target, &json!({"metadata": {"finalizers": null}})));
        ns.wait_gone(&target);
    }
}
