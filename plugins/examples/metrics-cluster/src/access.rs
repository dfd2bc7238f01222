//! The password and the account that the components share, as the typed objects of the SDK's `k8s-openapi` feature.

use trimtab_sdk::k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use trimtab_sdk::k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use trimtab_sdk::k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use trimtab_sdk::*;

pub fn password_name(cluster: &Value) -> String {
    format!("{}-password", cluster.name())
}

/// Every call draws a new password, and create-only lets the API server keep the first, however stale the cache is.
pub fn password(cluster: &Value, cx: &Context) -> Secret {
    let password = cx.random(24).iter().map(|byte| format!("{byte:02x}")).collect();
    let annotations = Some([("trimtab.dev/create-only".into(), "true".into())].into());
    Secret {
        metadata: ObjectMeta { annotations, ..named(&password_name(cluster)) },
        string_data: Some([("password".into(), password)].into()),
        ..Secret::default()
    }
}

pub fn account(cluster: &Value) -> ServiceAccount {
    ServiceAccount { metadata: named(cluster.name()), ..ServiceAccount::default() }
}

/// The components find each other through the endpoints of their Services.
pub fn role(cluster: &Value) -> Role {
    let rule = PolicyRule {
        api_groups: Some(vec!["discovery.k8s.io".into()]),
        resources: Some(vec!["endpointslices".into()]),
        verbs: vec!["list".into(), "watch".into()],
        ..PolicyRule::default()
    };
    Role { metadata: named(cluster.name()), rules: Some(vec![rule]) }
}

pub fn role_binding(cluster: &Value) -> RoleBinding {
    let (name, namespace) = (cluster.name(), cluster.namespace().map(String::from));
    RoleBinding {
        metadata: named(name),
        role_ref: RoleRef { api_group: "rbac.authorization.k8s.io".into(), kind: "Role".into(), name: name.into() },
        subjects: Some(vec![Subject { api_group: None, kind: "ServiceAccount".into(), name: name.into(), namespace }]),
    }
}

fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }
}
