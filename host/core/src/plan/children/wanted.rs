//! Checks the children that a controller returns.

use crate::apply::intent;
use crate::evaluate::parse_object;
use crate::finding::{Cause, Finding};
use crate::model::{Kind, ObjectRef, ReadError, annotations, limits, names, secret_hash};
use crate::plan::outcome::Role;
use crate::plan::ownership::claim;
use crate::plan::parent::Parent;
use serde_json::Value;
use std::collections::HashSet;
use std::sync::Arc;

/// A child that the controller wants.
pub struct Wanted {
    pub target: ObjectRef,
    /// The normalised manifest, or why this child cannot be acted on.
    pub json: Result<String, Finding>,
    /// What it takes as a tree.
    pub weight: usize,
    /// False while the kind is unknown, so that the namespace in `target` is a guess.
    pub is_located: bool,
    /// Whether its kind is not a custom resource.
    pub is_built_in: bool,
    pub wave: i32,
    pub role: Role,
    pub adopt: bool,
    pub create_only: bool,
    pub refuse_recreate: bool,
    pub on_remove: Option<String>,
    /// A cleanup wants it only once the other children are gone.
    pub is_after_children: bool,
    pub ignores_health: bool,
    /// It stays as it is, and has no manifest.
    pub is_kept: bool,
}

/// Checks a controller's children, and returns them in the order of their waves. An error here means that the plan as a whole cannot be trusted.
pub async fn read(parent: &Parent, children: Vec<String>, kept: Vec<ObjectRef>) -> Result<Vec<Arc<Wanted>>, Finding> {
    let name = &parent.controller.name;
    let too_many = |count: usize| {
        let message = format!("plugin {name} wants {count} children, over the limit of {}", limits::CHILDREN);
        Err(Finding::invalid("TooManyChildren", message))
    };
    // Chunks do not count, and each holds at least one child. Which are chunks is known once they are read.
    if children.len() + kept.len() > 2 * limits::CHILDREN {
        return too_many(children.len() + kept.len());
    }
    let mut found = Vec::new();
    for text in &children {
        parent.calls.yield_periodically().await;
        let key = secret_hash(text);
        let earlier = remembered(parent, key).await;
        let weight = earlier.as_ref().map_or_else(|| 2 * text.len() + limits::Shape::of(text).weight(), |it| it.weight);
        found.push((key, earlier, weight));
    }
    if !parent.calls.has_room(found.iter().map(|(.., weight)| weight).sum()) {
        parent.calls.make_room().await;
    }
    let invalid =
        |number, error| Finding::invalid("InvalidChild", format!("child {number} from plugin {name}: {error}"));
    let mut wanted = Vec::new();
    for ((text, (key, earlier, weight)), number) in children.into_iter().zip(found).zip(1..) {
        parent.calls.yield_periodically().await;
        parent.calls.redactor.learn(&text);
        let child = if let Some(earlier) = earlier {
            earlier
        } else {
            let manifest = parse_object(&text, &format!("child {number}")).map_err(|fault| parent.blame(&fault))?;
            let child = Arc::new(read_one(parent, manifest, weight).await.map_err(|error| invalid(number, error))?);
            child
                .json
                .iter()
                .for_each(|json| parent.calls.remembered.insert(key, (json, &child.target), || child.clone()));
            child
        };
        if child.target == parent.object.reference {
            return Err(invalid(number, format!("{} is the parent itself", child.target)));
        }
        wanted.push(child);
    }
    let manifests = wanted.len();
    for target in kept {
        wanted.push(Arc::new(read_kept(parent, target).await?));
    }
    let mut seen = HashSet::with_capacity(wanted.len());
    match wanted.iter().zip(1..).find(|(child, _)| !seen.insert(&child.target)) {
        Some((child, number)) if number <= manifests => {
            return Err(invalid(number, format!("{} is listed twice", child.target)));
        }
        Some((child, _)) => {
            return Err(Finding::invalid("InvalidChild", format!("plugin {name} lists {} twice", child.target)));
        }
        None => {}
    }
    let count = wanted.iter().filter(|child| child.role != Role::Input).count();
    if count > limits::CHILDREN {
        return too_many(count);
    }
    wanted.sort_by_key(|child| child.wave);
    Ok(wanted)
}

