//! Whether a parent may have an object that exists. [`crate::handover`] says how it gets one from another parent.

use super::authority::is_within_edit_role;
use crate::apply::{Claim, Owner};
use crate::finding::{Cause, Finding};
use crate::handover::{Handover, Notice};
use crate::model::inventory::Inventory;
use crate::model::{Kind, Object, ObjectRef, ReadError, names};
use crate::plan::parent::Parent;
use std::sync::Arc;

/// A live object that the parent may write to. Only this module makes one.
pub struct Owned {
    pub object: Arc<Object>,
    /// It has no owner, and the parent may take it.
    pub is_adopting: bool,
    _proof: (),
}

pub enum Access {
    Owned(Owned),
    /// It carries the marks of a parent that is gone. They are replaced before anything else.
    Inherit(Owner),
    /// Another parent has it, and this one asks for it.
    Request(Box<Handover>, Finding),
    Refused(Finding),
}

/// Says what a parent may do with the object that has a wanted child's name. `is_listed` is whether its inventory has it.
pub async fn access(parent: &Parent, object: &Arc<Object>, is_listed: bool, adopts: bool) -> Result<Access, Finding> {
    let owned = |is_adopting| Ok(Access::Owned(Owned { object: object.clone(), is_adopting, _proof: () }));
    let claim = match parent.owner.claim(object, is_listed) {
        // A replace that changes every field leaves no trace of us but the UID.
        Claim::Free
            if parent
                .ports()
                .history
                .as_ref()
                .is_some_and(|it| it.has_seen_marked(object, &parent.owner.to_string())) =>
        {
            Claim::Ours
        }
        claim => claim,
    };
    if !matches!(claim, Claim::Ours) {
        parent.authority.check_sight(parent.ports(), &object.reference, parent.home()).await?;
    }
    let terminating = || Finding::waiting("Terminating", "it is being deleted, and is created again once it is gone");
    let adopt = format!("annotate the desired object {}=true", names::ADOPT);
    let belongs_to = |other: &Owner, way_out: &str| {
        let message = format!("it belongs to {} under plugin {}; {way_out}", other.parent, other.controller);
        Finding::invalid("OwnedByAnother", message)
    };
    let access = match claim {
        Claim::Ours if object.is_terminating() => return Err(terminating()),
        Claim::Ours => return owned(false),
        _ if object.is_terminating() => return watching(parent, object).await.and(Err(terminating())),
        _ if is_ancestor(parent, object).await? => {
            Access::Refused(Finding::invalid("InvalidChild", "it owns this parent, so it cannot be its child too"))
        }
        Claim::Predecessor(earlier) => return confirm_parent_anew(parent).await.map(|()| Access::Inherit(earlier)),
        Claim::Marked(earlier) if is_renamed(parent, &earlier) => {
            return confirm_parent_anew(parent).await.map(|()| Access::Inherit(earlier));
        }
        Claim::Released => return owned(true),
        Claim::Free if adopts => return owned(true),
        Claim::Free => Access::Refused(Finding::invalid(
            "AlreadyExists",
            format!("it exists and has no owner; to take it over, {adopt}"),
        )),
        Claim::Marked(other) if is_gone(parent, &other, &object.reference).await? => {
            // The garbage collector is about to take one that is still attached. Any other was meant to be left alone.
            if adopts || other.is_attached(object) {
                return Ok(Access::Inherit(other));
            }
            Access::Refused(belongs_to(&other, &format!("that one is gone, so to take it over, {adopt}")))
        }
        Claim::Marked(from) => {
            let finding = belongs_to(&from, "it is taken over when that one drops it");
            Access::Request(
                Handover { child: object.reference.clone(), from, to: parent.owner.clone() }.into(),
                finding,
            )
        }
        Claim::Controlled(other) => {
            Access::Refused(Finding::invalid("OwnedByAnother", format!("it belongs to {other}")))
        }
    };
    watching(parent, object).await.map(|()| access)
}

/// Returns the requests of a stopped parent, for what its inventory names and what it is known to want besides.
///
/// Such a parent sends no write that would show whether its account has the right, so it asks only where it needs none.
pub async fn standing_requests(parent: &Parent, wanted: &[ObjectRef]) -> Vec<Notice> {
    let needs_no_account = |child: &ObjectRef| {
        parent.authority.account().is_none() || parent.home().is_some_and(|home| is_within_edit_role(child, home))
    };
    let mut requests = Vec::new();
    for child in parent
        .inventory
        .children
        .keys()
        .chain(wanted)
        .filter(|it| needs_no_account(it) && parent.may_manage(it).is_ok())
    {
        parent.calls.yield_periodically().await;
        if let Ok(Some(live)) = parent.reads().child(child).await
            && let Claim::Marked(from) = parent.owner.claim(&live, true)
        {
            requests.push(Notice::Request(Handover { child: child.clone(), from, to: parent.owner.clone() }));
        }
    }
    requests
}

