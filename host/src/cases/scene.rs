//! A case as a cluster: its objects, with the marks and the inventory that a host would have left on them.

use super::{Case, Reply, stand_in};
use crate::model::inventory::{Entry, Inventory};
use crate::model::{Found, Kind, KindInfo, Object, ObjectRef, Query, ReadError, names};
use crate::planner::{Route, World, ownership::Owner};
use crate::plugins::{Grants, Origin, Plugin, PluginSet, Registration};
use crate::preview::FileWorld;
use crate::sandbox::contract::{HttpError, HttpRequest, HttpResponse};
use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::sync::Arc;

/// 2026-01-01T00:00:00Z
const DEFAULT_NOW: jiff::Timestamp = jiff::Timestamp::constant(1_767_225_600, 0);

pub struct Scene {
    pub world: Arc<CaseWorld>,
    pub parent: Arc<Object>,
    pub controller: String,
    /// The child that a policy's case is about.
    pub child: Option<ObjectRef>,
    pub stand_in: Option<Registration>,
}

impl Scene {
    pub fn set(case: &Case, plugin: &Plugin) -> Result<Self> {
        let subject = case.desired.as_ref().or(case.live.as_ref());
        let mut files = files_of(case, plugin)?;
        let child = subject.map(|object| files.stored(object.clone()).context("desired or live")).transpose()?;
        let child = child.map(|child| child.reference.clone());
        let live = case.live.clone().map(|live| files.stored(live).context("live")).transpose()?;
        ensure!(
            live.as_ref().is_none_or(|live| Some(&live.reference) == child.as_ref()),
            "desired and live are different objects"
        );

        // A live object that was saved from a cluster keeps the owner that it had there.
        let saved = live.as_deref().and_then(Owner::of);
        let controller =
            if child.is_some() { saved.map_or("case".into(), |owner| owner.controller) } else { plugin.name.clone() };
        let parent = files.stored(parent_of(case)).context("parent")?;
        let owner = Owner::new(&controller, &parent);

        let mut inventory = Inventory::of(&parent, &controller)
            .map_err(anyhow::Error::msg)?
            .filter(|_| child.is_none())
            .unwrap_or_default();
        for (index, object) in case.children.iter().chain(&case.live).enumerate() {
            let (target, entry) = own(&mut files, &owner, object).with_context(|| format!("children[{index}]"))?;
            inventory.children.insert(target, entry);
        }
        match &child {
            Some(child) => inventory.children.entry(child.clone()).or_default().memo = case.memo.clone(),
            None => inventory.memo = case.memo.clone().or(inventory.memo),
        }
        for held in &case.holding {
            inventory.holds.insert(hold(&mut files, held, &controller)?);
        }
        inventory.finalize |= case.finalizer;

        let mut value = parent.value();
        value["metadata"]["annotations"][names::inventory(&controller)] = inventory.to_annotation().into();
        crate::model::drop_nulls(&mut value["metadata"]);
        if inventory.needs_finalizer() {
            add_finalizer(&mut value, &names::finalizer(&controller));
        }
        let parent = files.add(value)?;
        let stand_in = child.as_ref().map(|_| {
            let plugin =
                stand_in::controller(&controller, &parent.reference.kind, case.desired.as_ref().map(Value::to_string));
            Registration::new(plugin, Origin::Loaded, jiff::Timestamp::MIN)
        });
        Ok(Self { world: Arc::new(CaseWorld::new(case, files)), parent, controller, child, stand_in })
    }

    pub fn check_served(&self, plugins: &PluginSet, tested: &str) -> Result<()> {
        let Self { parent, child, .. } = self;
        let is_served = match &child {
            Some(child) => {
                let rules = plugins.rules().into_iter().filter(|registration| registration.rule.covers(&child.kind));
                plugins.policies(&child.kind).take(1).chain(rules).any(|registration| registration.name == tested)
            }
            None => {
                plugins.controllers(&parent.reference.kind).iter().any(|(registration, _)| registration.name == tested)
            }
        };
        let (role, subject) =
            child.as_ref().map_or(("a controller", &parent.reference), |child| ("a rule or the policy", child));
        ensure!(is_served, "plugin {tested} is not {role} for {}", subject.kind);
        Ok(())
    }
}