/// Returns what an earlier plan made of the same manifest, if the API server still says the same of its kind.
async fn remembered(parent: &Parent, key: u64) -> Option<Arc<Wanted>> {
    let child = parent.calls.remembered.get::<Wanted>(key)?;
    let ObjectRef { kind, namespace, .. } = &child.target;
    let is_same = parent.reads().kind_info(kind).await.ok()?.is_namespaced == namespace.is_some()
        && parent.ports().server.is_built_in(kind).await.ok()? == child.is_built_in;
    is_same.then_some(child)
}

async fn read_one(parent: &Parent, mut manifest: Value, weight: usize) -> Result<Wanted, String> {
    let named = ObjectRef::of(&manifest)?;
    let located = parent.calls.locate(named.clone(), parent.home()).await;
    let (is_located, target) = (located.is_ok(), located.clone().unwrap_or(named));
    let on_remove = annotations::asks_to_keep(&manifest).then_some("keep");
    let annotations = manifest["metadata"]["annotations"].clone();
    let wave = match &annotations[names::WAVE] {
        Value::Null => Some(0),
        wave => wave.as_str().and_then(|wave| wave.parse().ok()),
    };
    let wave = wave.ok_or_else(|| format!("{target}: annotation {} is not an integer in quotes", names::WAVE))?;
    let is_built_in = match located {
        Ok(_) => parent.ports().server.is_built_in(&target.kind).await,
        Err(error) => Err(error),
    };
    let json = match is_built_in.clone() {
        Ok(is_built_in) => intent::normalise(&mut manifest, &target, is_built_in)
            .and_then(|()| check_annotations(&annotations))
            .and_then(|()| serde_json::to_string(&manifest).map_err(|error| error.to_string()))
            .map_err(|it| Finding::invalid("InvalidChild", it)),
        Err(ReadError::NotInstalled) => Err(not_installed(parent, &target.kind).await),
        Err(error) => Err(error.into()),
    };
    Ok(Wanted {
        role: parent.role_of(&target, annotations[names::CHUNK_OF].as_str()),
        target,
        json,
        weight,
        is_located,
        is_built_in: is_built_in == Ok(true),
        wave,
        adopt: annotations[names::ADOPT] == "true",
        create_only: annotations[names::CREATE_ONLY] == "true",
        refuse_recreate: annotations[names::RECREATE] == "refuse",
        on_remove: on_remove.or(annotations[names::ON_REMOVE].as_str()).map(String::from),
        is_after_children: annotations[names::CLEANUP] == "after-children",
        ignores_health: annotations[names::HEALTH] == "ignore",
        is_kept: false,
    })
}

/// A name that was never a child's may be a slip, and the child that was meant would be pruned.
async fn read_kept(parent: &Parent, named: ObjectRef) -> Result<Wanted, Finding> {
    let target =
        parent.calls.locate(named.clone(), parent.home()).await.map_err(|it| Finding::from(it).about(&named))?;
    let stored = parent.inventory.children.get(&target);
    if stored.is_none() && (parent.may_manage(&target).is_err() || claim::find_owned(parent, &target).await?.is_none())
    {
        let message = format!("plugin {} keeps {target}, which is not its child", parent.controller.name);
        return Err(Finding::invalid("InvalidChild", message));
    }
    Ok(Wanted {
        target,
        json: Ok(String::new()),
        weight: 0,
        is_located: true,
        is_built_in: false,
        wave: stored.map_or(0, |entry| entry.wave),
        role: Role::Child,
        adopt: false,
        create_only: false,
        refuse_recreate: false,
        on_remove: None,
        is_after_children: false,
        ignores_health: false,
        is_kept: true,
    })
}

fn check_annotations(all: &Value) -> Result<(), String> {
    let mut all = all.as_object().into_iter().flatten();
    all.find_map(|(key, value)| annotations::slip(key, value.as_str()?)).map_or(Ok(()), |slip| Err(slip.message))
}

async fn not_installed(parent: &Parent, kind: &Kind) -> Finding {
    let hint =
        parent.ports().server.near_miss(kind).await.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
    // No CRD will ever bring a kind in a group such as `apps`.
    let cause = if kind.may_be_custom() { Cause::Waiting } else { Cause::Invalid };
    Finding::new(cause, "KindNotInstalled", format!("{}{hint}", ReadError::NotInstalled))
}

impl Wanted {
    /// Whether this may be the child that an inventory entry names.
    pub fn may_be(&self, entry: &ObjectRef) -> bool {
        entry.name == self.target.name && entry.kind.is(self.target.kind.group(), &self.target.kind.name)
    }
}
