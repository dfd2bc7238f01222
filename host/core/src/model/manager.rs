//! The entries of an object's managedFields. They are often larger than the object, and nearly the same in objects of
//! one shape, so those share them.

use super::parts::ManagedFields;
use internment::ArcIntern;
use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// What goes before an owner's UID in a field set.
const OWNER_KEY: &str = r#""k:{\"uid\":\""#;

/// One entry of managedFields.
#[derive(Clone, Debug)]
pub struct Manager {
    /// The field manager's name.
    pub name: ArcIntern<str>,
    /// Whether its operation is `Apply`, and not `Update`.
    pub is_apply: bool,
    /// The subresource that it wrote through, such as `status`.
    pub subresource: Option<ArcIntern<str>>,
    /// The API version that its fields are named in.
    pub api_version: ArcIntern<str>,
    /// When it last changed them.
    pub time: Option<ArcIntern<str>>,
    /// The fieldsV1 tree as JSON, without `owner`.
    fields: ArcIntern<str>,
    /// The first owner's UID, which alone would keep two parents' children from sharing their field sets.
    owner: Option<ArcIntern<str>>,
}

impl Manager {
    /// Parses the entry's fieldsV1 tree.
    pub fn fields(&self) -> Value {
        serde_json::from_str(&self.fields_json()).unwrap_or_default()
    }

    fn fields_json(&self) -> String {
        match self.owner.as_ref().and_then(|owner| Some((owner, self.fields.split_once(OWNER_KEY)?))) {
            Some((owner, (before, after))) => [before, OWNER_KEY, owner, after].concat(),
            None => self.fields.to_string(),
        }
    }

    /// Returns the entry as the API server has it.
    pub fn to_value(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

impl Serialize for Manager {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut entry = to.serialize_map(None)?;
        entry.serialize_entry("apiVersion", &*self.api_version)?;
        entry.serialize_entry("fieldsType", "FieldsV1")?;
        entry.serialize_entry("fieldsV1", &RawValue::from_string(self.fields_json()).map_err(S::Error::custom)?)?;
        entry.serialize_entry("manager", &*self.name)?;
        entry.serialize_entry("operation", if self.is_apply { "Apply" } else { "Update" })?;
        for (key, value) in [("subresource", &self.subresource), ("time", &self.time)] {
            value.iter().try_for_each(|value| entry.serialize_entry(key, &**value))?;
        }
        entry.end()
    }
}

impl From<ManagedFields<'_>> for Manager {
    fn from(stored: ManagedFields) -> Self {
        let text = stored.fields_v1.map_or("{}", RawValue::get);
        let split =
            text.split_once(OWNER_KEY).and_then(|(before, rest)| Some((before, rest.split_at(rest.find('\\')?))));
        let (fields, owner) = match split {
            Some((before, (owner, after))) => ((&*[before, OWNER_KEY, after].concat()).into(), Some(owner.into())),
            None => (text.into(), None),
        };
        Self {
            name: (&*stored.manager).into(),
            is_apply: stored.operation == "Apply",
            subresource: stored.subresource.map(Into::into),
            api_version: stored.api_version.into(),
            time: stored.time.map(Into::into),
            fields,
            owner,
        }
    }
}