/// With the case's `objects`.
pub fn files_of(case: &Case, plugin: &Plugin) -> Result<FileWorld> {
    let named =
        case.parent.iter().chain(&case.desired).chain(&case.live).find_map(|it| it["metadata"]["namespace"].as_str());
    let mut files = FileWorld::new(named.unwrap_or("default"), plugin.manifest.crds()?.iter().chain(&case.objects));
    for (index, object) in case.objects.iter().enumerate() {
        files.add(object.clone()).with_context(|| format!("objects[{index}]"))?;
    }
    Ok(files)
}

fn parent_of(case: &Case) -> Value {
    let bundle = || json!({"apiVersion": names::API_VERSION, "kind": "Bundle", "metadata": {"name": "parent"}});
    let mut parent = case.parent.clone().unwrap_or_else(bundle);
    if parent["metadata"]["uid"].is_null() {
        json_patch::merge(&mut parent, &json!({"metadata": {"uid": "parent-uid"}}));
    }
    parent
}

fn own(files: &mut FileWorld, owner: &Owner, object: &Value) -> Result<(ObjectRef, Entry)> {
    let live = files.stored(object.clone())?;
    let detached = live.annotation(names::ON_REMOVE) == Some("keep") || !owner.can_attach(&live.reference);
    let mut marked = object.clone();
    json_patch::merge(&mut marked, &owner.marking(&live, detached));
    files.add(marked)?;
    let wave = live.annotation(names::WAVE).and_then(|wave| wave.parse().ok()).unwrap_or(0);
    Ok((live.reference.clone(), Entry { wave, detached, memo: None }))
}

fn hold(files: &mut FileWorld, named: &ObjectRef, controller: &str) -> Result<ObjectRef> {
    let target = files.located(named.clone());
    let mut held = files.find(&target).with_context(|| format!("holding: {target} is not among the objects"))?.value();
    add_finalizer(&mut held, &names::hold_finalizer(controller));
    json_patch::merge(&mut held, &json!({"metadata": {"labels": {names::TRACKED_LABEL: "true"}}}));
    files.add(held).map(|_| target)
}

fn add_finalizer(object: &mut Value, finalizer: &str) {
    let mut finalizers = object["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
    finalizers.retain(|other| other != finalizer);
    object["metadata"]["finalizers"] = finalizers.into_iter().chain([finalizer.into()]).collect();
}

pub struct CaseWorld {
    pub files: FileWorld,
    pub now: jiff::Timestamp,
    pub(super) replies: Mutex<Vec<Reply>>,
    /// Each as `METHOD URL`, and then its peer.
    pub sent: Mutex<Vec<String>>,
}

impl CaseWorld {
    pub fn new(case: &Case, files: FileWorld) -> Self {
        Self {
            files,
            now: case.now.unwrap_or(DEFAULT_NOW),
            replies: Mutex::new(case.http.clone()),
            sent: Mutex::default(),
        }
    }
}

#[async_trait]
impl World for CaseWorld {
    async fn kind_info(&self, kind: &Kind) -> Result<KindInfo, ReadError> {
        self.files.kind_info(kind).await
    }

    async fn get(&self, target: &ObjectRef) -> Found {
        self.files.get(target).await
    }

    async fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, ReadError> {
        self.files.list(query).await
    }

    /// Replies for one request are used in order, and the last one goes on answering.
    async fn send(&self, request: HttpRequest, _: Route, _: &Grants) -> Result<HttpResponse, HttpError> {
        let peer = request.peer.as_ref();
        let to = peer.map(|peer| format!(" to {} {}", peer.kind.name, peer.name)).unwrap_or_default();
        let line = format!("{} {}{to}", request.method, request.url);
        self.sent.lock().push(line.clone());
        let mut replies = self.replies.lock();
        let answers = |reply: &Reply| {
            (&reply.method, &reply.url) == (&request.method, &request.url)
                && reply.peer.as_ref().is_none_or(|name| peer.is_some_and(|peer| peer.name == *name))
        };
        let first = replies
            .iter()
            .position(answers)
            .ok_or_else(|| HttpError::Failed(format!("the case has no reply to {line}")))?;
        let reply =
            if replies[first + 1..].iter().any(answers) { replies.remove(first) } else { replies[first].clone() };
        let body = match reply.body {
            Value::Null => String::new(),
            Value::String(text) => text,
            json => json.to_string(),
        };
        let status = reply.status.ok_or_else(|| HttpError::Failed("no answer".into()))?;
        Ok(HttpResponse { status, headers: reply.headers.into_iter().collect(), body: body.into() })
    }

    fn now(&self) -> jiff::Timestamp {
        self.now
    }

    fn shows_logs(&self) -> bool {
        true
    }
}
