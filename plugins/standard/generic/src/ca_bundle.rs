//! CA bundles that another controller fills in.

use trimtab_sdk::*;

const INJECTORS: [&str; 4] = [
    "cert-manager.io/inject-apiserver-ca",
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
    "service.beta.openshift.io/inject-cabundle",
];

/// Leaves the bundle to others if the object asks for an injector, or has only a placeholder.
pub fn leave_injected(change: Change) -> Change {
    let object = &change.desired;
    let path = match object.kind() {
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => "/webhooks/*/clientConfig/caBundle",
        "CustomResourceDefinition" => "/spec/conversion/webhook/clientConfig/caBundle",
        "APIService" => "/spec/caBundle",
        _ => return change,
    };
    let has_injector = INJECTORS.iter().any(|key| object.annotation(key).is_some());
    let is_blank = |bundle: &Value| bundle.bytes("").is_some_and(|bytes| bytes.trim_ascii().is_empty());
    if has_injector || object.all(path).into_iter().all(is_blank) { change.leaving(path) } else { change }
}
