//! What one controller remembers about one parent, stored in an annotation on that parent.
//!
//! The parent's user can edit it, so it says where to look and proves nothing. The marks on a child do that.

use super::names;
use super::object::Object;
use super::reason::Reason;
use super::reference::{Kind, ObjectRef};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const VERSION: u32 = 1;

/// A parent's children, holds and state of deletion under one controller.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inventory {
    /// The children, by name.
    #[serde(with = "grouped", skip_serializing_if = "is_default")]
    pub children: BTreeMap<ObjectRef, Entry>,
    /// Where there are more children, on their way out, whose names did not fit. Their marks identify them.
    #[serde(skip_serializing_if = "is_default")]
    pub unlisted: Vec<Whereabouts>,
    /// The objects that the parent keeps alive.
    #[serde(skip_serializing_if = "is_default")]
    pub holds: BTreeSet<ObjectRef>,
    /// The controller's note for its next call.
    #[serde(skip_serializing_if = "is_default")]
    pub memo: Option<String>,
    /// The types of the conditions that the plugin has set, which go when it no longer does.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: BTreeSet<String>,
    /// The plugin's `finalize` has to run, and has not said `done` yet.
    #[serde(skip_serializing_if = "is_default")]
    pub finalize: bool,
    /// How long the parent's deletion may take before it is reported.
    #[serde(skip_serializing_if = "is_default")]
    pub deadline_ms: Option<u64>,
    /// The parent is being deleted with `--cascade=orphan`.
    #[serde(skip_serializing_if = "is_default")]
    pub orphaning: bool,
    /// The parent is known to be deleted without `--cascade=orphan`. It is stored only where no witness can tell.
    #[serde(skip_serializing_if = "is_default")]
    pub cascading: bool,
    /// The parent has a ConfigMap whose ownerReference shows whether it was deleted with `--cascade=orphan`.
    #[serde(skip_serializing_if = "is_default")]
    pub witness: bool,
    /// What blocks deletion, where the controller cannot say so in the status.
    #[serde(skip_serializing_if = "is_default")]
    pub blocked: Option<Reason>,
}

/// What is remembered about one child.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// Its number in the order of a rollout.
    pub wave: i32,
    /// The child has no ownerReference to the parent, so the garbage collector will not remove it.
    pub detached: bool,
    /// Its policy's note for the next call.
    pub memo: Option<String>,
}

/// Where to look for children that the inventory does not name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Whereabouts {
    /// Their kind.
    #[serde(flatten)]
    pub kind: Kind,
    /// Their namespace. None is everywhere.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    inventory: T,
}

impl Inventory {
    /// Reads a controller's inventory from a parent. Returns None if there is no such annotation.
    pub fn of(parent: &Object, controller: &str) -> Result<Option<Self>, String> {
        let key = names::inventory(controller);
        let parse = |text| Self::parse(text).map_err(|error| format!("annotation {key}: {error}"));
        parent.annotation(&key).map(parse).transpose()
    }

    /// Reads an annotation's text, and checks its version and every name in it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let Versioned { version, inventory } =
            serde_json::from_str::<Versioned<Self>>(text).map_err(|error| error.to_string())?;
        if version != VERSION {
            return Err(format!("its version is {version}, and this host reads version {VERSION}"));
        }
        inventory.children.keys().chain(&inventory.holds).try_for_each(ObjectRef::check)?;
        let check = |place: &Whereabouts| place.kind.named(place.namespace.as_deref(), "any").check();
        inventory.unlisted.iter().try_for_each(check)?;
        Ok(inventory)
    }

    /// Returns the annotation's text, or None if there is nothing to remember.
    pub fn to_annotation(&self) -> Option<String> {
        let stored = Versioned { version: VERSION, inventory: self };
        (!is_default(self)).then(|| serde_json::to_string(&stored).expect("it has only string keys"))
    }

    /// Whether deleting the parent takes more than the garbage collector does by itself.
    pub fn needs_finalizer(&self) -> bool {
        let first_wave = self.children.values().next().map(|entry| entry.wave);
        self.finalize
            || self.deadline_ms.is_some()
            || self.children.values().any(|entry| entry.detached || Some(entry.wave) != first_wave)
            // A CRD's objects go before the rest, whatever the waves.
            || self.children.keys().any(|child| child.kind.is_crd())
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Children that differ only in name are stored together, so that thousands fit in an annotation.
mod grouped {
    use super::*;

    #[derive(Default, Serialize, Deserialize)]
    #[serde(default)]
    struct Group {
        #[serde(flatten)]
        kind: Kind,
        #[serde(skip_serializing_if = "is_default")]
        namespace: Option<String>,
        #[serde(skip_serializing_if = "is_default")]
        wave: i32,
        #[serde(skip_serializing_if = "is_default")]
        detached: bool,
        names: Vec<String>,
        #[serde(skip_serializing_if = "is_default")]
        memos: BTreeMap<String, String>,
    }

    pub fn serialize<S: serde::Serializer>(children: &BTreeMap<ObjectRef, Entry>, to: S) -> Result<S::Ok, S::Error> {
        let mut groups = BTreeMap::new();
        for (ObjectRef { kind, namespace, name }, &Entry { wave, detached, ref memo }) in children {
            let empty =
                || Group { kind: kind.clone(), namespace: namespace.clone(), wave, detached, ..Group::default() };
            let group = groups.entry((kind, namespace, wave, detached)).or_insert_with(empty);
            group.names.push(name.clone());
            group.memos.extend(memo.clone().map(|memo| (name.clone(), memo)));
        }
        to.collect_seq(groups.values())
    }

    pub fn deserialize<'a, D: serde::Deserializer<'a>>(from: D) -> Result<BTreeMap<ObjectRef, Entry>, D::Error> {
        let mut children = Vec::new();
        for Group { kind, namespace, wave, detached, names, mut memos } in Vec::deserialize(from)? {
            for name in names {
                let entry = Entry { wave, detached, memo: memos.remove(&name) };
                children.push((ObjectRef { kind: kind.clone(), namespace: namespace.clone(), name }, entry));
            }
        }
        Ok(BTreeMap::from_iter(children))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored in clusters: every later version must read this text.
    const VERSION_1: &str = concat!(
        r#"{"version":1,"children":[{"apiVersion":"batch/v1","kind":"Job","namespace":"a","wave":2,"names":["x","y"],"#,
        r#""memos":{"y":"done"}},{"apiVersion":"v1","kind":"Namespace","detached":true,"names":["b"]}],"#,
        r#""holds":[{"apiVersion":"v1","kind":"Secret","namespace":"a","name":"s"}],"memo":"m","finalize":true,"#,
        r#""deadlineMs":5,"orphaning":true,"blocked":{"code":"C","message":"why"}}"#
    );

    #[test]
    fn version_1_is_read_whole_and_written_the_same() {
        let inventory = Inventory::parse(VERSION_1).unwrap();
        let job = &inventory.children[&Kind::new("batch/v1", "Job").named(Some("a"), "y")];
        assert_eq!(*job, Entry { wave: 2, detached: false, memo: Some("done".into()) });
        assert_eq!(inventory.to_annotation().unwrap(), VERSION_1);
    }

    #[test]
    fn a_later_version_is_refused_rather_than_misread() {
        assert!(Inventory::parse(r#"{"version":2}"#).unwrap_err().contains("version is 2"));
    }
}
