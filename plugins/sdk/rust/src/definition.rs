//! A kind of the plugin's own.

use crate::{Json, Value, json};

/// A kind, from which the host makes a CustomResourceDefinition. Pass it to [`Manifest::defines`](crate::Manifest::defines).
#[derive(Clone, Debug)]
pub struct Definition(pub(crate) Value);

impl Definition {
    /// A namespaced kind, such as `("example.com/v1", "Database")`, whose spec and status may hold anything.
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self(json!({"apiVersion": api_version, "kind": kind}))
    }

    /// The same, with the fields and doc comments of two types. It needs the feature `schemars`.
    #[cfg(feature = "schemars")]
    pub fn of<Spec: schemars::JsonSchema, Status: schemars::JsonSchema>(api_version: &str, kind: &str) -> Self {
        let settings = schemars::generate::SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
        let mut generator = settings.into_generator();
        let (spec, status) = (generator.root_schema_for::<Spec>(), generator.root_schema_for::<Status>());
        Self::new(api_version, kind).with("/spec", spec).with("/status", status)
    }

    /// For a plural that English rules would get wrong.
    pub fn plural(self, plural: &str) -> Self {
        self.with("/plural", plural)
    }

    /// Its objects are in no namespace.
    pub fn cluster_scoped(self) -> Self {
        self.with("/clusterScoped", true)
    }

    fn with(mut self, path: &str, value: impl Into<Value>) -> Self {
        self.0.set(path, value);
        self
    }
}
