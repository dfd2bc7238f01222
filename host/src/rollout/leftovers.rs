//! What a deleted Plugin still has its marks on.

use super::{release::Release, status::Version};
use crate::cluster::Api;
use crate::engine::Host;
use crate::model::{Kind, Object, ObjectRef, Query, ReadError, Reason, inventory::Inventory, names, selector};
use crate::planner::{Authority, ownership::Owner, unlisted};
use crate::plugins::{DeletionPolicy, Grants};
use crate::preview::ClusterWorld;
use anyhow::{Context, Result, anyhow};
use std::{collections::BTreeMap, sync::Arc};

type Held = BTreeMap<ObjectRef, Arc<Object>>;

/// None once nothing is left. It asks the API server, since the Plugin goes on that answer.
pub async fn settle(host: &Host, name: &str, version: &Version, policy: DeletionPolicy) -> Option<Reason> {
    const SHOWN: usize = 3;
    // The standard plugin of this name is back, and carries on.
    if host.plugins.borrow().all_controllers().any(|(registration, _)| registration.name == name) {
        return None;
    }
    let held = match find(&host.cache.api, name, version).await {
        Ok(held) if held.is_empty() => return None,
        Ok(held) => held,
        Err(error) => return Some(Reason::new("StillHolding", format!("cannot tell what it still holds: {error}"))),
    };
    if policy == DeletionPolicy::Release && host.writer.may_write() {
        // The Plugin stays for one more look, since a reconcile that was under way may put marks back.
        return Some(match release(host, name, version, held).await {
            Ok(()) => Reason::new("Releasing", "it is unloaded, and its objects are being released"),
            Err(error) => Reason::new("StillHolding", format!("{error:#}")),
        });
    }
    let (count, examples) = (held.len(), Vec::from_iter(held.keys().take(SHOWN).map(ToString::to_string)).join(", "));
    let message = format!(
        "it is unloaded, and still holds {count} object(s), such as {examples}; `trimtab release {name}` frees them, and so \
         does spec.deletionPolicy: Release"
    );
    Some(Reason::new("StillHolding", message))
}

/// A parent keeps its inventory and its finalizer until every child is free. One that fails holds up no other.
async fn release(host: &Host, name: &str, version: &Version, held: Held) -> Result<()> {
    let (api, release, mut outcome) = (&host.cache.api, Release { controller: Some(name) }, Ok(()));
    for (target, object) in held {
        let free = async {
            release_children(host, name, version, &object).await?;
            release.free(api, &host.writer, object.clone()).await
        };
        outcome = outcome.and(free.await.with_context(|| format!("cannot release {target}")));
    }
    outcome
}

async fn release_children(host: &Host, name: &str, version: &Version, parent: &Object) -> Result<()> {
    let (api, release, owner) = (&host.cache.api, Release { controller: Some(name) }, Owner::new(name, parent));
    let Some(mut inventory) = Inventory::of(parent, name).map_err(anyhow::Error::msg)? else { return Ok(()) };
    unlisted::fill_in(&mut inventory, &owner, &ClusterWorld(api.clone())).await.map_err(|it| anyhow!("{it}"))?;
    let controlled = version.kinds.controllers.iter().find(|it| it.kind == parent.reference.kind);
    let authority =
        Authority::of(parent, controlled.and_then(|it| it.account.as_deref())).map_err(|it| anyhow!("{it}"))?;
    for target in inventory.children.keys() {
        let found = match api.get(target, None).await {
            Err(ReadError::NotInstalled) => None,
            Err(ReadError::ServedAs(api_version)) => {
                api.get(&ObjectRef { kind: Kind::new(&api_version, &target.kind.name), ..target.clone() }, None).await?
            }
            found => found?,
        };
        if let Some(child) = found {
            let disown = release.disown(api, &host.writer, child, &owner, authority.account());
            disown.await.with_context(|| target.to_string())?;
        }
    }
    Ok(())
}

async fn find(api: &Api, name: &str, version: &Version) -> Result<Held, ReadError> {
    let mut queries: Vec<Query> =
        version.kinds.controllers.iter().map(|controlled| Query::all(&controlled.kind, None)).collect();
    for (group, kind) in Grants(version.spec.grants.clone().unwrap_or_default()).held_kinds() {
        let kind: Kind = match api.any_version(&group, &kind).await {
            Err(ReadError::NotInstalled) => continue,
            kind => kind?,
        };
        queries.push(Query { selector: selector::tracked(), ..Query::all(&kind, None) });
    }
    let is_marked = |object: &Arc<Object>| {
        object.annotation(&names::inventory(name)).is_some()
            || [names::finalizer(name), names::hold_finalizer(name)]
                .iter()
                .any(|finalizer| object.has_finalizer(finalizer))
    };
    let mut held = Held::new();
    for query in queries {
        let objects = match api.list(&query).await {
            Err(ReadError::NotInstalled) => continue,
            objects => objects?,
        };
        held.extend(objects.into_iter().filter(is_marked).map(|object| (object.reference.clone(), object)));
    }
    Ok(held)
}
