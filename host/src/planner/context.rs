//! What one call sees, within its plugin's grants.

use super::{Seen, Verdict, pass::Pass};
use crate::model::{FieldMatch, Kind, Object, ObjectRef, Query, ReadError, fingerprint, names, selector};
use crate::plugins::{Grant, Plugin, Verb, log_for};
use crate::sandbox::{Imports, wit};
use async_trait::async_trait;
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub struct Context {
    pub plugin: Arc<Plugin>,
    pass: Arc<Pass>,
    is_controller: bool,
    /// The object that the call is about: the parent for a controller, and the child for a policy.
    pub subject: ObjectRef,
    live: Option<Arc<Object>>,
    /// What the call has read, as it was read. Steps may act on these alone.
    seen: Mutex<HashMap<ObjectRef, Arc<Object>>>,
    had_failed_read: AtomicBool,
    has_asked: AtomicBool,
}

impl Context {
    pub fn for_controller(pass: &Arc<Pass>) -> Arc<Self> {
        Self::new(pass, &pass.controller, true, &pass.parent.reference, Some(&pass.parent))
    }

    pub fn for_policy(
        pass: &Arc<Pass>,
        policy: &Arc<Plugin>,
        child: &ObjectRef,
        live: Option<&Arc<Object>>,
    ) -> Arc<Self> {
        Self::new(pass, policy, false, child, live)
    }

    fn new(
        pass: &Arc<Pass>,
        plugin: &Arc<Plugin>,
        is_controller: bool,
        subject: &ObjectRef,
        live: Option<&Arc<Object>>,
    ) -> Arc<Self> {
        let (plugin, pass, subject, live) = (plugin.clone(), pass.clone(), subject.clone(), live.cloned());
        Arc::new(Self {
            plugin,
            pass,
            is_controller,
            subject,
            live,
            seen: Mutex::default(),
            had_failed_read: false.into(),
            has_asked: false.into(),
        })
    }

    pub fn seen(&self, target: &ObjectRef) -> Option<Arc<Object>> {
        self.live.clone().filter(|_| *target == self.subject).or_else(|| self.seen.lock().get(target).cloned())
    }

    /// None unless this is a preview.
    pub fn snapshot(&self, desired: Option<&str>) -> Option<Seen> {
        self.pass.world().is_preview().then(|| Seen {
            plugin: self.plugin.clone(),
            now: self.pass.now,
            desired: desired.map(String::from),
            live: self.live.clone(),
            memo: self.memo(),
            reads: self.seen.lock().values().cloned().collect(),
        })
    }

    pub fn had_failed_read(&self) -> bool {
        self.had_failed_read.load(Ordering::Relaxed)
    }

    /// Whether the call has asked for anything that its object and its config do not settle.
    pub fn has_asked(&self) -> bool {
        self.has_asked.load(Ordering::Relaxed)
    }

    /// The way to the world for every such question.
    fn ask(&self) -> &Arc<Pass> {
        self.has_asked.store(true, Ordering::Relaxed);
        &self.pass
    }

    pub async fn locate(&self, target: wit::ObjectRef) -> Result<ObjectRef, ReadError> {
        let target = Kind::new(&target.api_version, &target.kind).named(target.namespace.as_deref(), &target.name);
        self.ask().locate(target, self.subject.namespace()).await
    }

    fn needs(&self, grant: &Grant) -> String {
        format!("plugin {} needs the grant {grant}", self.plugin.name)
    }

    fn may_read(&self, kind: &Kind, namespace: Option<&str>) -> Result<(), ReadError> {
        let granted = self.plugin.grants.check(Verb::Read, kind, namespace, self.subject.namespace());
        granted.map_err(|grant| ReadError::Denied(self.needs(&grant)))
    }

    fn hand_over(&self, object: Arc<Object>) -> String {
        let json = object.json().to_owned();
        self.disclose(&json);
        self.seen.lock().insert(object.reference.clone(), object);
        json
    }

    fn failed(&self, error: ReadError) -> wit::ReadError {
        self.had_failed_read.fetch_or(error != ReadError::NotInstalled, Ordering::Relaxed);
        match error {
            ReadError::NotInstalled => wit::ReadError::NotInstalled,
            ReadError::Denied(message) => wit::ReadError::Denied(message),
            error => wit::ReadError::Unavailable(error.to_string()),
        }
    }

    async fn try_get(&self, target: wit::ObjectRef) -> Result<Option<String>, ReadError> {
        let target = self.locate(target).await?;
        self.may_read(&target.kind, target.namespace())?;
        Ok(self.pass.world().get(&target).await?.map(|object| self.hand_over(object)))
    }

    async fn try_list(&self, asked: wit::Query) -> Result<Vec<String>, ReadError> {
        let kind = Kind::new(&asked.api_version, &asked.kind);
        kind.named(asked.namespace.as_deref(), "any").check().map_err(ReadError::Denied)?;
        let selector = selector::parse(&asked.label_selector.unwrap_or_default()).map_err(ReadError::Denied)?;
        let field = asked.field.map(|field| FieldMatch { path: field.path, value: field.value });
        if let Some(field) = field.as_ref().filter(|field| !field.path.starts_with('/')) {
            return Err(ReadError::Denied(format!("the field path {:?} does not start with /", field.path)));
        }
        let mut found = Vec::new();
        for namespace in self.namespaces(&kind, asked.namespace).await? {
            self.may_read(&kind, namespace.as_deref())?;
            let query = Query { kind: kind.clone(), namespace, selector: selector.clone(), field: field.clone() };
            found.extend(self.pass.world().list(&query).await?.into_iter().map(|object| self.hand_over(object)));
        }
        Ok(found)
    }

