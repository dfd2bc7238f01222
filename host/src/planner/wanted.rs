//! Checks the children that a controller returns.

use super::{Finding, intent, pass::Pass};
use crate::model::{ObjectRef, ReadError, limits, names};
use crate::sandbox::Fault;
use serde_json::Value;
use std::collections::BTreeSet;

/// A child that the controller wants.
pub struct Wanted {
    pub target: ObjectRef,
    /// The normalised manifest, or why this child cannot be acted on.
    pub json: Result<String, Finding>,
    /// False while the kind is unknown, so that the namespace in `target` is a guess.
    pub is_located: bool,
    pub wave: i32,
    /// The parent's manifests are read from it, so the host cannot make it again.
    pub is_chunk: bool,
    pub adopt: bool,
    pub create_only: bool,
    pub refuse_recreate: bool,
    pub on_remove: Option<String>,
}

const CHOICES: [(&str, [&str; 2]); 4] = [
    (names::ADOPT, ["true", "false"]),
    (names::CREATE_ONLY, ["true", "false"]),
    (names::RECREATE, ["allow", "refuse"]),
    (names::ON_REMOVE, ["keep", "delete"]),
];

/// A JSON object from a plugin, within the limits.
pub fn parse_object(text: &str, what: &str) -> Result<Value, Fault> {
    if text.len() > limits::OBJECT_BYTES {
        return Err(Fault::invalid(format!(
            "{what} is over the limit of {} MiB for one object",
            limits::OBJECT_BYTES / limits::MIB
        )));
    }
    let too_deep = || Fault::invalid(format!("{what} nests deeper than the limit of {} levels", limits::JSON_DEPTH));
    match serde_json::from_str::<Value>(text) {
        Ok(value) if !value.is_object() => Err(Fault::invalid(format!("{what} is not a JSON object"))),
        Ok(value) if limits::depth(&value) > limits::JSON_DEPTH => Err(too_deep()),
        Ok(value) => Ok(value),
        Err(error) if error.to_string().starts_with("recursion limit") => Err(too_deep()),
        Err(error) => Err(Fault::invalid(format!("{what} is not JSON: {error}"))),
    }
}

impl Pass {
    /// In the order of their waves. An error here means that the plan as a whole cannot be trusted.
    pub async fn wanted(&self, children: Vec<String>) -> Result<Vec<Wanted>, Finding> {
        let name = &self.controller.name;
        if children.len() > limits::CHILDREN {
            let message =
                format!("plugin {name} wants {} children, over the limit of {}", children.len(), limits::CHILDREN);
            return Err(Finding::stalled("TooManyChildren", message));
        }
        let (mut wanted, mut seen) = (Vec::new(), BTreeSet::new());
        for (text, number) in children.into_iter().zip(1..) {
            self.redactor().learn(&text);
            let manifest = parse_object(&text, &format!("child {number}"))
                .map_err(|fault| self.blame(&self.controller, &fault))?;
            let invalid =
                |error| Finding::stalled("InvalidChild", format!("child {number} from plugin {name}: {error}"));
            let child = self.read(manifest).await.map_err(invalid)?;
            if !seen.insert(child.target.clone()) {
                return Err(invalid(format!("{} is listed twice", child.target)));
            }
            wanted.push(child);
        }
        wanted.sort_by_key(|child| child.wave);
        Ok(wanted)
    }

    async fn read(&self, mut manifest: Value) -> Result<Wanted, String> {
        let named = ObjectRef::of(&manifest)?;
        let located = self.locate(named.clone(), self.parent.reference.namespace()).await;
        let target = located.clone().unwrap_or(named);
        let annotations = manifest["metadata"]["annotations"].clone();
        let wave = match &annotations[names::WAVE] {
            Value::Null => Some(0),
            wave => wave.as_str().and_then(|wave| wave.parse().ok()),
        };
        let wave = wave.ok_or_else(|| format!("{target}: annotation {} is not an integer in quotes", names::WAVE))?;

        let invalid = |error: String| Finding::stalled("InvalidChild", error);
        let json = located.as_ref().map_err(|error| error.clone().into()).and_then(|target| {
            intent::normalise(&mut manifest, target).map_err(invalid)?;
            let is_unknown = |(key, choices): &(&str, [&str; 2])| {
                annotations[*key].as_str().is_some_and(|value| !choices.contains(&value))
            };
            match CHOICES.into_iter().find(is_unknown) {
                Some((key, [one, other])) => Err(invalid(format!("annotation {key} must be {one} or {other}"))),
                None => serde_json::to_string(&manifest).map_err(|error| invalid(error.to_string())),
            }
        });
        Ok(Wanted {
            target,
            json,
            is_located: located.is_ok(),
            wave,
            is_chunk: annotations[names::CHUNK_OF] == *self.parent.reference.name,
            adopt: annotations[names::ADOPT] == "true",
            create_only: annotations[names::CREATE_ONLY] == "true",
            refuse_recreate: annotations[names::RECREATE] == "refuse",
            on_remove: annotations[names::ON_REMOVE].as_str().map(String::from),
        })
    }

    /// Gives a reference the namespace that its kind calls for.
    pub async fn locate(&self, mut target: ObjectRef, home: Option<&str>) -> Result<ObjectRef, ReadError> {
        target.check().map_err(ReadError::Denied)?;
        if !self.world().traits(&target.kind).await?.is_namespaced {
            target.namespace = None;
        } else if target.namespace.is_none() {
            let unknown =
                || ReadError::Denied(format!("{target} needs a namespace, since the object that names it has none"));
            target.namespace = Some(home.ok_or_else(unknown)?.into());
        }
        Ok(target)
    }
}

impl Wanted {
    /// Whether this may be the child that an inventory entry names.
    pub fn may_be(&self, entry: &ObjectRef) -> bool {
        entry.name == self.target.name && entry.kind.is(self.target.kind.group(), &self.target.kind.name)
    }
}
