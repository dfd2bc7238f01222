//! Who has set a field, as managedFields tell it.

use crate::{Json, Value};

/// Whether an entry is that of the host's applies.
pub(super) fn is_ours(entry: &Value) -> bool {
    entry.text("/manager").starts_with("trimtab/")
}

/// Whether an entry owns the field at a path through no list.
pub(super) fn owns(entry: &Value, path: &str) -> bool {
    entry.at("/fieldsV1").has(&path.replace('/', "/f:"))
}

/// Whether the nodes of one value own it whole, as they do a selector. An apply replaces all of such a value.
pub(super) fn is_atomic(nodes: &[&Value]) -> bool {
    !nodes.is_empty() && nodes.iter().all(|node| node.as_object().is_some_and(|members| members.is_empty()))
}

/// From the nodes of a list, those of one item.
pub(super) fn of_item<'a>(nodes: &[&'a Value], item: &Value) -> Vec<&'a Value> {
    let is_its_key = |member: &str| {
        let key: Option<Value> = member.strip_prefix("k:").and_then(|key| serde_json::from_str(key).ok());
        key.as_ref().and_then(Value::as_object).is_some_and(|key| key.iter().all(|(name, value)| item[name] == *value))
    };
    let members = nodes.iter().filter_map(|node| node.as_object()).flatten();
    members.filter(|(member, _)| is_its_key(member)).map(|(_, node)| node).collect()
}
