//! The controller in a policy's case. It wants one child, or none.

use crate::model::{Kind, limits};
use crate::plugins::{Controlled, Grant, Grants, Manifest, Plugin, Reach, Scope, Verb};
use crate::sandbox::{Answer, Call, Fault, Guest, Limits, wit};
use async_trait::async_trait;
use std::sync::Arc;

struct StandIn(Option<String>);

pub fn controller(name: &str, parent: &Kind, desired: Option<String>) -> Plugin {
    let controllers = vec![Controlled { kind: parent.clone(), label_selector: String::new(), status: true }];
    let any = vec!["*".to_owned()];
    let grant = Grant {
        api_groups: any.clone(),
        kinds: any,
        verbs: vec![Verb::Manage],
        scope: Reach::Cluster,
        ..Grant::default()
    };
    native_plugin(
        name,
        Manifest { controllers, allow_empty: true, access: vec![grant], ..Manifest::default() },
        StandIn(desired),
    )
}

/// A plugin that is part of the host, with the access that it asks for.
pub fn native_plugin(name: &str, manifest: Manifest, guest: impl Guest + 'static) -> Plugin {
    Plugin {
        name: name.into(),
        digest: String::new(),
        guest: Arc::new(guest),
        config: "{}".into(),
        grants: Grants(manifest.access.clone()),
        limits: Limits { memory: limits::DEFAULT_MEMORY, timeout: limits::DEFAULT_TIMEOUT },
        scope: Scope::default(),
        manifest,
    }
}

#[async_trait]
impl Guest for StandIn {
    async fn manifest(&self, _: Call, _: Option<&str>) -> Result<String, Fault> {
        Ok("{}".into())
    }

    async fn decide(&self, _: Call, _: Option<&str>, _: Option<&str>) -> Answer<wit::Outcome> {
        Err(Fault::invalid("it is no policy"))
    }

    async fn reconcile(&self, _: Call, _: &str) -> Answer<wit::Plan> {
        Ok(Ok(wit::Plan {
            children: self.0.iter().cloned().collect(),
            own_fields: None,
            status: None,
            holds: Vec::new(),
            needs_finalizer: false,
            deletion_deadline_ms: None,
            waiting: None,
            memo: None,
            recheck_after_ms: None,
            extra: None,
        }))
    }

    async fn finalize(&self, _: Call, _: &str) -> Answer<wit::Teardown> {
        Ok(Ok(wit::Teardown::Done))
    }
}
