//! What a deleted Plugin still has its marks on.

use super::status::Version;
use crate::cluster::Cache;
use crate::model::{Kind, Object, ObjectRef, Query, ReadError, Reason, names, selector};
use crate::plugins::Grants;
use std::collections::BTreeSet;

/// None once nothing is left. It asks the API server, since the Plugin goes on that answer.
pub async fn report(cache: &Cache, name: &str, version: &Version) -> Option<Reason> {
    const SHOWN: usize = 3;
    let held = match find(cache, name, version).await {
        Ok(held) if held.is_empty() => return None,
        Ok(held) => held,
        Err(error) => return Some(Reason::new("StillHolding", format!("cannot tell what it still holds: {error}"))),
    };
    let examples = held.iter().take(SHOWN).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let message = format!(
        "it is unloaded, and still holds {} object(s), such as {examples}; `trimtab release {name}` frees them",
        held.len()
    );
    Some(Reason::new("StillHolding", message))
}

async fn find(cache: &Cache, name: &str, version: &Version) -> Result<BTreeSet<ObjectRef>, ReadError> {
    let mut queries: Vec<Query> =
        version.kinds.controllers.iter().map(|controlled| Query::all(&controlled.kind, None)).collect();
    for (group, kind) in Grants(version.spec.grants.clone().unwrap_or_default()).held_kinds() {
        let kind: Kind = match cache.api.any_version(&group, &kind).await {
            Err(ReadError::NotInstalled) => continue,
            kind => kind?,
        };
        queries.push(Query { selector: selector::tracked(), ..Query::all(&kind, None) });
    }
    let is_marked = |object: &Object| {
        object.annotation(&names::inventory(name)).is_some()
            || [names::finalizer(name), names::hold_finalizer(name)]
                .iter()
                .any(|finalizer| object.has_finalizer(finalizer))
    };
    let mut held = BTreeSet::new();
    for query in queries {
        let objects = match cache.api.list(&query).await {
            Err(ReadError::NotInstalled) => continue,
            objects => objects?,
        };
        held.extend(objects.iter().filter(|object| is_marked(object)).map(|object| object.reference.clone()));
    }
    Ok(held)
}
