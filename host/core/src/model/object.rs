//! Live objects. Caches hold them as text, which is a tenth of a parsed tree and is what plugins are handed.

use super::manager::Manager;
use super::parts::Parts;
use super::reference::{Kind, ObjectRef};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::sync::Arc;

/// An object as a cache holds it.
#[derive(Debug)]
pub struct Packed {
    /// The object without managedFields, and with apiVersion, kind and metadata first.
    json: Box<str>,
    /// Where each top-level field's key and value end, so that one can be read without the others.
    ends: Box<[(u32, u32)]>,
    /// The resourceVersion, or 0 where a server does not use numbers.
    pub version: u64,
    managers: Box<[Manager]>,
}

/// An object with its metadata parsed.
#[derive(Debug)]
pub struct Object {
    /// Its kind, namespace and name.
    pub reference: ObjectRef,
    /// The rest of its metadata.
    pub meta: Meta,
    /// Its text, which it shares with the cache.
    pub packed: Arc<Packed>,
}

/// An object's metadata, without managedFields. Its name and namespace are in [`Object::reference`].
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    name: String,
    namespace: Option<String>,
    pub uid: String,
    pub resource_version: String,
    pub generation: Option<i64>,
    pub creation_timestamp: Option<jiff::Timestamp>,
    pub deletion_timestamp: Option<jiff::Timestamp>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<OwnerReference>,
}

/// One entry of `metadata.ownerReferences`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
}

impl Object {
    /// Reads an object from JSON. The kind is given because the items of a list do not state it.
    pub fn parse(kind: &Kind, text: &str) -> serde_json::Result<Arc<Self>> {
        Self::assemble(kind, serde_json::from_str(text)?)
    }

    /// Makes an object from JSON that has been taken apart already.
    pub fn assemble(kind: &Kind, Parts { apart: metadata, rest }: Parts<'_>) -> serde_json::Result<Arc<Self>> {
        let (api_version, name) = (serde_json::to_string(&kind.api_version)?, serde_json::to_string(&kind.name)?);
        let members = metadata.rest.iter().flat_map(|(key, value)| [",", key, ":", value]).skip(1);
        let head = Vec::from_iter(["{"].into_iter().chain(members).chain(["}"])).concat();
        let first = [(r#""apiVersion""#, &*api_version), (r#""kind""#, &name), (r#""metadata""#, &head)];
        let rest = rest.into_iter().filter(|(key, _)| first.iter().all(|(other, _)| key != other));
        let fields = Vec::from_iter(first.into_iter().chain(rest));

        let length = fields.iter().map(|(key, value)| key.len() + value.len() + 2).sum::<usize>() + 1;
        let mut json = String::with_capacity(length);
        let append = |(key, value): &(&str, &str)| {
            json.extend([if json.is_empty() { "{" } else { "," }, key, ":", value]);
            ((json.len() - value.len() - 1) as u32, json.len() as u32)
        };
        let ends = fields.iter().map(append).collect();
        json.push('}');

        let mut meta: Meta = serde_json::from_str(&head)?;
        let version = meta.resource_version.parse().unwrap_or(0);
        let managers = metadata.apart.into_iter().map(Manager::from).collect();
        let packed = Arc::new(Packed { json: json.into(), ends, version, managers });
        Ok(Arc::new(Self { reference: meta.take_reference(kind.clone()), meta, packed }))
    }

    /// Makes an object from a manifest that states its kind and name.
    pub fn from_value(object: &Value) -> Result<Arc<Self>, String> {
        let reference = ObjectRef::of(object)?;
        let mut object = object.clone();
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.retain(|_, value| !value.is_null());
        }
        Self::parse(&reference.kind, &object.to_string()).map_err(|error| format!("{reference}: metadata: {error}"))
    }

    /// Returns its JSON, without managedFields.
    pub fn json(&self) -> &str {
        &self.packed.json
    }

    /// Parses it into a tree, without managedFields. Returns null if it nests deeper than serde_json reads.
    pub fn value(&self) -> Value {
        serde_json::from_str(self.json()).unwrap_or_default()
    }

    /// Parses the status alone, which is cheaper than [`Self::value`].
    pub fn status(&self) -> Value {
        self.field("status")
    }

    /// Parses one top-level field. Returns the default if that is missing or has another shape.
    pub fn field<T: for<'a> Deserialize<'a> + Default>(&self, name: &str) -> T {
        let found = self.fields().find(|(key, _)| *key == name);
        found.and_then(|(_, text)| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// Returns the value at a JSON pointer, or null. Only the way there is parsed.
    pub fn at(&self, pointer: &str) -> Value {
        let mut keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
        let field = keys.next().map_or(Some(self.json()), |key| Some(self.fields().find(|(it, _)| *it == key)?.1));
        let member = |text, key: String| serde_json::from_str::<BTreeMap<String, &RawValue>>(text).ok()?.remove(&key);
        let found = field.and_then(|field| keys.try_fold(field, |text, key| member(text, key).map(RawValue::get)));
        found.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// Lists the key of each top-level field as it is spelt in JSON, and the text of its value.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        let Packed { json, ends, .. } = &*self.packed;
        let starts = [0].into_iter().chain(ends.iter().map(|(_, end)| *end as usize));
        let field = |(start, &(key, end)): (usize, &(u32, u32))| {
            (&json[start + 2..key as usize - 1], &json[key as usize + 1..end as usize])
        };
        starts.zip(ends).map(field)
    }

    /// Returns JSON with only its apiVersion, kind and metadata.
    pub fn head(&self) -> String {
        self.packed.head()
    }

    /// Returns the entries of its managedFields.
    pub fn managers(&self) -> &[Manager] {
        &self.packed.managers
    }

    /// Returns its managedFields as the API server has them, as JSON.
    pub fn managed_fields(&self) -> String {
        serde_json::to_string(self.managers()).unwrap_or_default()
    }

    /// Returns an annotation's value.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.meta.annotations.get(key).map(String::as_str)
    }

    /// Whether it carries this finalizer.
    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.meta.finalizers.iter().any(|present| present == finalizer)
    }

    /// Whether a merge patch would change it.
    pub fn is_changed_by(&self, patch: &Value) -> bool {
        let before = self.value();
        let mut after = before.clone();
        json_patch::merge(&mut after, patch);
        before != after
    }

    /// Whether it is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.meta.deletion_timestamp.is_some()
    }
}

