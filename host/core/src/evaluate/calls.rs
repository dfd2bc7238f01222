//! Chooses plugins, calls them, and turns what goes wrong into findings. Nothing here needs a parent.

use crate::finding::{Cause, Finding};
use crate::metrics::CallReport;
use crate::model::secrets::Redactor;
use crate::model::{Kind, Object, ObjectRef, ReadError, Reason, Remembered};
use crate::plugins::contract::RawReason;
use crate::plugins::{Fault, Plugin, PluginSet, Registration, Scope};
use crate::ports::Ports;
use kube_core::SelectorExt;
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;
use tokio::time::Instant;

/// How long a loop over children keeps the thread from other tasks.
const TIME_SLICE: Duration = Duration::from_millis(1);

/// What the calls of one reconcile share.
pub struct Calls {
    pub ports: Ports,
    plugins: Arc<PluginSet>,
    /// The kinds for which plugins have been chosen. None once every plugin has counted.
    kinds: Mutex<Option<BTreeSet<Kind>>>,
    /// What the parent's earlier plans have worked out.
    pub remembered: Arc<Remembered>,
    pub redactor: Redactor,
    /// The objects that a canary has acted on, each with the plugin's name.
    pub given_to_canaries: Mutex<BTreeSet<(String, ObjectRef)>>,
    /// What the rules that only warn would have done in this round, by rule and object.
    pub(super) warnings: Mutex<BTreeMap<String, BTreeMap<ObjectRef, String>>>,
    /// Policies and rules that timed out, and on which object.
    pub(super) timeouts: Mutex<Vec<(String, ObjectRef)>>,
    /// The memory that a request's objects may take as trees, which calls get on top of their limits.
    pub(super) input_weight: AtomicUsize,
    last_yield: Mutex<Instant>,
}

impl Calls {
    pub fn new(ports: Ports, plugins: Arc<PluginSet>, remembered: Arc<Remembered>) -> Arc<Self> {
        let (redactor, given_to_canaries, warnings, timeouts, input_weight) = Default::default();
        let kinds = Mutex::new(Some(BTreeSet::new()));
        Arc::new(Self {
            ports,
            plugins,
            kinds,
            remembered,
            redactor,
            given_to_canaries,
            warnings,
            timeouts,
            input_weight,
            last_yield: Instant::now().into(),
        })
    }

    /// Returns the plugins, to choose those for one kind. The parent is planned again when they change.
    pub fn plugins_for(&self, kind: &Kind) -> &PluginSet {
        if let Some(kinds) = self.kinds.lock().as_mut().filter(|kinds| !kinds.contains(kind)) {
            kinds.insert(kind.clone());
        }
        &self.plugins
    }

    /// Returns the plugins, for any other use. The parent is planned again when any of them changes.
    pub fn all_plugins(&self) -> &PluginSet {
        self.kinds.lock().take();
        &self.plugins
    }

    /// Returns the kinds whose plugins the plans so far rest on. None stands for every kind.
    pub fn kinds_served(&self) -> Option<BTreeSet<Kind>> {
        self.kinds.lock().clone()
    }

    /// Whether a plugin is a bundled one, under whatever name it runs.
    pub fn is_standard(&self, plugin: &Plugin) -> bool {
        self.plugins.is_standard(&plugin.digest)
    }

    /// Lets other tasks have the thread now and then. A loop over children may run long with nothing to wait for.
    pub async fn yield_periodically(&self) {
        if self.last_yield.lock().elapsed() > TIME_SLICE {
            tokio::task::yield_now().await;
            *self.last_yield.lock() = Instant::now();
        }
    }

    /// Takes the warnings so far, as one for each rule.
    pub fn take_warnings(&self) -> Vec<Reason> {
        let by_rule = std::mem::take(&mut *self.warnings.lock()).into_values();
        let summary = |warnings: BTreeMap<ObjectRef, String>| {
            let (object, first) = warnings.first_key_value()?;
            let more = if warnings.len() > 1 { format!(" (and {} more)", warnings.len() - 1) } else { String::new() };
            Some(Reason::new("RuleWarning", format!("{object}{more}: {first}")))
        };
        by_rule.filter_map(summary).collect()
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.ports.worker.as_ref().is_none_or(|worker| worker.memory().try_raise(bytes))
    }

    pub async fn make_room(&self) {
        if let Some(worker) = &self.ports.worker {
            worker.step_aside();
            worker.memory().overdraw().await;
        }
    }

