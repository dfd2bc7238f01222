//! The shape of the config, and what is checked when the plugin loads.

use crate::{expression, path};
use trimtab_sdk::*;

pub fn schema() -> Value {
    let text = json!({"type": "string"});
    let list = |fields: &[&str], required: &[&str]| {
        let properties = Value::from_iter(fields.iter().map(|field| (*field, text.clone())));
        let entry =
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        json!({"type": "array", "items": entry})
    };
    let properties = json!({
        "kinds": rules::kinds_schema(),
        "set": list(&["path", "value", "when"], &["path", "value"]),
        "keep": list(&["path", "when"], &["path"]),
        "refuse": list(&["when", "message"], &[]),
        "refuseRemoval": list(&["when", "message"], &[]),
        "ready": text,
        "failed": text,
    });
    json!({"type": "object", "properties": properties, "required": ["kinds"], "additionalProperties": false})
}

/// Each with its name, such as `set[0]`.
pub fn entries<'a>(config: &'a Value, list: &'a str) -> impl Iterator<Item = (String, &'a Value)> {
    config[list].items("").iter().enumerate().map(move |(index, entry)| (format!("{list}[{index}]"), entry))
}

pub fn check(config: &Value) -> std::result::Result<(), String> {
    let check = |name: &str, source: &Value, is_test: bool| match source.as_str() {
        Some(source) => expression::check(source, is_test).map_err(|why| format!("{name}: {why}")),
        None => Ok(()),
    };
    for (name, entry) in ["set", "keep", "refuse", "refuseRemoval"].into_iter().flat_map(|list| entries(config, list)) {
        if let Some(why) = entry["path"].as_str().and_then(path::mistake) {
            return Err(format!("{name}.path: {} {why}", entry["path"]));
        }
        check(&format!("{name}.when"), &entry["when"], true)?;
        check(&format!("{name}.value"), &entry["value"], false)?;
    }
    ["ready", "failed"].into_iter().try_for_each(|name| check(name, &config[name], true))
}
