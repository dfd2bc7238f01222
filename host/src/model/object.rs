//! Live objects. Caches hold them as text, which is a tenth of a parsed tree and is what plugins are handed.

use super::{Kind, ObjectRef};
use internment::ArcIntern;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

/// An object as a cache holds it.
#[derive(Debug)]
pub struct Packed {
    /// Without managedFields, and with apiVersion, kind and metadata first.
    json: Box<str>,
    /// Where metadata ends.
    head: usize,
    /// The resourceVersion, or 0 where a server does not use numbers.
    pub version: u64,
    managers: Box<[Manager]>,
}

/// One entry of managedFields. Objects of one shape share its strings.
#[derive(Clone, Debug)]
pub struct Manager {
    pub name: ArcIntern<str>,
    pub is_apply: bool,
    pub subresource: Option<ArcIntern<str>>,
    pub api_version: ArcIntern<str>,
    pub time: Option<ArcIntern<str>>,
    fields: ArcIntern<str>,
}

/// An object with its metadata parsed.
#[derive(Debug)]
pub struct Object {
    pub reference: ObjectRef,
    pub meta: Meta,
    pub packed: Arc<Packed>,
}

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

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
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

type RawFields<'a> = BTreeMap<String, &'a RawValue>;

impl Object {
    /// The kind is given because the items of a list do not state it.
    pub fn parse(kind: &Kind, text: &str) -> serde_json::Result<Arc<Self>> {
        let mut fields: RawFields = serde_json::from_str(text)?;
        let mut metadata: RawFields = serde_json::from_str(fields.remove("metadata").map_or("{}", RawValue::get))?;
        let managers: Vec<StoredManager> =
            serde_json::from_str(metadata.remove("managedFields").map_or("[]", RawValue::get))?;
        let metadata = serde_json::to_string(&metadata)?;
        let mut meta: Meta = serde_json::from_str(&metadata)?;

        let mut json = String::with_capacity(text.len() + 64);
        let (api_version, name) = (Value::from(&*kind.api_version), Value::from(&*kind.name));
        json += &format!(r#"{{"apiVersion":{api_version},"kind":{name},"metadata":"#);
        json += &metadata;
        let head = json.len();
        for (key, value) in fields.iter().filter(|(key, _)| *key != "apiVersion" && *key != "kind") {
            json.extend([",", &serde_json::to_string(key)?, ":", value.get()]);
        }
        json.push('}');

        let version = meta.resource_version.parse().unwrap_or(0);
        let managers = managers.into_iter().map(Manager::from).collect();
        // A copy, because shrinking in place would leave a hole behind every cached object.
        let packed = Arc::new(Packed { json: json.as_str().into(), head, version, managers });
        Ok(Arc::new(Self { reference: meta.take_reference(kind.clone()), meta, packed }))
    }

    pub fn from_value(object: &Value) -> Result<Arc<Self>, String> {
        let reference = ObjectRef::of(object)?;
        let mut object = object.clone();
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.retain(|_, value| !value.is_null());
        }
        Self::parse(&reference.kind, &object.to_string()).map_err(|error| format!("{reference}: metadata: {error}"))
    }

    /// Without managedFields.
    pub fn json(&self) -> &str {
        &self.packed.json
    }

    /// Without managedFields. Null for an object that nests deeper than serde_json reads.
    pub fn value(&self) -> Value {
        serde_json::from_str(self.json()).unwrap_or_default()
    }

    /// The status alone, which is cheaper than [`Self::value`].
    pub fn status(&self) -> Value {
        self.field("status")
    }

    /// One top-level field.
    pub fn field<T: for<'a> Deserialize<'a> + Default>(&self, name: &str) -> T {
        let fields: RawFields = serde_json::from_str(self.json()).unwrap_or_default();
        fields.get(name).and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }

    /// apiVersion, kind and metadata.
    pub fn head(&self) -> String {
        self.packed.head()
    }

    pub fn managers(&self) -> &[Manager] {
        &self.packed.managers
    }

    pub fn managed_fields(&self) -> Value {
        self.managers().iter().map(Manager::to_value).collect()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.meta.annotations.get(key).map(String::as_str)
    }

    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.meta.finalizers.iter().any(|present| present == finalizer)
    }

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
    pub fn json(&self) -> &str {
        &self.json
    }

    fn head(&self) -> String {
        [&self.json[..self.head], "}"].concat()
    }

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

impl Manager {
    /// The fieldsV1 tree.
    pub fn fields(&self) -> Value {
        serde_json::from_str(&self.fields).unwrap_or_default()
    }

    pub fn to_value(&self) -> Value {
        let operation = if self.is_apply { "Apply" } else { "Update" };
        let mut entry = json!({
            "manager": &*self.name, "operation": operation, "apiVersion": &*self.api_version,
            "fieldsType": "FieldsV1", "fieldsV1": self.fields(),
        });
        for (key, value) in [("time", &self.time), ("subresource", &self.subresource)] {
            if let Some(value) = value {
                entry[key] = Value::from(&**value);
            }
        }
        entry
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredManager<'a> {
    #[serde(borrow)]
    manager: Cow<'a, str>,
    operation: &'a str,
    subresource: Option<&'a str>,
    api_version: &'a str,
    time: Option<&'a str>,
    fields_v1: Option<&'a RawValue>,
}

impl From<StoredManager<'_>> for Manager {
    fn from(stored: StoredManager) -> Self {
        Self {
            name: (&*stored.manager).into(),
            is_apply: stored.operation == "Apply",
            subresource: stored.subresource.map(Into::into),
            api_version: stored.api_version.into(),
            time: stored.time.map(Into::into),
            fields: stored.fields_v1.map_or("{}", RawValue::get).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_of_a_list_gains_its_kind_and_keeps_its_managed_fields_apart() {
        let entry = json!({"manager": "m", "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {}}});
        let item =
            json!({"data": {"a": "b"}, "metadata": {"name": "x", "resourceVersion": "7", "managedFields": [entry]}});
        let object = Object::parse(&Kind::new("v1", "ConfigMap"), &item.to_string()).unwrap().packed.unpack();
        let metadata = json!({"name": "x", "resourceVersion": "7"});
        assert_eq!(
            object.value(),
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "b"}})
        );
        assert_eq!(object.managed_fields(), json!([entry]));
        assert_eq!((object.reference.to_string(), object.packed.version), ("ConfigMap x".into(), 7));
    }
}