/// It may lack the label that children are watched by. Reading it brings a wake-up when it changes or goes.
async fn watching(parent: &Parent, object: &Object) -> Result<(), Finding> {
    Ok(parent.reads().get(&object.reference).await.map(drop)?)
}

/// A child from the inventory. None only on the API server's word, since one that is forgotten is never looked for again.
pub async fn find_owned(parent: &Parent, target: &ObjectRef) -> Result<Option<Owned>, Finding> {
    let find = async |target: &ObjectRef| match parent.reads().child(target).await {
        Ok(Some(live)) if parent.owner.owns(&live) => Ok(Some(live)),
        Ok(_) | Err(ReadError::NotInstalled) => parent.reads().confirm(target, None).await,
        failed => failed,
    };
    let found = match find(target).await {
        Err(ReadError::ServedAs(api_version)) => {
            find(&ObjectRef { kind: Kind::new(&api_version, &target.kind.name), ..target.clone() }).await
        }
        found => found,
    };
    let live = match found {
        Err(ReadError::NotInstalled) => None,
        // The host could not have created what it may not even see.
        Err(ReadError::Denied(_)) if parent.authority.check(target).is_err() => None,
        found => found?,
    };
    Ok(live.filter(|live| parent.owner.owns(live)).map(|object| Owned { object, is_adopting: false, _proof: () }))
}

/// Whether an object is the parent itself, or owns it through any number of others.
pub async fn is_ancestor(parent: &Parent, object: &Object) -> Result<bool, Finding> {
    /// Marks can form a circle.
    const GENERATIONS: usize = 10;
    let mut descendant = parent.object.clone();
    for _ in 0..GENERATIONS {
        let is_referred_to = descendant.meta.owner_references.iter().any(|owner| owner.uid == object.meta.uid);
        if is_referred_to || descendant.reference == object.reference {
            return Ok(true);
        }
        let Some(owner) = Owner::of(&descendant) else { break };
        match parent.reads().get(&owner.parent).await {
            Ok(Some(above)) => descendant = above,
            Err(error @ ReadError::Unavailable(_)) => return Err(error.into()),
            Ok(None) | Err(_) => break,
        }
    }
    Ok(false)
}

/// Whether a child's marks are this very parent's, under a controller that no longer exists.
fn is_renamed(parent: &Parent, earlier: &Owner) -> bool {
    let plugins = parent.calls.all_plugins();
    earlier.uid == parent.owner.uid
        && plugins.possible_guards().iter().all(|it| !it.name.is_empty() && it.name != earlier.controller)
        && plugins.registrations().iter().all(|it| it.name != earlier.controller)
}

/// A restored parent has another UID, and is about to take back what its inventory names.
async fn is_gone(parent: &Parent, other: &Owner, child: &ObjectRef) -> Result<bool, Finding> {
    match parent.reads().confirm(&other.parent, None).await {
        Err(ReadError::NotInstalled) => Ok(true),
        // It is in a namespace that another host serves.
        Err(ReadError::Denied(_)) => Ok(false),
        found => {
            Ok(found?
                .is_none_or(|namesake| namesake.meta.uid != other.uid && !lists(&namesake, &other.controller, child)))
        }
    }
}

/// Whether a parent's inventory names a child.
fn lists(parent: &Object, controller: &str, child: &ObjectRef) -> bool {
    Inventory::of(parent, controller).ok().flatten().is_some_and(|stored| stored.children.contains_key(child))
}

/// Fails if a child that is on record must not be created again, by the API server's word in this reconcile. The garbage
/// collector acts on children before the cache shows the parent going, and a restore of etcd can take the record back.
pub async fn confirm_parent(parent: &Parent, child: &ObjectRef) -> Result<(), Finding> {
    let now = parent.reads().confirm(&parent.object.reference, None).await?;
    check_unchanged(parent, now.clone())?;
    let (controller, key) = (&parent.owner.controller, names::inventory(&parent.owner.controller));
    let changed = now.filter(|now| now.annotation(&key) != parent.object.annotation(&key));
    if changed.is_some_and(|now| lists(&parent.object, controller, child) && !lists(&now, controller, child)) {
        return Err(Finding::new(Cause::Transient, "Conflict", "its parent has changed meanwhile"));
    }
    Ok(())
}

/// Fails if the parent is being deleted, by an answer that is newer than the child's. An ownerReference would doom an orphaned child.
pub async fn confirm_parent_anew(parent: &Parent) -> Result<(), Finding> {
    check_unchanged(parent, parent.ports().server.get(&parent.object.reference, None).await?)
}

fn check_unchanged(Parent { object: seen, .. }: &Parent, now: Option<Arc<Object>>) -> Result<(), Finding> {
    if now.is_some_and(|it| it.meta.uid == seen.meta.uid && it.is_terminating() == seen.is_terminating()) {
        return Ok(());
    }
    Err(Finding::new(Cause::Transient, "Terminating", "its parent is being deleted"))
}
