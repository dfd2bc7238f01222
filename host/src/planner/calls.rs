//! Chooses plugins, calls them, and turns what goes wrong into findings. Nothing here needs a parent.

use super::{CallReport, Cause, Finding, World, context::Context};
use crate::model::{Kind, Object, ObjectRef, ReadError, Reason, limits, secrets::Redactor};
use crate::plugins::{Plugin, PluginSet, Registration, Scope};
use crate::sandbox::contract::{Failure, RawReason};
use crate::sandbox::{Answer, Call, Fault};
use kube::core::SelectorExt;
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// After this many timeouts in one reconcile, a plugin is not tried on the remaining children.
const TIMEOUTS: usize = 2;
/// How many children are worked on before other tasks get the thread.
const STRETCH: usize = 16;

/// What the calls of one reconcile share.
pub struct Calls {
    pub world: Arc<dyn World>,
    pub plugins: Arc<PluginSet>,
    pub redactor: Redactor,
    /// By the plugin's name.
    pub given_to_canaries: Mutex<BTreeSet<(String, ObjectRef)>>,
    /// Policies and rules that timed out, and on which object.
    timeouts: Mutex<Vec<(String, ObjectRef)>>,
    steps: AtomicUsize,
}

impl Calls {
    pub fn new(world: Arc<dyn World>, plugins: Arc<PluginSet>) -> Arc<Self> {
        let (redactor, given_to_canaries, timeouts, steps) = Default::default();
        Arc::new(Self { world, plugins, redactor, given_to_canaries, timeouts, steps })
    }

    /// For loops over children, which may run long with nothing to wait for.
    pub async fn breathe(&self) {
        if self.steps.fetch_add(1, Ordering::Relaxed) % STRETCH == STRETCH - 1 {
            tokio::task::yield_now().await;
        }
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.world.memory().is_none_or(|account| account.try_raise(bytes))
    }

    pub async fn make_room(&self) {
        if let Some(account) = self.world.memory() {
            self.world.step_aside();
            account.overdraw().await;
        }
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
        let namespace = self.world.get(&Kind::new("v1", "Namespace").named(None, namespace)).await?;
        Ok(namespace.is_some_and(|namespace| scope.namespaces.matches(&namespace.meta.labels)))
    }

    /// Whether a namespace is being deleted, on the API server's word.
    pub async fn is_terminating(&self, namespace: Option<&str>) -> bool {
        let Some(namespace) = namespace else { return false };
        let namespace = self.world.confirm(&Kind::new("v1", "Namespace").named(None, namespace), None).await;
        namespace.ok().flatten().is_some_and(|namespace| namespace.is_terminating())
    }

    /// The version of a plugin that acts on an object.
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
        if !self.world.kind_info(&target.kind).await?.is_namespaced {
            target.namespace = None;
        } else if target.namespace.is_none() {
            let unknown =
                || ReadError::Denied(format!("{target} needs a namespace, since the object that names it has none"));
            target.namespace = Some(home.ok_or_else(unknown)?.into());
        }
        Ok(target)
    }

    pub async fn call<T, F: Future<Output = Answer<T>>>(
        &self,
        context: &Arc<Context>,
        role: &'static str,
        export: impl FnOnce(Call) -> F,
    ) -> Answer<T> {
        self.breathe().await;
        let (plugin, start) = (&context.plugin, Instant::now());
        let answer = export(Call { limits: plugin.limits, imports: context.clone() }).await;
        let failure =
            answer.as_ref().map_or_else(|fault| Some(fault.code()), |answer| answer.is_err().then_some("Undecided"));
        self.world.report(CallReport { plugin, timing: Some((role, start.elapsed())), failure });
        answer
    }

    /// A call to a policy or a rule, of which one reconcile may have thousands.
    pub async fn ask<T, F: Future<Output = Answer<T>>>(
        &self,
        context: &Arc<Context>,
        role: &'static str,
        export: impl FnOnce(Call) -> F,
    ) -> Result<T, Finding> {
        let (plugin, target) = (&context.plugin, &context.subject.target);
        let has_timed_out = {
            let timeouts = self.timeouts.lock();
            let on = Vec::from_iter(timeouts.iter().filter(|(name, _)| *name == plugin.name).map(|(_, child)| child));
            on.len() >= TIMEOUTS || on.contains(&target)
        };
        if has_timed_out {
            return Err(self.broken(plugin, &Fault::Timeout(plugin.limits.timeout)));
        }
        context.subject.live.iter().for_each(|live| self.redactor.learn(live.json()));
        let answer = self.call(context, role, export).await;
        if matches!(answer, Err(Fault::Timeout(_))) {
            self.timeouts.lock().push((plugin.name.clone(), target.clone()));
        }
        self.result(context, answer)
    }

    /// What a call returned, or why there is nothing.
    pub fn result<T>(&self, context: &Context, answer: Answer<T>) -> Result<T, Finding> {
        let (cause, reason) = match answer.map_err(|fault| self.broken(&context.plugin, &fault))? {
            Ok(value) => return Ok(value),
            Err(Failure::Transient(reason)) => (Cause::Transient, reason),
            // A failed read can come right with no change that a watch would see.
            Err(Failure::Permanent(reason)) if context.had_failed_read() => (Cause::Denied, reason),
            Err(Failure::Permanent(reason)) => (Cause::Invalid, reason),
        };
        let message = match (format!("plugin {}", context.plugin.name), self.redactor.scrub(&reason.message)) {
            // A denial that the plugin passes on names it already.
            (name, message) if message.starts_with(&name) => message,
            (name, message) => format!("{name}: {message}"),
        };
        Err(Finding::new(cause, &self.reason(&reason).code, message))
    }

    /// For output that turns out to be invalid after the call has returned.
    pub fn blame(&self, plugin: &Arc<Plugin>, fault: &Fault) -> Finding {
        self.world.report(CallReport { plugin, timing: None, failure: Some(fault.code()) });
        self.broken(plugin, fault)
    }

    pub fn broken(&self, plugin: &Arc<Plugin>, fault: &Fault) -> Finding {
        let message = format!("plugin {} {}", plugin.name, self.redactor.scrub(&fault.to_string()));
        Finding::new(Cause::Broken(Arc::downgrade(plugin)), fault.code(), message)
    }

    /// A plugin's text, made safe to show.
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

    pub fn check_memo(&self, call: &Context, memo: Option<&str>) -> Result<(), Finding> {
        let problem = match memo {
            Some(memo) if memo.len() > limits::MEMO_BYTES => {
                format!("its memo is over the limit of {} bytes", limits::MEMO_BYTES)
            }
            Some(memo) if self.leaks(memo, call.subject.parent.as_deref()) => "its memo holds a Secret's value".into(),
            _ => return Ok(()),
        };
        Err(self.blame(&call.plugin, &Fault::invalid(problem)))
    }
}

/// A plugin cannot make the host spin by asking to be called again at once.
pub fn bounded(delay: Duration) -> Duration {
    delay.clamp(Duration::from_millis(100), Duration::from_secs(365 * 24 * 3600))
}
