//! One seed's steps, and what they leave the cluster owing.

use super::children::{LABEL, Slot, Sort};
use rand::prelude::*;
use std::collections::BTreeMap;
use std::sync::Arc;
use trimtab_tests::{objects::*, *};

/// A Bundle. Its successor has another name and wants the same children, so the two contend for them.
pub struct Parent {
    family: &'static str,
    incarnation: u32,
    has_account: bool,
    /// Each with its version and wave. Empty while the Bundle does not exist.
    pub children: BTreeMap<Slot, (u32, u32)>,
}

impl Parent {
    pub fn name(&self) -> String {
        format!("{}{}", self.family, self.incarnation)
    }

    pub fn target(&self) -> String {
        format!("bundle/{}", self.name())
    }
}

pub struct Run {
    pub seed: u64,
    random: StdRng,
    steps: Vec<String>,
    pub ns: Namespace,
    pub far: Namespace,
    pub host: Host,
    is_host_up: bool,
    pub is_pinned: bool,
    pub parents: [Parent; 2],
    /// Others' objects, as they were stored.
    pub foreign: BTreeMap<Slot, Value>,
    /// The UIDs of children that someone has labelled.
    pub labelled: BTreeMap<Slot, Value>,
    /// The UIDs of kept children, which only a person may delete.
    pub kept: BTreeMap<Slot, Value>,
}

impl Run {
    pub fn new(cluster: &Arc<Cluster>, seed: u64) -> Self {
        let [ns, far] = ["", "-far"].map(|suffix| cluster.namespace_named(&format!("seed-{seed}{suffix}")));
        ns.grant("admin", "ClusterRoleBinding", "cluster-admin");
        let parent = |family, has_account| Parent { family, incarnation: 0, has_account, children: BTreeMap::new() };
        let mut run = Self {
            seed,
            random: StdRng::seed_from_u64(seed),
            steps: Vec::new(),
            host: Host::new(&ns).with_args(&["--namespace", &far.name]).started(),
            is_host_up: true,
            is_pinned: false,
            parents: [parent("a", true), parent("b", false)],
            foreign: BTreeMap::new(),
            labelled: BTreeMap::new(),
            kept: BTreeMap::new(),
            ns,
            far,
        };
        (0..2).for_each(|index| run.edit_parent(index));
        run
    }

    pub fn after_steps(mut self, count: usize) -> Self {
        for _ in 0..count {
            let index = self.random.random_range(0..2);
            let slot = self.any_slot(index);
            match self.random.random_range(0..20) {
                0..6 => self.edit_parent(index),
                6 => self.delete_parent(index),
                7..10 => self.edit_by_hand(&slot),
                10..12 => self.delete_by_hand(&slot),
                12..14 => self.put_in_the_way(&slot),
                14..16 => self.swap_plugin(),
                _ if self.is_host_up => self.kill_at_work(index),
                _ => self.start_host(),
            }
            if self.random.random_bool(0.4) {
                self.start_host();
                self.wait_until_served();
            }
        }
        self
    }

    pub fn before_outage(mut self) -> Self {
        self.edit_parent(0);
        self.note("the API server is killed and restarted".into());
        self
    }

    pub fn note(&mut self, step: String) {
        self.steps.push(step);
    }

    pub fn home(&self, slot: &Slot) -> &Namespace {
        if slot.sort == Sort::Far { &self.far } else { &self.ns }
    }

    pub fn manifest(&self, slot: &Slot, version: u32) -> Value {
        let manifest = slot.manifest(version).with(&format!("/metadata/labels/{LABEL}"), self.ns.name.as_str());
        if slot.sort == Sort::Far { manifest.with("/metadata/namespace", self.far.name.as_str()) } else { manifest }
    }

    fn any_slot(&mut self, index: usize) -> Slot {
        let parent = &self.parents[index];
        let sort = *Sort::ALL[..if parent.has_account { 8 } else { 5 }].choose(&mut self.random).unwrap();
        let prefix = match sort {
            // What one parent has kept, no other takes without being asked to.
            Sort::Kept => parent.name(),
            Sort::ClusterScoped => self.ns.name.clone(),
            _ => parent.family.into(),
        };
        Slot { sort, name: format!("{prefix}-{sort:?}").to_lowercase() }
    }

    fn edit_parent(&mut self, index: usize) {
        let changes = if self.parents[index].children.is_empty() { 8 } else { 3 };
        for _ in 0..changes {
            let (slot, is_dropped) = (self.any_slot(index), self.random.random_bool(0.3));
            let choice = (self.random.random_range(0..100), self.random.random_range(0..4_u32).saturating_sub(1));
            let children = &mut self.parents[index].children;
            if is_dropped && children.len() > 1 {
                children.remove(&slot);
            } else {
                children.insert(slot, choice);
            }
        }
        let parent = &self.parents[index];
        let manifests = parent.children.iter().map(|(slot, (version, wave))| {
            self.manifest(slot, *version).annotated("trimtab.dev/wave", &wave.to_string())
        });
        let mut manifest = bundle(&parent.name(), manifests.collect::<Vec<_>>());
        if parent.has_account {
            manifest["spec"]["serviceAccountName"] = "admin".into();
        }
        let wanted = parent.children.iter().map(|(slot, (version, wave))| format!("{} v{version} w{wave}", slot.name));
        self.note(format!("{} wants {}", parent.name(), wanted.collect::<Vec<_>>().join(", ")));
        self.ns.apply(manifest);
    }