impl Meta {
    fn take_reference(&mut self, kind: Kind) -> ObjectRef {
        ObjectRef {
            kind,
            namespace: self.namespace.take().filter(|n| !n.is_empty()),
            name: std::mem::take(&mut self.name),
        }
    }
}

impl Packed {
    /// Returns the object's JSON, without managedFields.
    pub fn json(&self) -> &str {
        &self.json
    }

    fn head(&self) -> String {
        let (_, metadata_end) = self.ends[2];
        [&self.json[..metadata_end as usize], "}"].concat()
    }

    /// Parses the metadata, and returns the object.
    pub fn unpack(self: &Arc<Self>) -> Arc<Object> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Head {
            api_version: String,
            kind: String,
            metadata: Meta,
        }
        let Head { api_version, kind, mut metadata } =
            serde_json::from_str(&self.head()).expect("it parsed when it was packed");
        let reference = metadata.take_reference(Kind { api_version, name: kind });
        Arc::new(Object { reference, meta: metadata, packed: self.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn an_item_of_a_list_gains_its_kind_and_keeps_its_managed_fields_apart() {
        let entry = json!({"manager": "m", "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {}, "f:metadata": {"f:ownerReferences": {"k:{\"uid\":\"1\"}": {}}}}});
        let item =
            json!({"data": {"a": "b"}, "metadata": {"name": "x", "resourceVersion": "7", "managedFields": [entry]}});
        let object = Object::parse(&Kind::new("v1", "ConfigMap"), &item.to_string()).unwrap().packed.unpack();
        let metadata = json!({"name": "x", "resourceVersion": "7"});
        assert_eq!(
            object.value(),
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "b"}})
        );
        assert_eq!(object.managed_fields(), json!([entry]).to_string());
        let fields = object.fields().map(|(key, text)| (key, serde_json::from_str::<Value>(text).unwrap()));
        assert_eq!(Value::from_iter(fields), object.value());
        assert_eq!((object.reference.to_string(), object.packed.version), ("ConfigMap x".into(), 7));
    }
}
