//! Gathers the plugins of every source into one plugin set, and publishes it whenever it changes.

use super::set::{PluginSet, Registration};
use super::{PossibleGuard, Spec};
use crate::model::{Object, ReadError, fingerprint};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use tokio::sync::watch;

/// The plugins from the binary, the folder and Plugin resources.
pub struct PluginRegistry {
    bundled: Vec<Registration>,
    loaded: Mutex<Loaded>,
    plugins: watch::Sender<Arc<PluginSet>>,
}

#[derive(Default)]
struct Loaded {
    folder: Vec<Registration>,
    /// The folder's plugins of which no version has loaded.
    broken_files: Vec<PossibleGuard>,
    resources: BTreeMap<String, Registration>,
    /// For each Plugin, the revision that was last tried, and what stands for it if no version runs.
    tried: BTreeMap<String, (Option<u64>, Option<PossibleGuard>)>,
    /// Stands for the Plugins while they cannot be watched.
    unreadable: Option<PossibleGuard>,
}

impl PluginRegistry {
    /// Makes a registry that has only the bundled plugins.
    pub fn new(bundled: Vec<Registration>) -> Arc<Self> {
        let plugins = watch::Sender::new(Arc::new(PluginSet::new(bundled.clone())));
        Arc::new(Self { bundled, loaded: Mutex::default(), plugins })
    }

    /// Returns a receiver of each new plugin set.
    pub fn follow(&self) -> watch::Receiver<Arc<PluginSet>> {
        self.plugins.subscribe()
    }

    /// Returns the plugin set as it is now.
    pub fn current(&self) -> Arc<PluginSet> {
        self.plugins.borrow().clone()
    }

    /// Replaces the folder's plugins. `broken` has those of which no version has loaded.
    pub fn set_folder(&self, registrations: Vec<Registration>, broken: Vec<PossibleGuard>) {
        let mut loaded = self.loaded.lock();
        (loaded.folder, loaded.broken_files) = (registrations, broken);
        self.publish(&loaded);
    }

    /// Sets or removes what runs for a Plugin. If that is as before, nothing is published.
    pub fn set_resource(&self, name: &str, registration: Option<Registration>) {
        let mut loaded = self.loaded.lock();
        let is_same = match registration {
            Some(registration) => loaded
                .resources
                .insert(name.into(), registration.clone())
                .is_some_and(|earlier| earlier.is_same(&registration)),
            None => loaded.resources.remove(name).is_none(),
        };
        if !is_same {
            // It may come from an older revision than the one that was tried, if a watch is late.
            loaded.tried.entry(name.into()).and_modify(|(revision, _)| *revision = None);
            self.publish(&loaded);
        }
    }

    /// Notes that this revision of a Plugin has been tried, and that [`Self::set_resource`] has been given the result.
    /// `failure` is why no version of it runs.
    pub fn set_tried(&self, plugin: &Object, failure: Option<&str>) {
        let (mut loaded, name) = (self.loaded.lock(), &plugin.reference.name);
        let broken = failure.map(|why| PossibleGuard::broken(name, &Spec::of(plugin), why));
        let earlier =
            loaded.tried.insert(name.clone(), (Some(revision(plugin)), broken.clone())).and_then(|(_, it)| it);
        if earlier.as_ref().map(PossibleGuard::identity) != broken.as_ref().map(PossibleGuard::identity) {
            self.publish(&loaded);
        }
    }

    /// Forgets a Plugin that has been deleted.
    pub fn remove_resource(&self, name: &str) {
        let mut loaded = self.loaded.lock();
        let was_broken = loaded.tried.remove(name).is_some_and(|(_, broken)| broken.is_some());
        if loaded.resources.remove(name).is_some() || was_broken {
            self.publish(&loaded);
        }
    }

    /// Notes whether the Plugins can be watched.
    pub fn set_watch_status(&self, status: Result<(), ReadError>) {
        let mut loaded = self.loaded.lock();
        let error = status.err().filter(|error| *error != ReadError::NotInstalled);
        let unreadable = error.as_ref().map(PossibleGuard::unreadable);
        if std::mem::replace(&mut loaded.unreadable, unreadable) != loaded.unreadable {
            self.publish(&loaded);
        }
    }

    /// Returns the present plugin set, and those of these Plugins that it does not account for.
    pub(crate) fn compare(&self, plugins: &[Arc<Object>]) -> (Arc<PluginSet>, Vec<PossibleGuard>) {
        let loaded = self.loaded.lock();
        let is_tried =
            |it: &Object| loaded.tried.get(&it.reference.name).is_some_and(|(tried, _)| *tried == Some(revision(it)));
        let untried = plugins.iter().filter(|plugin| !plugin.is_terminating() && !is_tried(plugin));
        (self.current(), untried.map(|plugin| PossibleGuard::loading(plugin)).collect())
    }

    /// Publishes the plugin set again. In a new term of leadership, that has every parent reconciled.
    pub fn republish(&self) {
        self.publish(&self.loaded.lock());
    }

    fn publish(&self, loaded: &Loaded) {
        let registrations = self.bundled.iter().chain(&loaded.folder).chain(loaded.resources.values());
        let broken = loaded.tried.values().flat_map(|(_, broken)| broken);
        let possible_guards = broken.chain(&loaded.broken_files).chain(&loaded.unreadable).cloned();
        self.plugins.send_replace(Arc::new(PluginSet::new(registrations.cloned()).doubting(possible_guards)));
    }
}

/// Returns a hash of all that decides what a Plugin runs. A generation would not do, since a restore can repeat one.
fn revision(plugin: &Object) -> u64 {
    fingerprint((&plugin.meta.uid, plugin.at("/spec"), plugin.at("/status/active")))
}
