//! What the planner needs from outside.

use crate::model::{Kind, Object, ObjectRef, Query, ReadError};
use crate::plugins::{Grants, Plugin};
use crate::sandbox::wit;
use async_trait::async_trait;
use std::{sync::Arc, time::Duration};

pub type Found = Result<Option<Arc<Object>>, ReadError>;

#[derive(Clone, Copy, Debug)]
pub struct Traits {
    pub is_namespaced: bool,
    pub has_status: bool,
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
    async fn traits(&self, kind: &Kind) -> Result<Traits, ReadError>;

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

    /// The first URL is known to be granted. Redirects are for the world to check.
    async fn send(&self, _request: wit::Request, _grants: &Grants) -> Result<wit::Response, wit::HttpError> {
        Err(wit::HttpError::Denied("a preview sends no requests".into()))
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

    /// Whether this host sees the parents of every namespace.
    fn is_cluster_wide(&self) -> bool {
        true
    }

    /// A plugin has turned slow, and this reconcile should stop holding up others.
    fn step_aside(&self) {}

    fn report(&self, _call: CallReport<'_>) {}
}
