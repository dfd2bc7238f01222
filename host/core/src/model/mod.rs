//! What every other module shares: objects, references, the stored formats and the limits. No I/O.

pub mod annotations;
mod api_error;
mod carried;
pub mod crd;
pub mod crd_fields;
pub mod diff;
pub mod inventory;
pub mod limits;
mod manager;
pub mod manifests;
pub mod names;
mod object;
mod parts;
mod query;
mod reason;
mod reference;
mod remembered;
pub mod schema;
pub mod secrets;
pub mod selector;
mod write;
mod yaml;

pub use api_error::{ApiError, ErrorClass};
pub use carried::Carried;
pub use manager::Manager;
pub use object::{Object, OwnerReference, Packed};
pub use parts::Parts;
pub use query::{FieldMatch, Found, Query, ReadError};
pub use reason::{Reason, printable};
pub use reference::{GroupKind, Kind, KindInfo, ObjectRef};
pub use remembered::{Remembered, Retention};
pub use write::{Action, Op, Propagation, Review, Write};

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, RandomState};
use std::sync::LazyLock;

/// Returns the SHA-256 of some bytes, in hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Returns a hash for telling values apart within one process.
pub fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Returns a hash with a key that only this process knows, so that nobody can make two values collide on purpose.
pub fn secret_hash(value: impl Hash) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(value)
}

/// Takes the null fields out of every object in a value.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Returns the merge patch that turns one value into another.
pub fn patch_between(from: &Value, to: Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (from, &to) else { return to };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    Value::Object(Map::from_iter(
        removed.chain(changed.map(|(key, value)| (key.clone(), patch_between(&from[key], value.clone())))),
    ))
}
