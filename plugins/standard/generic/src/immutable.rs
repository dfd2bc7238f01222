//! The fields of built-in kinds that the API server refuses to update.

use trimtab_sdk::rules::Unasked;
use trimtab_sdk::*;

const FIELDS: [(&str, &str, &[&str]); 19] = [
    ("", "PersistentVolume", &VOLUME),
    ("", "ResourceQuota", &["/spec/scopes"]),
    ("apps", "ControllerRevision", &["/data"]),
    ("apps", "ReplicaSet", &["/spec/selector"]),
    (
        "certificates.k8s.io",
        "CertificateSigningRequest",
        &["/spec/request", "/spec/signerName", "/spec/usages", "/spec/expirationSeconds"],
    ),
    ("discovery.k8s.io", "EndpointSlice", &["/addressType"]),
    ("networking.k8s.io", "IPAddress", &["/spec/parentRef"]),
    ("networking.k8s.io", "IngressClass", &["/spec/controller"]),
    ("networking.k8s.io", "ServiceCIDR", &["/spec/cidrs/0"]),
    ("node.k8s.io", "RuntimeClass", &["/handler"]),
    ("resource.k8s.io", "ResourceClaim", &["/spec"]),
    ("resource.k8s.io", "ResourceClaimTemplate", &["/spec"]),
    ("resource.k8s.io", "ResourceSlice", &["/spec/driver", "/spec/nodeName", "/spec/pool/name"]),
    ("scheduling.k8s.io", "PriorityClass", &["/value", "/preemptionPolicy"]),
    ("storage.k8s.io", "CSIDriver", &["/spec/attachRequired", "/spec/volumeLifecycleModes"]),
    ("storage.k8s.io", "CSIStorageCapacity", &["/nodeTopology", "/storageClassName"]),
    ("storage.k8s.io", "StorageClass", &["/provisioner", "/parameters", "/reclaimPolicy", "/volumeBindingMode"]),
    ("storage.k8s.io", "VolumeAttachment", &["/spec"]),
    ("storage.k8s.io", "VolumeAttributesClass", &["/driverName", "/parameters"]),
];
const VOLUME: [&str; 12] = [
    "/spec/csi/driver",
    "/spec/csi/fsType",
    "/spec/csi/readOnly",
    "/spec/csi/volumeAttributes",
    "/spec/csi/volumeHandle",
    "/spec/fc",
    "/spec/hostPath",
    "/spec/iscsi",
    "/spec/local",
    "/spec/nfs",
    "/spec/nodeAffinity",
    "/spec/volumeMode",
];
/// As JSON. Dropping a field that has its default changes nothing.
const DEFAULTS: [(&str, &str); 6] = [
    ("/preemptionPolicy", r#""PreemptLowerPriority""#),
    ("/reclaimPolicy", r#""Delete""#),
    ("/spec/attachRequired", "true"),
    ("/spec/volumeLifecycleModes", r#"["Persistent"]"#),
    ("/spec/volumeMode", r#""Filesystem""#),
    ("/volumeBindingMode", r#""Immediate""#),
];

pub fn kinds() -> [&'static str; FIELDS.len()] {
    FIELDS.map(|(_, kind, _)| kind)
}

pub fn changed_field(change: &Change, cx: &Context) -> Option<&'static str> {
    let (.., paths) =
        FIELDS.iter().find(|(group, kind, _)| (*group, *kind) == crate::group_and_kind(&change.desired))?;
    paths.iter().copied().find(|path| match *path {
        // An apply replaces a selector whole, so a dropped key shows nowhere in managedFields.
        "/spec/selector" | "/nodeTopology" => change.differs(path),
        // It may be set once.
        "/spec/nodeAffinity" if change.live_at(path).is_null() => false,
        _ if !change.desired.has(path) && DEFAULTS.contains(&(path, &change.live_at(path).to_string())) => false,
        _ => change.alters(path, cx),
    })
}

pub fn recreate(change: Change, cx: &Context, path: &str) -> Result<Decision> {
    let may_hold_data =
        change.live_at("/spec/persistentVolumeReclaimPolicy") != "Retain" || change.live_at("/status/phase") == "Bound";
    if change.desired.kind() == "PersistentVolume" && may_hold_data {
        let field = path[1..].replace('/', ".");
        let why = "a volume is recreated only while it is unbound and its reclaim policy is Retain";
        return Ok(Decision::refuse("RecreateRefused", format!("{field} cannot be changed in place, and {why}")));
    }
    rules::recreate(change, cx, path, Unasked::Refuse, Propagation::Background)
}
