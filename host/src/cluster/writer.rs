//! Every write to the cluster. Each one carries the UID and resourceVersion that its decision saw.

use super::api::{Api, ApiError, Call, JSON, with_query};
use super::requests::Requests;
use crate::model::{Kind, Object, ObjectRef, Reason, Write, sha256};
use http::Method;
use serde::Serialize;
use serde_json::{Value, json};
use std::sync::Arc;

pub(super) const APPLY: &str = "application/apply-patch+yaml";

/// The object afterwards. None if it is gone.
pub(super) type Written = Result<Option<Arc<Object>>, ApiError>;

pub struct Writer {
    pub(super) api: Arc<Api>,
    /// Asked right before each request, so that a deposed leader stops in mid-plan.
    may_write: Box<dyn Fn() -> bool + Send + Sync>,
}

/// Something that a person should notice about an object.
pub struct Event<'a> {
    pub about: &'a Object,
    pub is_warning: bool,
    pub reason: Reason,
    pub plugin: &'a str,
    /// Skipped while the cluster still has the same Event, where nothing else records that it was said.
    pub is_once: bool,
}

impl Writer {
    pub fn new(api: Arc<Api>, may_write: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { api, may_write: Box::new(may_write) }
    }

    pub fn may_write(&self) -> bool {
        (self.may_write)()
    }

    pub async fn write(&self, write: &Write) -> Written {
        self.write_noting(write).await.0
    }

    /// With what a person should hear of: the API server's warnings, and what had to be removed to let the write in.
    pub async fn write_noting(&self, write: &Write) -> (Written, Vec<Reason>) {
        let requests = Requests::new(self, write);
        (requests.run().await, requests.into_notes())
    }

    /// Creates an object that has no parent, such as an Event, a Lease or a CRD.
    pub async fn create(&self, object: &Value) -> Result<Arc<Object>, ApiError> {
        let target = ObjectRef::of(object).map_err(ApiError::unanswered)?;
        let path = self.api.resource(&target.kind).await?.path(target.namespace(), None);
        let path = with_query(path, &[("fieldManager", "trimtab")]);
        parse(&target.kind, &self.send(Call { method: Method::POST, ..Call::get(path) }, JSON, object).await?)
    }

    /// Applies an object that has no parent, such as a plugin's CRD.
    pub async fn apply(&self, object: &Value) -> Result<(), ApiError> {
        let target = ObjectRef::of(object).map_err(ApiError::unanswered)?;
        let path = with_query(self.path(&target).await?, &[("fieldManager", "trimtab"), ("force", "true")]);
        self.send(Call { method: Method::PATCH, ..Call::get(path) }, APPLY, object).await.map(drop)
    }

    /// An Event is a courtesy, so a failure is only logged. Returns false if it has been said already.
    pub async fn event(&self, Event { about, is_warning, reason, plugin, is_once }: Event<'_>) -> bool {
        let now = jiff::Timestamp::now();
        let identity =
            sha256(format!("{} {plugin} {reason} {}", about.meta.uid, if is_once { 0 } else { now.as_nanosecond() }));
        let namespace = about.reference.namespace().unwrap_or("default");
        let target = Kind::new("v1", "Event").named(Some(namespace), &format!("trimtab.{}", &identity[..20]));
        if is_once && matches!(self.api.get(&target, None).await, Ok(Some(_))) {
            return false;
        }
        let mut involved = json!(about.reference);
        involved["uid"] = about.meta.uid.clone().into();
        let event = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"namespace": namespace, "name": target.name},
            "involvedObject": involved, "type": if is_warning { "Warning" } else { "Normal" },
            "reason": reason.code, "message": reason.message, "source": {"component": format!("trimtab/{plugin}")},
            "count": 1, "firstTimestamp": format!("{now:.0}"), "lastTimestamp": format!("{now:.0}"),
        });
        if let Err(error) = self.create(&event).await {
            tracing::debug!(object = %about.reference, %error, "cannot record an Event");
        }
        true
    }

    pub(super) async fn path(&self, target: &ObjectRef) -> Result<String, ApiError> {
        Ok(self.api.resource(&target.kind).await?.path(target.namespace(), Some(&target.name)))
    }

    pub(super) async fn send(
        &self,
        call: Call<'_>,
        content_type: &'static str,
        body: &(impl Serialize + Sync),
    ) -> Result<String, ApiError> {
        let text = serde_json::to_string(body).map_err(ApiError::caused_by)?;
        let text = if content_type == APPLY { as_yaml(text) } else { text };
        self.api.text(Call { body: Some((content_type, text.into())), is_leader: &*self.may_write, ..call }).await
    }
}

/// The API server reads an apply as YAML, which takes some characters for line breaks and refuses others.
fn as_yaml(json: String) -> String {
    if !json.contains(is_unsafe_in_yaml) {
        return json;
    }
    let escape = |it: char| if is_unsafe_in_yaml(it) { format!("\\u{:04x}", u32::from(it)) } else { it.into() };
    json.chars().map(escape).collect()
}

fn is_unsafe_in_yaml(character: char) -> bool {
    matches!(character, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

pub(super) fn parse(kind: &Kind, text: &str) -> Result<Arc<Object>, ApiError> {
    Object::parse(kind, text).map_err(ApiError::caused_by)
}
