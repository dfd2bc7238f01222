//! Gathers the plugins of every source into one plugin set, and publishes it whenever it changes.

use super::{PluginSet, Registration};
use parking_lot::Mutex;
use std::{collections::BTreeMap, sync::Arc};
use tokio::sync::watch;

pub struct PluginRegistry {
    bundled: Vec<Registration>,
    loaded: Mutex<Loaded>,
    plugins: watch::Sender<Arc<PluginSet>>,
}

#[derive(Default)]
struct Loaded {
    folder: Vec<Registration>,
    resources: BTreeMap<String, Registration>,
}

impl PluginRegistry {
    pub fn new(bundled: Vec<Registration>) -> Arc<Self> {
        let plugins = watch::Sender::new(Arc::new(PluginSet::new(bundled.clone())));
        Arc::new(Self { bundled, loaded: Mutex::default(), plugins })
    }

    pub fn follow(&self) -> watch::Receiver<Arc<PluginSet>> {
        self.plugins.subscribe()
    }

    pub fn set_folder(&self, registrations: Vec<Registration>) {
        let mut loaded = self.loaded.lock();
        loaded.folder = registrations;
        self.publish(&loaded);
    }

    /// A new plugin set sends every parent round again, so a registration that is as before publishes nothing.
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
            self.publish(&loaded);
        }
    }

    /// Sends every parent round again.
    pub fn republish(&self) {
        self.publish(&self.loaded.lock());
    }

    fn publish(&self, loaded: &Loaded) {
        let registrations = self.bundled.iter().chain(&loaded.folder).chain(loaded.resources.values());
        self.plugins.send_replace(Arc::new(PluginSet::new(registrations.cloned())));
    }
}
