//! In whose name a parent's children are written. Creating a Bundle must give no more than the `edit` role does.

use super::Finding;
use crate::model::{Object, ObjectRef, names};
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Authority {
    /// The plugin chooses the children, within its grants.
    Host,
    /// A Bundle without an account: ordinary objects in this namespace.
    Confined(String),
    /// A Bundle with an account, as a user name. The API server authorises every write.
    Account(String),
}

impl Authority {
    pub fn of(parent: &Object) -> Result<Self, Finding> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            service_account_name: String,
        }
        if !parent.reference.kind.is(names::GROUP, "Bundle") {
            return Ok(Self::Host);
        }
        let namespace = parent.reference.namespace().unwrap_or_default();
        match &*parent.field::<Spec>("spec").service_account_name {
            "" => Ok(Self::Confined(namespace.into())),
            name if name.split('.').all(names::is_dns_label) => {
                Ok(Self::Account(format!("system:serviceaccount:{namespace}:{name}")))
            }
            name => {
                Err(Finding::stalled("InvalidAccount", format!("spec.serviceAccountName {name:?} is not a valid name")))
            }
        }
    }

    pub fn account(&self) -> Option<&str> {
        match self {
            Self::Account(user) => Some(user),
            _ => None,
        }
    }

    pub fn check(&self, target: &ObjectRef) -> Result<(), Finding> {
        let Self::Confined(home) = self else { return Ok(()) };
        let what = match (target.namespace(), target.kind.group(), &*target.kind.name) {
            (None, ..) => "a cluster-scoped object",
            (Some(namespace), ..) if namespace != home => "an object in another namespace",
            (_, "rbac.authorization.k8s.io", _) => "an RBAC object",
            // `edit` lacks the last two because they can steer traffic to other namespaces.
            (_, "", "ResourceQuota" | "LimitRange" | "Endpoints") | (_, "discovery.k8s.io", "EndpointSlice") => {
                "this kind"
            }
            _ => return Ok(()),
        };
        Err(Finding::stalled("NeedsServiceAccount", format!("a Bundle needs spec.serviceAccountName to manage {what}")))
    }
}
