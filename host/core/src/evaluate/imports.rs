//! What a plugin may ask of the host during a call, within its grants.

use super::connect;
use super::context::Context;
use crate::model::{Kind, Object, ObjectRef, Query, ReadError, fingerprint, selector};
use crate::plugins::contract::{ChildState, HttpError, HttpRequest, HttpResponse, Level, ListRequest, Requester};
use crate::plugins::{Imports, Verb, log_for};
use crate::ports::Mode;
use async_trait::async_trait;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

#[async_trait]
impl Imports for Context {
    fn config(&self) -> String {
        self.plugin.config.clone()
    }

    fn log(&self, level: Level, message: &str, fields: &str) {
        let level = if self.calls.ports.mode.shows_logs() { level } else { Level::Debug };
        let [message, fields] = [message, fields].map(|text| self.calls.redactor.scrub(text));
        log_for(&self.plugin.name, Some(&self.subject.target), level, &message, &fields);
    }

    fn memo(&self) -> Option<String> {
        self.subject.memo.clone()
    }

    fn parent(&self) -> String {
        self.subject.parent.as_ref().map_or_else(|| "null".into(), |parent| parent.head())
    }

    fn requester(&self) -> Option<Requester> {
        self.subject.requester.clone()
    }

    fn managed_fields(&self) -> String {
        self.subject.live.as_ref().map_or_else(|| "[]".into(), |live| live.managed_fields())
    }

    fn now(&self) -> jiff::Timestamp {
        self.subject.now
    }

    fn seed(&self) -> Option<u64> {
        (self.calls.ports.mode != Mode::Live).then(|| fingerprint(&self.subject.target))
    }

    fn step_aside(&self) {
        self.calls.ports.worker.iter().for_each(|worker| worker.step_aside());
    }

    /// Always true for a policy or a rule: the reconcile that has the memory may need its instance, and its object is
    /// counted already.
    fn has_room(&self, bytes: usize) -> bool {
        self.family.is_none() || self.calls.has_room(bytes)
    }

    async fn make_room(&self) {
        self.calls.make_room().await;
    }

    fn disclose(&self, object: &str) {
        self.calls.redactor.learn(object);
    }

    async fn get(&self, target: ObjectRef) -> Result<Option<String>, ReadError> {
        let found = self.read(target).await.inspect_err(|error| self.note_failure(error))?;
        Ok(found.map(|object| self.show(object)))
    }

    async fn list(&self, query: ListRequest) -> Result<Vec<String>, ReadError> {
        self.try_list(query).await.inspect_err(|error| self.note_failure(error))
    }

    async fn children(&self) -> Result<Vec<ChildState>, ReadError> {
        let Some(family) = &self.family else { return Ok(Vec::new()) };
        let children = family.children().await.inspect_err(|error| self.note_failure(error))?.into_iter();
        Ok(children
            .map(|(target, live, health)| ChildState { target, live: live.map(|it| self.show(it)), health })
            .collect())
    }

    async fn holding(&self, target: ObjectRef) -> bool {
        match (&self.family, self.locate(target).await) {
            (Some(family), Ok(target)) => family.is_holding(&target).await,
            _ => false,
        }
    }

    async fn is_namespace_terminating(&self) -> bool {
        self.calls.is_terminating(self.home()).await
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let deny = HttpError::Denied;
        let family = self.family.as_ref().ok_or_else(|| deny("only a controller can send requests".into()))?;
        let url = url::Url::parse(&request.url).map_err(|error| deny(format!("the URL is not valid: {error}")))?;
        let route = connect::route(self, &request, &url).await?;
        // What it does to a Pod leaves nothing behind to clean up.
        let may_leave_something = request.peer.is_none() && !matches!(&*request.method, "GET" | "HEAD");
        if may_leave_something && !family.is_holding(&self.subject.target).await {
            return Err(deny("only GET and HEAD are sent until the plugin's finalizer is stored on the object".into()));
        }
        self.step_aside();
        let http = self.calls.ports.http.as_ref().ok_or_else(|| deny("a preview sends no requests".into()))?;
        http.send(request, route, &self.plugin.grants).await
    }
}

impl Context {
    fn show(&self, object: Arc<Object>) -> String {
        let json = object.json().to_owned();
        self.disclose(&json);
        self.seen.lock().insert(object.reference.clone(), object);
        json
    }

    fn note_failure(&self, error: &ReadError) {
        self.had_failed_read.fetch_or(*error != ReadError::NotInstalled, Ordering::Relaxed);
    }

    async fn try_list(&self, asked: ListRequest) -> Result<Vec<String>, ReadError> {
        let ListRequest { kind, namespace, label_selector, field } = asked;
        kind.named(namespace.as_deref(), "any").check().map_err(ReadError::Denied)?;
        let selector = selector::parse(&label_selector.unwrap_or_default()).map_err(ReadError::Denied)?;
        if let Some(field) = field.as_ref().filter(|field| !field.path.starts_with('/')) {
            return Err(ReadError::Denied(format!("the field path {:?} does not start with /", field.path)));
        }
        let mut found = Vec::new();
        for namespace in self.namespaces(&kind, namespace).await? {
            self.may_read(&kind, namespace.as_deref())?;
            let query = Query { kind: kind.clone(), namespace, selector: selector.clone(), field: field.clone() };
            found.extend(self.calls.ports.reads.list(&query).await?.into_iter().map(|object| self.show(object)));
        }
        Ok(found)
    }

    /// Returns the namespaces that a query looks in. None is everywhere.
    async fn namespaces(&self, kind: &Kind, asked: Option<String>) -> Result<BTreeSet<Option<String>>, ReadError> {
        let is_namespaced = self.calls.ports.reads.kind_info(kind).await?.is_namespaced;
        if !is_namespaced || asked.is_some() || self.may_read(kind, None).is_ok() {
            return Ok([asked.filter(|_| is_namespaced)].into());
        }
        let named = self.plugin.grants.on(Verb::Read, kind).flat_map(|grant| &grant.namespaces);
        let granted: BTreeSet<_> = named.chain(&self.subject.target.namespace).cloned().map(Some).collect();
        // No namespace at all must read as a denial, not as an empty list.
        Ok(if granted.is_empty() { [None].into() } else { granted })
    }
}
