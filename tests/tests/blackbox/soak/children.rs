//! The children that a parent may want.

use base64::prelude::*;
use trimtab_tests::{objects::*, *};

/// The label on everything that a run makes, with its namespace as the value.
pub const LABEL: &str = "soak";
pub const KINDS: [&str; 5] = ["configmaps", "secrets", "services", "deployments", "clusterroles"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Plain,
    /// Recreated by every change.
    Immutable,
    /// Recreated when its type changes.
    Secret,
    /// Recreated when it turns headless or back.
    Service,
    Kept,
    Deployment,
    /// In another namespace.
    Far,
    ClusterScoped,
}

impl Sort {
    /// The first five need no service account.
    pub const ALL: [Self; 8] = [
        Self::Plain,
        Self::Immutable,
        Self::Secret,
        Self::Service,
        Self::Kept,
        Self::Deployment,
        Self::Far,
        Self::ClusterScoped,
    ];

    /// A field that a person might edit, and a value that no version has.
    pub fn hand_edit(self) -> (&'static str, Value) {
        match self {
            Self::Plain | Self::Kept | Self::Far => ("/data/key", "edited".into()),
            Self::Secret => ("/data/key", BASE64_STANDARD.encode("edited").into()),
            Self::Service => ("/spec/selector/app", "edited".into()),
            Self::Deployment => ("/spec/replicas", 0.into()),
            Self::Immutable | Self::ClusterScoped => ("/metadata/labels/version", "edited".into()),
        }
    }
}

/// A name that a child may have.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub sort: Sort,
    pub name: String,
}

impl Slot {
    pub fn manifest(&self, version: u32) -> Value {
        let (name, text, is_odd) = (&self.name, version.to_string(), version % 2 == 1);
        let manifest = match self.sort {
            Sort::Plain | Sort::Far => config_map(name, &text),
            Sort::Immutable => config_map(name, &text).with("/immutable", true),
            Sort::Kept => config_map(name, &text).annotated("trimtab.dev/on-remove", "keep"),
            Sort::Secret => object("v1", "Secret", name)
                .with("/type", if is_odd { "test.trimtab.dev/odd" } else { "Opaque" })
                .with("/data/key", BASE64_STANDARD.encode(format!("password number {text}"))),
            Sort::Service if is_odd => service(name).with("/spec/clusterIP", "None"),
            Sort::Service => service(name),
            Sort::Deployment => deployment(name, 1).with_image(&format!("app:{}", version % 2)),
            Sort::ClusterScoped => object("rbac.authorization.k8s.io/v1", "ClusterRole", name),
        };
        manifest.with("/metadata/labels/version", text)
    }

    pub fn target(&self) -> String {
        format!("{}/{}", self.manifest(0)["kind"].as_str().unwrap(), self.name)
    }
}
