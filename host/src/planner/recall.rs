//! What one round of a reconcile leaves for the next, so that it does not work the same thing out again.

use super::wanted::Wanted;
use crate::model::{Object, ObjectRef};
use crate::plugins::Plugin;
use crate::sandbox::wit;
use parking_lot::Mutex;
use std::{collections::HashMap, sync::Arc};

#[derive(Default)]
pub struct Recall {
    rendering: Mutex<Option<Arc<Rendering>>>,
    /// By child: a hash of the decision to create it, and the version that it was created at.
    creations: Mutex<HashMap<ObjectRef, (u64, Option<u64>)>>,
}

/// A controller's answer about a parent.
pub struct Rendering {
    pub controller: Arc<Plugin>,
    pub parent: Arc<Object>,
    /// Without its children.
    pub answer: wit::Plan,
    pub wanted: Vec<Wanted>,
}

impl Recall {
    /// For an answer that follows from the parent alone.
    pub(super) fn keep(&self, rendering: &Arc<Rendering>) {
        *self.rendering.lock() = Some(rendering.clone());
    }

    /// The kept answer, if nothing but the host's inventory has changed since.
    pub(super) fn rendering(&self, controller: &Arc<Plugin>, parent: &Object) -> Option<Arc<Rendering>> {
        let mut kept = self.rendering.lock();
        kept.take_if(|kept| !Arc::ptr_eq(&kept.controller, controller) || !kept.parent.is_same_but_inventory(parent));
        kept.clone()
    }

    pub(super) fn will_create(&self, child: &ObjectRef, decision: u64) {
        self.creations.lock().insert(child.clone(), (decision, None));
    }

    /// Takes the API server's answer to a create.
    pub fn created(&self, child: &Object) {
        if let Some((_, version)) = self.creations.lock().get_mut(&child.reference) {
            *version = Some(child.packed.version).filter(|version| *version != 0);
        }
    }

    /// Whether a child is just as this same decision created it, so that it cannot have drifted.
    pub(super) fn is_as_created(&self, child: &Object, decision: u64) -> bool {
        self.creations.lock().get(&child.reference) == Some(&(decision, Some(child.packed.version)))
    }
}
