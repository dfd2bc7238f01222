//! Gathers the plugins of every source into one lineup, and publishes it whenever it changes.

use super::{Lineup, Seat};
use parking_lot::Mutex;
use std::{collections::BTreeMap, sync::Arc};
use tokio::sync::watch;

pub struct Roster {
    bundled: Vec<Seat>,
    loaded: Mutex<Loaded>,
    lineup: watch::Sender<Arc<Lineup>>,
}

#[derive(Default)]
struct Loaded {
    folder: Vec<Seat>,
    resources: BTreeMap<String, Seat>,
}

impl Roster {
    pub fn new(bundled: Vec<Seat>) -> Arc<Self> {
        let lineup = watch::Sender::new(Arc::new(Lineup::new(bundled.clone())));
        Arc::new(Self { bundled, loaded: Mutex::default(), lineup })
    }

    pub fn follow(&self) -> watch::Receiver<Arc<Lineup>> {
        self.lineup.subscribe()
    }

    pub fn set_folder(&self, seats: Vec<Seat>) {
        let mut loaded = self.loaded.lock();
        loaded.folder = seats;
        self.publish(&loaded);
    }

    /// A new lineup sends every parent round again, so a seat that is as before publishes nothing.
    pub fn set_resource(&self, name: &str, seat: Option<Seat>) {
        let mut loaded = self.loaded.lock();
        let is_same = match seat {
            Some(seat) => {
                loaded.resources.insert(name.into(), seat.clone()).is_some_and(|earlier| earlier.is_same(&seat))
            }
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
        let seats = self.bundled.iter().chain(&loaded.folder).chain(loaded.resources.values());
        self.lineup.send_replace(Arc::new(Lineup::new(seats.cloned())));
    }
}