    /// Counts a call in the metrics.
    pub(super) fn report(&self, call: CallReport<'_>) {
        self.ports.metrics.iter().for_each(|metrics| metrics.called(&call));
    }

    pub async fn is_in_scope(
        &self,
        scope: &Scope,
        target: &ObjectRef,
        labels: &BTreeMap<String, String>,
    ) -> Result<bool, ReadError> {
        Ok(scope.objects.matches(labels) && self.is_in_namespaces(scope, target).await?)
    }

    pub async fn is_in_namespaces(&self, scope: &Scope, target: &ObjectRef) -> Result<bool, ReadError> {
        if scope.namespaces.selects_all() {
            return Ok(true);
        }
        let Some(namespace) = target.namespace() else { return Ok(false) };
        let namespace = self.ports.reads.get(&Kind::new("v1", "Namespace").named(None, namespace)).await?;
        Ok(namespace.is_some_and(|namespace| scope.namespaces.matches(&namespace.meta.labels)))
    }

    /// Whether a namespace is being deleted, on the API server's word.
    pub async fn is_terminating(&self, namespace: Option<&str>) -> bool {
        let Some(namespace) = namespace else { return false };
        let namespace = self.ports.reads.confirm(&Kind::new("v1", "Namespace").named(None, namespace), None).await;
        namespace.ok().flatten().is_some_and(|namespace| namespace.is_terminating())
    }

    /// Returns the version of a plugin that acts on an object: its canary, or else the active one.
    pub async fn version_for(
        &self,
        registration: &Registration,
        target: &ObjectRef,
        labels: &BTreeMap<String, String>,
    ) -> Result<Arc<Plugin>, Finding> {
        if let Some(candidate) = &registration.candidate
            && let Some(scope) = &candidate.canary
            && self.is_in_scope(scope, target, labels).await?
        {
            self.given_to_canaries.lock().insert((registration.name.clone(), target.clone()));
            return Ok(candidate.plugin.clone());
        }
        registration.plugin.clone().map_err(|why| {
            let message = format!("plugin {} is unavailable: {why}", registration.name);
            Finding::new(Cause::Unavailable, "PluginUnavailable", message)
        })
    }

    /// Gives a reference the namespace that its kind calls for.
    pub async fn locate(&self, mut target: ObjectRef, home: Option<&str>) -> Result<ObjectRef, ReadError> {
        target.check().map_err(ReadError::Denied)?;
        if !self.ports.reads.kind_info(&target.kind).await?.is_namespaced {
            target.namespace = None;
        } else if target.namespace.is_none() {
            let unknown =
                || ReadError::Denied(format!("{target} needs a namespace, since the object that names it has none"));
            target.namespace = Some(home.ok_or_else(unknown)?.into());
        }
        Ok(target)
    }

    /// Counts and reports output that turns out to be invalid after the call has returned.
    pub fn blame(&self, plugin: &Arc<Plugin>, fault: &Fault) -> Finding {
        self.report(CallReport { plugin, timing: None, failure: Some(fault.code()) });
        self.broken(plugin, fault)
    }

    pub fn broken(&self, plugin: &Arc<Plugin>, fault: &Fault) -> Finding {
        let message = format!("plugin {} {}", plugin.name, self.redactor.scrub(&fault.to_string()));
        Finding::new(Cause::Broken(Arc::downgrade(plugin)), fault.code(), message)
    }

    /// Makes a plugin's text safe to show.
    pub fn reason(&self, reason: &RawReason) -> Reason {
        Reason::new(&self.redactor.scrub(&reason.code), self.redactor.scrub(&reason.message))
    }

    pub fn finding(&self, cause: Cause, reason: &RawReason) -> Finding {
        let Reason { code, message } = self.reason(reason);
        Finding::new(cause, &code, message)
    }

    /// Whether data that is to be stored on a parent would give a credential away.
    pub fn leaks(&self, text: &str, parent: Option<&Object>) -> bool {
        // What the parent says itself is no secret from its readers, unless it says so in a Secret.
        let says = |parent: &Object, value: &str| {
            let own_secrets = Redactor::default();
            own_secrets.learn(parent.json());
            parent.fields().any(|(name, json)| name != "status" && json.contains(value))
                && own_secrets.scrub(value) == value
        };
        self.redactor.leaks(text, |value| parent.is_some_and(|parent| says(parent, value)))
    }
}

/// Clamps the delay that a plugin asks for, so that it cannot make the host spin.
pub fn bounded(delay: Duration) -> Duration {
    delay.clamp(Duration::from_millis(100), Duration::from_secs(365 * 24 * 3600))
}
