//! Names of kinds and objects.

use super::names;
use super::reason::printable;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::cmp::Ordering;
use std::{fmt, hash};

/// A kind at one version.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    /// The group and version, such as `apps/v1`.
    pub api_version: String,
    /// The kind's name, such as `Deployment`.
    #[serde(rename = "kind")]
    pub name: String,
}

/// A kind at any version. `*` stands for any group or any kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupKind {
    /// The API group, which is empty for the core group.
    #[serde(default)]
    pub group: String,
    /// The kind's name, such as `Deployment`.
    pub kind: String,
}

impl GroupKind {
    /// Makes one from its two parts.
    pub fn new(group: &str, kind: &str) -> Self {
        Self { group: group.into(), kind: kind.into() }
    }

    /// Whether it names this kind, or has a `*` that matches it.
    pub fn covers(&self, kind: &Kind) -> bool {
        (self.group == "*" || self.group == kind.group()) && (self.kind == "*" || self.kind == kind.name)
    }

    /// Returns the kind at `v1`, for a lookup that needs some version to start from.
    pub fn at_v1(&self) -> Kind {
        Kind::new(format!("{}/v1", self.group).trim_start_matches('/'), &self.kind)
    }
}

/// What discovery says about a kind.
#[derive(Clone, Copy, Debug)]
pub struct KindInfo {
    /// Whether its objects are in namespaces.
    pub is_namespaced: bool,
    /// Whether it has a status subresource.
    pub has_status: bool,
}

impl Kind {
    /// Makes one from its two parts.
    pub fn new(api_version: &str, name: &str) -> Self {
        Self { api_version: api_version.into(), name: name.into() }
    }

    /// Returns the API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        // Not the literal "", whose dangling address makes the C library's comparisons very slow on some processors.
        &self.api_version[..self.api_version.bytes().position(|byte| byte == b'/').unwrap_or(0)]
    }

    /// Returns the version without the group, such as `v1`.
    pub fn version(&self) -> &str {
        self.api_version.split_once('/').map_or(&self.api_version, |(_, version)| version)
    }

    /// Returns the kind without its version.
    pub fn group_kind(&self) -> GroupKind {
        GroupKind::new(self.group(), &self.name)
    }

    /// Whether it has this group and name, at any version.
    pub fn is(&self, group: &str, name: &str) -> bool {
        self.name == name && self.group() == group
    }

    /// Guesses whether the kind is built in, for when there is no API server to ask. Some CRDs have a group under
    /// `k8s.io` too.
    pub fn looks_built_in(&self) -> bool {
        const DOTTED: [&str; 19] = [
            "admissionregistration",
            "apiextensions",
            "apiregistration",
            "authentication",
            "authorization",
            "certificates",
            "coordination",
            "discovery",
            "events",
            "flowcontrol.apiserver",
            "internal.apiserver",
            "lifecycle",
            "networking",
            "node",
            "rbac.authorization",
            "resource",
            "scheduling",
            "storage",
            "storagemigration",
        ];
        !self.may_be_custom() || self.group().strip_suffix(".k8s.io").is_some_and(|it| DOTTED.contains(&it))
    }

    /// Whether a CRD could define the kind, for which its group needs a dot.
    pub fn may_be_custom(&self) -> bool {
        self.group().contains('.')
    }

    /// Whether it is CustomResourceDefinition.
    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Makes a reference to an object of this kind.
    pub fn named(&self, namespace: Option<&str>, name: &str) -> ObjectRef {
        ObjectRef { kind: self.clone(), namespace: namespace.map(String::from), name: name.into() }
    }

    /// Checks that both parts are safe to put in a URL.
    pub fn check(&self) -> Result<(), String> {
        let is_word = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.len() <= 253
                && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-')
        };
        if !self.api_version.splitn(2, '/').all(is_word) {
            return Err(format!("apiVersion {:?} is not valid", printable(&self.api_version, 100)));
        }
        if !is_word(&self.name) {
            return Err(format!("kind {:?} is not valid", printable(&self.name, 100)));
        }
        Ok(())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.api_version)
    }
}

/// One object. References that differ only in the version name the same object, and are equal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectRef {
    /// Its kind.
    #[serde(flatten)]
    pub kind: Kind,
    /// Its namespace. None for a cluster-scoped object, or where a manifest names none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
}

impl ObjectRef {
    /// Returns the object that a manifest names, or says which field is wrong.
    pub fn of(manifest: &Value) -> Result<Self, String> {
        let field = |value: &Value, name: &str| match value {
            Value::String(text) if !text.is_empty() => Ok(text.clone()),
            Value::Null | Value::String(_) => Err(format!("{name} is missing")),
            _ => Err(format!("{name} is not a string; put it in quotes")),
        };
        let metadata = &manifest["metadata"];
        let kind = Kind {
            api_version: field(&manifest["apiVersion"], "apiVersion")?,
            name: field(&manifest["kind"], "kind")?,
        };
        let namespace = match &metadata["namespace"] {
            Value::Null => None,
            namespace if namespace == "" => None,
            namespace => Some(field(namespace, "metadata.namespace")?),
        };
        let reference = Self { kind, namespace, name: field(&metadata["name"], "metadata.name")? };
        reference.check()?;
        Ok(reference)
    }

    /// Checks that every part is safe to put in a URL.
    pub fn check(&self) -> Result<(), String> {
        self.kind.check()?;
        if let Some(namespace) = self.namespace.as_deref().filter(|namespace| !names::is_dns_label(namespace)) {
            return Err(format!("namespace {:?} is not valid", printable(namespace, 100)));
        }
        let has_bad_character = self.name.contains(|c: char| c == '/' || c == '%' || c.is_control());
        if has_bad_character || matches!(&*self.name, "" | "." | "..") || self.name.len() > 253 {
            return Err(format!("name {:?} is not valid", printable(&self.name, 100)));
        }
        Ok(())
    }

    /// Returns its namespace, if it has one.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// Returns `namespace/name`, or the name alone.
    pub fn path(&self) -> String {
        self.namespace().map_or_else(|| self.name.clone(), |namespace| format!("{namespace}/{}", self.name))
    }

    fn identity(&self) -> (&str, &str, Option<&str>, &str) {
        (&self.kind.name, self.kind.group(), self.namespace(), &self.name)
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.name, printable(&self.path(), usize::MAX))
    }
}

impl PartialEq for ObjectRef {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for ObjectRef {}

impl PartialOrd for ObjectRef {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for ObjectRef {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl hash::Hash for ObjectRef {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn nothing_that_could_leave_its_url_segment_is_a_reference() {
        let of = |version: &str, namespace: &str, name: &str| {
            ObjectRef::of(
                &json!({"apiVersion": version, "kind": "K", "metadata": {"namespace": namespace, "name": name}}),
            )
        };
        assert!(of("rbac.authorization.k8s.io/v1", "", "system:viewer").is_ok());
        for (version, namespace, name) in
            [("../v1", "a", "b"), ("a/b/c", "a", "b"), ("v1", "a/b", "c"), ("v1", "a", "..")]
        {
            assert!(of(version, namespace, name).is_err(), "{version} {namespace} {name}");
        }
    }
}
