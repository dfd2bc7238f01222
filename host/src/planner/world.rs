//! What the planner needs from outside.

use super::{Finding, Handover, Route, ownership::Owner};
use crate::model::{Found, Kind, KindInfo, Object, ObjectRef, Query, ReadError, Write};
use crate::plugins::{Grants, Plugin};
use crate::sandbox::contract::{HttpError, HttpRequest, HttpResponse};
use crate::tasks::Account;
use async_trait::async_trait;
use serde_json::Value;
use std::{sync::Arc, time::Duration};

/// Why a write that has been sent before is not to be sent now.
pub enum Withheld {
    /// It changed nothing, on this same version of the object.
    Needless,
    /// It failed, or keeps being undone. The finding says when to try again.
    Paused(Finding),
    /// As `Paused`, since RBAC does not allow it.
    Unauthorized(Finding),
}

/// A finished call to a plugin, or a later finding about its output.
pub struct CallReport<'a> {
    pub plugin: &'a Plugin,
    /// The role, and how long the call took.
    pub timing: Option<(&'static str, Duration)>,
    /// One of a fixed set of codes.
    pub failure: Option<&'static str>,
}

/// A cluster, or a picture of one. The defaults suit a preview, which changes nothing and is repeatable.
#[async_trait]
pub trait World: Send + Sync {
    async fn kind_info(&self, kind: &Kind) -> Result<KindInfo, ReadError>;

    /// Whether the kind is not a custom resource.
    async fn is_built_in(&self, kind: &Kind) -> Result<bool, ReadError> {
        Ok(kind.looks_built_in())
    }

    /// A custom resource's OpenAPI schema, if it is known.
    async fn schema(&self, _kind: &Kind) -> Result<Option<Arc<Value>>, ReadError> {
        Ok(None)
    }

    /// The served kind that was probably meant by one that is not installed.
    async fn near_miss(&self, _kind: &Kind) -> Option<Kind> {
        None
    }

    async fn get(&self, target: &ObjectRef) -> Found;

    /// Sorted by namespace and name.
    async fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, ReadError>;

    /// As `get`, but it may miss an object that lacks the label of managed children.
    async fn child(&self, target: &ObjectRef) -> Found {
        self.get(target).await
    }

    /// The API server's own answer, to the host or to an account, where a cache could be behind.
    async fn confirm(&self, target: &ObjectRef, _account: Option<&str>) -> Found {
        self.get(target).await
    }

    /// Whether an account may read an object, which the host can see by its own rights.
    async fn check_readable(&self, _target: &ObjectRef, _account: &str) -> Result<(), ReadError> {
        Ok(())
    }

    /// Whether a service account is known not to exist. A preview may be of manifests that bring it along.
    async fn lacks_account(&self, _account: &ObjectRef) -> bool {
        false
    }

    /// The first URL is known to be granted. Redirects are for the world to check.
    async fn send(&self, _request: HttpRequest, _route: Route, _grants: &Grants) -> Result<HttpResponse, HttpError> {
        Err(HttpError::Denied("a preview sends no requests".into()))
    }

    fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::now()
    }

    /// Whether the plan is only looked at, so that random bytes may be seeded.
    fn is_preview(&self) -> bool {
        true
    }

    /// Otherwise plugins' lines are logged at the debug level.
    fn shows_logs(&self) -> bool {
        !self.is_preview()
    }

    /// Whether this very object was seen with this owner's mark before.
    fn has_seen_marked(&self, _live: &Object, _owner: &str) -> bool {
        false
    }

    fn withheld(&self, _write: &Write) -> Option<Withheld> {
        None
    }

    /// The parent that has requested this owner's child, if any has.
    fn adopter(&self, _child: &ObjectRef, _owner: &Owner) -> Option<Owner> {
        None
    }

    fn is_offered(&self, _handover: &Handover) -> bool {
        false
    }

    /// Whether this host sees the parents of every namespace.
    fn is_cluster_wide(&self) -> bool {
        true
    }

    /// A plugin has turned slow, and this reconcile should stop holding up others.
    fn step_aside(&self) {}

    /// What this reconcile has of the host's memory. None if that is not shared with others.
    fn memory(&self) -> Option<&Account> {
        None
    }

    fn report(&self, _call: CallReport<'_>) {}
}