    /// Where a query looks. None is everywhere.
    async fn namespaces(&self, kind: &Kind, asked: Option<String>) -> Result<BTreeSet<Option<String>>, ReadError> {
        let is_namespaced = self.ask().world().traits(kind).await?.is_namespaced;
        if !is_namespaced || asked.is_some() || self.may_read(kind, None).is_ok() {
            return Ok([asked.filter(|_| is_namespaced)].into());
        }
        let named = self.plugin.grants.on(Verb::Read, kind).flat_map(|grant| &grant.namespaces);
        let granted: BTreeSet<_> = named.chain(&self.subject.namespace).cloned().map(Some).collect();
        // No namespace at all must read as a denial, not as an empty list.
        Ok(if granted.is_empty() { [None].into() } else { granted })
    }

    async fn try_children(&self) -> Result<Vec<wit::Child>, ReadError> {
        let mut children = Vec::new();
        for target in self.ask().inventory.children.keys().filter(|_| self.is_controller) {
            let live = self.pass.owned(target).await?;
            let reason = |code: &str, message: &str| wit::Reason { code: code.into(), message: message.into() };
            let health = match &live {
                None => wit::Health::Progressing(reason("Missing", "it does not exist")),
                Some(live) => match self.pass.decide(&mut Verdict::new(target), None, Some(live)).await {
                    Ok(decided) => decided.health,
                    Err(finding) => return Err(ReadError::Unavailable(finding.about(target).to_string())),
                },
            };
            let ObjectRef { kind, namespace, name } = target.clone();
            let target = wit::ObjectRef { api_version: kind.api_version, kind: kind.name, namespace, name };
            children.push(wit::Child { target, live: live.map(|live| self.hand_over(live)), health });
        }
        Ok(children)
    }
}

#[async_trait]
impl Imports for Context {
    fn config(&self) -> String {
        self.plugin.config.clone()
    }

    fn log(&self, level: wit::Level, message: &str, fields: &str) {
        let level = if self.pass.world().shows_logs() { level } else { wit::Level::Debug };
        let redactor = self.pass.redactor();
        log_for(&self.plugin.name, Some(&self.subject), level, &redactor.scrub(message), &redactor.scrub(fields));
    }

    fn memo(&self) -> Option<String> {
        let inventory = &self.ask().inventory;
        if self.is_controller { inventory.memo.clone() } else { inventory.children.get(&self.subject)?.memo.clone() }
    }

    fn parent(&self) -> String {
        self.pass.parent.head()
    }

    fn managed_fields(&self) -> String {
        self.ask();
        self.live.as_ref().map_or_else(|| "[]".into(), |live| live.managed_fields().to_string())
    }

    fn now(&self) -> jiff::Timestamp {
        self.ask().now
    }

    fn seed(&self) -> Option<u64> {
        self.ask().world().is_preview().then(|| fingerprint(&self.subject))
    }

    fn step_aside(&self) {
        self.pass.world().step_aside();
    }

    fn disclose(&self, object: &str) {
        self.pass.redactor().learn(object);
    }

    async fn get(&self, target: wit::ObjectRef) -> Result<Option<String>, wit::ReadError> {
        self.try_get(target).await.map_err(|error| self.failed(error))
    }

    async fn list(&self, query: wit::Query) -> Result<Vec<String>, wit::ReadError> {
        self.try_list(query).await.map_err(|error| self.failed(error))
    }

    async fn children(&self) -> Result<Vec<wit::Child>, wit::ReadError> {
        self.try_children().await.map_err(|error| self.failed(error))
    }

    async fn holding(&self, target: wit::ObjectRef) -> bool {
        let Some(target) = self.locate(target).await.ok().filter(|_| self.is_controller) else { return false };
        if target == self.subject {
            return self.pass.will_finalize();
        }
        let finalizer = names::hold_finalizer(&self.plugin.name);
        self.pass.inventory.holds.contains(&target)
            && self.pass.world().get(&target).await.ok().flatten().is_some_and(|held| held.has_finalizer(&finalizer))
    }

    async fn send(&self, request: wit::Request) -> Result<wit::Response, wit::HttpError> {
        let deny = |message: String| wit::HttpError::Denied(message);
        if !self.is_controller {
            return Err(deny("a policy cannot send requests".into()));
        }
        let url = url::Url::parse(&request.url).map_err(|error| deny(format!("the URL is not valid: {error}")))?;
        self.plugin.grants.check_origin(&url).map_err(|grant| deny(self.needs(&grant)))?;
        if !matches!(&*request.method, "GET" | "HEAD") && !self.ask().will_finalize() {
            return Err(deny("only GET and HEAD are sent until the plugin's finalizer is stored on the object".into()));
        }
        self.step_aside();
        self.ask().world().send(request, &self.plugin.grants).await
    }
}
