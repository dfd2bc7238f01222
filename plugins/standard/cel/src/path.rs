//! Paths in the config: JSON pointers in which `*` stands for each element of a list.

use trimtab_sdk::*;

/// Why a path cannot be what its author meant.
pub fn mistake(path: &str) -> Option<&'static str> {
    match label_key(path) {
        _ if !path.starts_with('/') || path.ends_with('/') => Some("is not a path such as /spec/replicas"),
        _ if path.contains('[') => Some("has brackets; an element of a list is written as in /containers/0"),
        _ if path.ends_with("/-") => Some("cannot append; set the whole list, as in desired.spec.items + [1]"),
        Some(key) if key.contains('/') => Some("has a / in the key of a label or an annotation; write it as ~1"),
        Some("*") => Some("has * for the keys of a map, and it stands only for the elements of a list"),
        _ => None,
    }
}

/// What follows the labels or the annotations in a path.
pub fn label_key(path: &str) -> Option<&str> {
    path.split_once("/metadata/labels/").or(path.split_once("/metadata/annotations/")).map(|(_, key)| key)
}

/// Makes the objects on the way, but no list. Null takes the field out.
pub fn set(object: &mut Value, path: &str, value: &Value) -> std::result::Result<(), String> {
    let Some((key, rest)) = split(path) else {
        *object = value.clone();
        return Ok(());
    };
    match (&mut *object, &*key) {
        (Value::Array(items), "*") => items.iter_mut().try_for_each(|item| set(item, rest, value)),
        (Value::Array(items), _) => match key.parse().ok().and_then(|index: usize| items.get_mut(index)) {
            Some(item) => set(item, rest, value),
            None => Err(format!("the list there has no element {key}")),
        },
        (Value::Null, "*") => Ok(()),
        (Value::Object(_), "*") => Err("* stands for the elements of a list, and there is a map".into()),
        (Value::Object(fields), _) if value.is_null() && rest.is_empty() => {
            fields.remove(&key);
            Ok(())
        }
        (Value::Null | Value::Object(_), _) => {
            let mut field = object.get_mut(&key).map(Value::take).unwrap_or_default();
            set(&mut field, rest, value)?;
            if !field.is_null() {
                object[&key] = field;
            }
            Ok(())
        }
        _ => Err(format!("there is no map or list to have {key}")),
    }
}

/// Takes the live value wherever there is one. Elements of a list are matched by their `name`, or else by their place.
pub fn keep(desired: &mut Value, path: &str, live: &Value) {
    let Some((list, rest)) = path.split_once("/*") else {
        if live.has(path) {
            // Where the desired object has no such place, as in a shorter list, there is nothing to keep.
            set(desired, path, live.at(path)).ok();
        }
        return;
    };
    for (index, item) in desired.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten().enumerate() {
        rules::twin(item, index, live.items(list)).inspect(|twin| keep(item, rest, twin));
    }
}

/// The first key, and the path from there.
fn split(path: &str) -> Option<(String, &str)> {
    let path = path.strip_prefix('/')?;
    let (key, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    Some((key.replace("~1", "/").replace("~0", "~"), rest))
}