    pub fn delete_parent(&mut self, index: usize) {
        let policy = *["Background", "Foreground"].choose(&mut self.random).unwrap();
        let parent = &mut self.parents[index];
        if !std::mem::take(&mut parent.children).is_empty() {
            let target = format!("{}?propagationPolicy={policy}", parent.target());
            parent.incarnation += 1;
            self.note(format!("delete {target}"));
            self.ns.delete(&target);
        }
    }

    fn edit_by_hand(&mut self, slot: &Slot) {
        let edits = [
            slot.sort.hand_edit(),
            ("/metadata/labels/theirs", "stays".into()),
            ("/metadata/labels/trimtab.dev~1managed", Value::Null),
        ];
        let (pointer, value) = edits.choose(&mut self.random).unwrap().clone();
        if self.foreign.contains_key(slot) {
            return;
        }
        self.note(format!("set {pointer} of {} to {value}", slot.name));
        let edited = self.send("PATCH", slot, "?fieldManager=by-hand", &json!({}).with(pointer, value));
        if let Some(edited) = edited.filter(|edited| edited["metadata"]["labels"]["theirs"] == "stays") {
            self.labelled.insert(slot.clone(), edited["metadata"]["uid"].clone());
        }
    }

    pub fn delete_by_hand(&mut self, slot: &Slot) {
        self.note(format!("delete {}", slot.name));
        self.assert_others_are_untouched();
        self.send("DELETE", slot, "", &Value::Null);
        self.foreign.remove(slot);
        self.kept.remove(slot);
    }

    /// Takes a child's name, unless the host is quicker.
    fn put_in_the_way(&mut self, slot: &Slot) {
        // Its own controller would keep changing it.
        if slot.sort == Sort::Deployment {
            return;
        }
        self.delete_by_hand(slot);
        self.note(format!("create a foreign {}", slot.name));
        let only_if_absent = self.manifest(slot, 100).with("/metadata/resourceVersion", "1");
        if let Some(stored) = self.send("APPLY", slot, "?fieldManager=stranger", &only_if_absent) {
            self.foreign.insert(slot.clone(), stored);
        }
    }

    /// None if the object was absent, or for a create present.
    fn send(&self, method: &str, slot: &Slot, query: &str, body: &Value) -> Option<Value> {
        match self.home(slot).send(method, &format!("{}{query}", slot.target()), body) {
            Err(Refusal { code: 404 | 409, .. }) => None,
            answer => Some(answer.expect(&slot.name)),
        }
    }

    fn swap_plugin(&mut self) {
        let swaps =
            [("policy", "pinned-replicas"), ("policy", "deployment"), ("bundle", "bundle"), ("maps", "configmap")];
        let (identity, plugin) = *swaps.choose(&mut self.random).unwrap();
        let file = format!("{identity}.wasm");
        let is_removed = self.random.random_bool(0.4) && std::fs::remove_file(self.host.plugins.join(&file)).is_ok();
        if !is_removed {
            self.host.put_file(&file, std::fs::read(plugin_file(plugin)).unwrap());
        }
        if identity == "policy" {
            self.is_pinned = !is_removed && plugin == "pinned-replicas";
        }
        self.note(format!("{file} is {}", if is_removed { "removed" } else { plugin }));
    }

    /// Kills the host just after its first write for an edit.
    fn kill_at_work(&mut self, index: usize) {
        let mark = self.ns.cluster.mark();
        self.edit_parent(index);
        eventually("the host to take up the edit", || {
            let has_written = self.host.requests_since(mark).iter().any(Request::is_write);
            (has_written || self.is_served(&self.parents[index])).then_some(()).ok_or("no write".into())
        });
        self.note("kill -9".into());
        self.host.kill();
        self.is_host_up = false;
    }

    pub fn start_host(&mut self) {
        if !std::mem::replace(&mut self.is_host_up, true) {
            self.note("start the host".into());
            self.host.spawn();
        }
    }

    /// Waits until each parent's status is of its present generation, whatever it says.
    pub fn wait_until_served(&mut self) {
        self.note("wait for the host".into());
        for parent in self.parents.iter().filter(|parent| !parent.children.is_empty()) {
            eventually(&parent.target(), || self.is_served(parent).then_some(()).ok_or("an old status".into()));
        }
        let wanted = self.parents.iter().flat_map(|parent| parent.children.keys());
        for slot in wanted.filter(|slot| slot.sort == Sort::Kept && !self.foreign.contains_key(slot)) {
            if let Some(live) = self.ns.find(&slot.target()) {
                self.kept.entry(slot.clone()).or_insert(live["metadata"]["uid"].clone());
            }
        }
    }

    fn is_served(&self, parent: &Parent) -> bool {
        let live = self.ns.get(&parent.target());
        live["status"]["observedGeneration"] == live["metadata"]["generation"]
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (seed, steps) = (self.seed, self.steps.join("\n  "));
            eprintln!("--- TRIMTAB_SEEDS={seed}..{} failed after these steps ---\n  {steps}", seed + 1);
        }
    }
}
