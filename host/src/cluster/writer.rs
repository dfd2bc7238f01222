//! Every write to the cluster. Each one carries the UID and resourceVersion that its decision saw.

use super::api::{Api, ApiError, Call, JSON, with_query};
use crate::model::{Action, Kind, Object, ObjectRef, Op, Propagation, Reason, Write, sha256};
use http::Method;
use serde::Serialize;
use serde_json::{Value, json};
use std::{collections::BTreeMap, sync::Arc};

const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";

/// The object afterwards. None if it is gone.
type Written = Result<Option<Arc<Object>>, ApiError>;

pub struct Writer {
    api: Arc<Api>,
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
        let Some(before) = write.before.as_deref() else {
            let Op::Apply { object, .. } = &write.op else { return Ok(None) };
            // No object has this version, so the apply creates one or fails.
            return self.patch(write, APPLY, object, json!({"resourceVersion": "1"})).await;
        };
        match &write.op {
            Op::Apply { object, managed_fields: None } => self.patch(write, APPLY, object, preconditions(before)).await,
            Op::Apply { object, managed_fields: Some(entries) } => {
                let patch = json!({"metadata": {"managedFields": entries}});
                let prepared = self.patch(write, MERGE, &patch, preconditions(before)).await?;
                self.patch(write, APPLY, object, preconditions(prepared.as_deref().unwrap_or(before))).await
            }
            Op::Patch(patch) => self.patch(write, MERGE, patch, preconditions(before)).await,
            Op::Recreate { replacement, propagation } => {
                self.validate(write, replacement).await?;
                self.delete(write, before, *propagation).await
            }
            Op::Delete(propagation) => self.delete(write, before, *propagation).await,
            Op::Evict => {
                let options = json!({"preconditions": preconditions(before)});
                let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": write.target.name}, "deleteOptions": options});
                let path = self.path(&write.target).await? + "/eviction";
                self.send(Method::POST, path, JSON, &eviction, write.account.as_deref()).await?;
                // The answer does not say whether the Pod is gone or only terminating.
                Ok(self.api.get(&write.target, None).await?)
            }
        }
    }

    async fn patch(&self, write: &Write, content_type: &'static str, body: &Value, preconditions: Value) -> Written {
        let mut metadata = body["metadata"].clone();
        json_patch::merge(&mut metadata, &preconditions);
        let fields = body.as_object().into_iter().flatten().map(|(key, value)| (&**key, value));
        let body: BTreeMap<&str, &Value> = fields.chain([("metadata", &metadata)]).collect();
        let subresource = if write.action == Action::Status { "/status" } else { "" };
        let force = if content_type == APPLY { "true" } else { "" };
        // An apply refuses unknown fields in any case, and validating it only parses it again in search of duplicate
        // keys. A status may have fields that its CRD prunes. A record that is not repeatable is all the host's own.
        let is_bookkeeping = write.action == Action::Status || (write.action == Action::Record && !write.is_repeatable);
        let validation = if content_type == APPLY || is_bookkeeping { "Ignore" } else { "Strict" };
        let query = [("fieldManager", &*write.manager), ("force", force), ("fieldValidation", validation)];
        let path = with_query(self.path(&write.target).await? + subresource, &query);
        let text = self.send(Method::PATCH, path, content_type, &body, write.account.as_deref()).await?;
        parse(&write.target.kind, &text).map(Some)
    }

    /// A create is validated before its name is found to be taken.
    async fn validate(&self, write: &Write, replacement: &Value) -> Result<(), ApiError> {
        let collection = self.api.resource(&write.target.kind).await?.path(write.target.namespace(), None);
        let path = with_query(
            collection,
            &[("dryRun", "All"), ("fieldValidation", "Strict"), ("fieldManager", &write.manager)],
        );
        match self.send(Method::POST, path, JSON, replacement, write.account.as_deref()).await {
            Err(error) if error.reason != "AlreadyExists" => Err(ApiError {
                message: format!("the replacement is refused, so the old object stays: {error}"),
                ..error
            }),
            _ => Ok(()),
        }
    }

    async fn delete(&self, write: &Write, before: &Object, propagation: Propagation) -> Written {
        let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": propagation, "preconditions": preconditions(before)});
        let path = self.path(&write.target).await?;
        let text = self.send(Method::DELETE, path, JSON, &options, write.account.as_deref()).await?;
        // The answer is the object if it lingers, and otherwise a Status or the object as it last was.
        Ok(Some(parse(&write.target.kind, &text)?).filter(|after| after.is_terminating()))
    }

    /// Creates an object that has no parent, such as an Event, a Lease or a CRD.
    pub async fn create(&self, object: &Value) -> Result<Arc<Object>, ApiError> {
        let target = ObjectRef::of(object).map_err(ApiError::unanswered)?;
        let path = self.api.resource(&target.kind).await?.path(target.namespace(), None);
        let path = with_query(path, &[("fieldManager", "trimtab")]);
        parse(&target.kind, &self.send(Method::POST, path, JSON, object, None).await?)
    }

    /// Applies an object that has no parent, such as a plugin's CRD.
    pub async fn apply(&self, object: &Value) -> Result<(), ApiError> {
        let target = ObjectRef::of(object).map_err(ApiError::unanswered)?;
        let path = with_query(self.path(&target).await?, &[("fieldManager", "trimtab"), ("force", "true")]);
        self.send(Method::PATCH, path, APPLY, object, None).await.map(drop)
    }

    /// An Event is a courtesy, so a failure is only logged.
    pub async fn event(&self, Event { about, is_warning, reason, plugin, is_once }: Event<'_>) {
        let now = jiff::Timestamp::now();
        let identity =
            sha256(format!("{} {plugin} {reason} {}", about.meta.uid, if is_once { 0 } else { now.as_nanosecond() }));
        let namespace = about.reference.namespace().unwrap_or("default");
        let target = Kind::new("v1", "Event").named(Some(namespace), &format!("trimtab.{}", &identity[..20]));
        if is_once && matches!(self.api.get(&target, None).await, Ok(Some(_))) {
            return;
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
    }

    async fn path(&self, target: &ObjectRef) -> Result<String, ApiError> {
        Ok(self.api.resource(&target.kind).await?.path(target.namespace(), Some(&target.name)))
    }

    async fn send(
        &self,
        method: Method,
        path: String,
        content_type: &'static str,
        body: &(impl Serialize + Sync),
        account: Option<&str>,
    ) -> Result<String, ApiError> {
        if !self.may_write() {
            return Err(ApiError::unanswered("this host is not the leader".into()));
        }
        let body = Some((content_type, serde_json::to_string(body).map_err(ApiError::caused_by)?));
        self.api.text(Call { method, path, accept: JSON, body, account }).await
    }
}

fn preconditions(object: &Object) -> Value {
    json!({"uid": object.meta.uid, "resourceVersion": object.meta.resource_version})
}

fn parse(kind: &Kind, text: &str) -> Result<Arc<Object>, ApiError> {
    Object::parse(kind, text).map_err(ApiError::caused_by)
}
