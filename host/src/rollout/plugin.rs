//! One Plugin resource, for as long as it exists.

use super::status::{HostReport, Kinds, RolledBack, Status, Tally, Trial, Version};
use super::{Rollouts, fetch::fetch, holdings};
use crate::cluster::{ApiError, Event};
use crate::engine::backoff;
use crate::model::{Object, ObjectRef, Reason, names};
use crate::planner::{Action, Write, record, status::patch_between};
use crate::plugins::{Candidate, CandidateSpec, Mode, Origin, Plugin, Probation, Scope, Seat, Spec};
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};
use tokio::{sync::Notify, time::Instant};
use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::{error, info};

const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// A shadow's counts change with every object, and the status should not.
const PAUSE: Duration = Duration::from_millis(250);

pub struct Rollout {
    shared: Arc<Rollouts>,
    target: ObjectRef,
    changed: Arc<Notify>,
    /// The loads that the last round used. Keeping them keeps the lineup as it is.
    loads: Vec<Load>,
    candidate: Option<Arc<Candidate>>,
    probation: Option<(Version, Arc<Probation>)>,
}

struct Load {
    spec: Spec,
    pinned: Option<String>,
    result: Result<Arc<Plugin>, Reason>,
    failures: u32,
    retry_at: Instant,
    is_used: bool,
}

impl Rollout {
    pub fn new(shared: Arc<Rollouts>, target: ObjectRef, changed: Arc<Notify>) -> Self {
        Self { shared, target, changed, loads: Vec::new(), candidate: None, probation: None }
    }

    pub async fn run(mut self, starting: TaskTrackerToken) {
        let mut starting = Some(starting);
        while let Some(object) = self.current() {
            if starting.is_some() && !object.is_terminating() {
                self.seat(&object, Status::of(&object).active.as_ref(), Err("it is loading".into()));
            }
            self.loads.iter_mut().for_each(|load| load.is_used = false);
            let outcome = self.round(&object).await;
            self.loads.retain(|load| load.is_used);
            if let Some(error) = outcome.as_ref().err().filter(|error| error.code != 409) {
                tracing::warn!(plugin = self.target.name, %error, "cannot update the Plugin");
            }
            starting.take();

            let poll = (outcome.is_err() || object.is_terminating()).then(|| Instant::now() + Duration::from_secs(2));
            let retries = self.loads.iter().filter(|load| load.result.is_err()).map(|load| load.retry_at);
            let wake_at = retries.chain(poll).min().unwrap_or_else(|| Instant::now() + Duration::from_secs(3600));
            tokio::time::sleep(PAUSE).await;
            tokio::time::timeout_at(wake_at, self.changed.notified()).await.ok();
        }
    }

    /// None once the Plugin is gone, and this task with it.
    fn current(&self) -> Option<Arc<Object>> {
        loop {
            if let Some(object) = self.shared.watch.store.get(&self.target) {
                return Some(object);
            }
            self.shared.roster.set_resource(&self.target.name, None);
            let mut tasks = self.shared.tasks.lock();
            // A wake-up since the look above may be for a new Plugin of this name.
            if futures::FutureExt::now_or_never(self.changed.notified()).is_none() {
                tasks.remove(&self.target.name);
                return None;
            }
        }
    }

    async fn round(&mut self, object: &Arc<Object>) -> Result<(), ApiError> {
        let (mut stored, spec) = (Status::of(object), Spec::of(object));
        let mut status = Status { observed_generation: object.meta.generation.unwrap_or_default(), ..stored.clone() };
        if status.observed_generation != stored.observed_generation {
            status.hosts.clear();
        }
        let mut report = HostReport::default();
        if object.is_terminating() {
            self.shared.roster.set_resource(&self.target.name, None);
            if let Some(active) = &status.active {
                report.problem = holdings::report(&self.shared.host.cache, &self.target.name, active).await;
            }
            if report.problem.is_none() {
                return self.set_finalizer(object, false).await.map(drop);
            }
            return self.store(object, &stored, status, report, &spec).await;
        }

        // The running version comes first, since a new one may take minutes to fail.
        self.run_pinned(object, &stored, &spec, &mut report).await;
        if !self.shared.host.writer.may_write() {
            return Ok(());
        }
        self.roll_back(&mut status, &spec);
        report.load_problem = self.advance(&mut status, &spec).await.err();
        self.pin_candidate(&mut status, &spec, &mut report).await;
        let is_controller = status.active.as_ref().is_some_and(|active| !active.kinds.controllers.is_empty());
        let mut object = if is_controller { self.set_finalizer(object, true).await? } else { object.clone() };

        let pins = |status: &Status| {
            (status.active.clone(), status.candidate.clone().map(|trial| (trial.source, trial.digest)))
        };
        if pins(&status) != pins(&stored) {
            // Pinned before it runs, and running before it is called Ready.
            (object, stored) = self.pin(&object, &stored, &status, &spec).await?;
            self.run_pinned(&object, &stored, &spec, &mut report).await;
        }
        self.store(&object, &stored, status, report, &spec).await
    }

    /// Puts what the status pins into the lineup.
    async fn run_pinned(&mut self, object: &Object, status: &Status, spec: &Spec, report: &mut HostReport) {
        let Some(active) = &status.active else { return };
        let plugin = self.load(&active.spec, Some(&active.digest)).await;
        self.watch_over(status).await;
        self.try_candidate(status, spec).await;
        report.tally = self.candidate.as_deref().map(Tally::of);
        self.seat(object, Some(active), plugin.clone().map_err(|reason| reason.message));

        let lineup = self.shared.roster.follow().borrow().clone();
        let conflict = lineup.conflicts().into_iter().find(|(name, _)| *name == self.target.name);
        report.problem = plugin.err().or(conflict.map(|(_, message)| Reason::new("Conflict", message)));
    }

    fn seat(&self, object: &Object, active: Option<&Version>, plugin: Result<Arc<Plugin>, String>) {
        let name = &self.target.name;
        let seat = active.map(|Version { spec, kinds, .. }| {
            let is_standard = spec.source.as_ref().and_then(|source| source.bundled.as_ref()) == Some(name);
            // A bundled plugin may claim other kinds after an upgrade of the host.
            let kinds = plugin.as_ref().map_or_else(|_| kinds.clone(), |plugin| kinds_of(plugin));
            Seat {
                name: name.clone(),
                origin: if is_standard { Origin::Configured } else { Origin::Loaded },
                since: object.meta.creation_timestamp.unwrap_or_default(),
                policies: kinds.policies,
                controllers: kinds.controllers,
                scope: Scope::parse(spec.scope.as_ref()).unwrap_or_default(),
                plugin,
                installs_crds: false,
                candidate: self.candidate.clone(),
                probation: self.probation.as_ref().map(|(_, probation)| probation.clone()),
            }
        });
        self.shared.roster.set_resource(name, seat);
    }

    /// Keeps the previous version at hand while the active one is on probation.
    async fn watch_over(&mut self, status: &Status) {
        let earlier = self.probation.take();
        let Some((active, previous)) = status.active.as_ref().zip(status.previous.as_ref()) else { return };
        if Probation::is_running(active.since)
            && let Ok(plugin) = self.load(&previous.spec, Some(&previous.digest)).await
        {
            let new = || (active.clone(), Probation::new(plugin, active.since, self.changed.clone()));
            self.probation = Some(earlier.filter(|(version, _)| version == active).unwrap_or_else(new));
        }
    }

    fn roll_back(&self, status: &mut Status, spec: &Spec) {
        status.rolled_back.take_if(|rejected| rejected.source != spec.source || rejected.config != spec.config);
        let Some((version, probation)) =
            self.probation.as_ref().filter(|(version, _)| status.active.as_ref() == Some(version))
        else {
            return;
        };
        let Some(why) = probation.verdict() else { return };
        let (source, config, digest) =
            (version.spec.source.clone(), version.spec.config.clone(), version.digest.clone());
        let message = format!("{digest} was rolled back: {why}");
        status.rolled_back = Some(RolledBack { source, config, digest, message }).filter(|_| version.is_for(spec));
        status.active = status.previous.take();
    }

    /// Makes the spec's version the active one, if it loads.
    async fn advance(&mut self, status: &mut Status, spec: &Spec) -> Result<(), Reason> {
        if status.runs(spec) || status.rolled_back.is_some() {
            return Ok(());
        }
        let spec = spec.without_candidate();
        // A tag is looked up when the source changes, and not when its config or grants do.
        let same_source =
            status.active.as_ref().filter(|active| active.spec.source == spec.source).map(|active| &active.digest);
        let from_trial = status
            .candidate
            .as_ref()
            .filter(|trial| spec.source.as_ref() == Some(&trial.source))
            .map(|trial| &trial.digest);
        let plugin = self.load(&spec, same_source.or(from_trial).cloned().as_deref()).await.map_err(|reason| {
            let stays = if status.active.is_some() { "; the running version stays" } else { "" };
            Reason::new(&reason.code, format!("{}{stays}", reason.message))
        })?;
        let adjusted = status.active.take_if(|active| active.is_for(&spec));
        let now = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).unwrap_or_default();
        let (digest, version, kinds) = (plugin.digest.clone(), plugin.manifest.version.clone(), kinds_of(&plugin));
        let new = Version { spec, digest, version, kinds, since: adjusted.as_ref().map_or(now, |active| active.since) };
        status.previous = status.active.replace(new).or(status.previous.take());
        Ok(())
    }

    async fn pin_candidate(&mut self, status: &mut Status, spec: &Spec, report: &mut HostReport) {
        let earlier = status.candidate.take();
        let Some(candidate) = &spec.candidate else { return };
        let pinned = earlier.filter(|trial| trial.source == candidate.source).map(|trial| trial.digest);
        let loaded = match canary_scope(candidate) {
            Err(reason) => Err(reason),
            Ok(_) if status.active.is_none() => {
                Err(Reason::new("NoActiveVersion", "a candidate needs a running version beside it"))
            }
            Ok(_) => self.load(&spec.for_candidate(candidate), pinned.as_deref()).await,
        };
        report.candidate_problem = loaded.as_ref().err().cloned();
        let digest = loaded.ok().map(|plugin| plugin.digest.clone()).or(pinned);
        status.candidate = digest.map(|digest| Trial {
            source: candidate.source.clone(),
            digest,
            mode: candidate.mode,
            tally: Tally::default(),
        });
    }

    async fn try_candidate(&mut self, status: &Status, spec: &Spec) {
        let earlier = self.candidate.take();
        let Some(trial) = &status.candidate else { return };
        // A canary that has been promoted goes on acting until it is pinned as the active version.
        if spec.source.as_ref() == Some(&trial.source) && spec.candidate.is_none() {
            self.candidate = earlier;
            return;
        }
        let Some(candidate) = spec.candidate.as_ref().filter(|candidate| candidate.source == trial.source) else {
            return;
        };
        let (Ok(plugin), Ok(canary)) =
            (self.load(&spec.for_candidate(candidate), Some(&trial.digest)).await, canary_scope(candidate))
        else {
            return;
        };
        let kept = earlier.filter(|earlier| Arc::ptr_eq(&earlier.plugin, &plugin) && earlier.canary == canary);
        self.candidate = Some(kept.unwrap_or_else(|| Candidate::new(plugin, canary, self.changed.clone())));
    }

    /// Loads a version, unless it is loaded already or failed a moment ago.
    async fn load(&mut self, spec: &Spec, pinned: Option<&str>) -> Result<Arc<Plugin>, Reason> {
        let is_it = |load: &Load| {
            let has_digest = load.result.as_ref().is_ok_and(|plugin| Some(&*plugin.digest) == pinned);
            load.spec == *spec && (load.pinned.as_deref() == pinned || has_digest)
        };
        let earlier = self.loads.iter().position(is_it).map(|index| self.loads.swap_remove(index));
        let mut load = match earlier {
            Some(load) if load.result.is_ok() || Instant::now() < load.retry_at => load,
            earlier => {
                let (result, failures) =
                    (self.fetch_and_load(spec, pinned).await, earlier.map_or(0, |load| load.failures + 1));
                match &result {
                    Ok(plugin) => info!(plugin = plugin.name, digest = plugin.digest, "plugin loaded"),
                    Err(reason) if failures == 0 => {
                        error!(plugin = self.target.name, error = reason.message, "plugin refused")
                    }
                    Err(_) => {}
                }
                let retry_at = Instant::now() + backoff(failures + 2, LONGEST_RETRY);
                Load { spec: spec.clone(), pinned: pinned.map(String::from), result, failures, retry_at, is_used: true }
            }
        };
        load.is_used = true;
        let result = load.result.clone();
        self.loads.push(load);
        result
    }

    async fn fetch_and_load(&self, spec: &Spec, pinned: Option<&str>) -> Result<Arc<Plugin>, Reason> {
        let failed = |code: &'static str| move |error: anyhow::Error| Reason::new(code, format!("{error:#}"));
        let source = spec.source.clone().unwrap_or_default();
        let wasm = fetch(&self.shared.host.cache.api, &source, pinned).await.map_err(failed("FetchFailed"))?;
        // Only a bundled plugin gets what it asks for without being granted it.
        let grants = spec.grants.clone().or_else(|| source.bundled.is_none().then(Vec::new));
        let plugin =
            Plugin::load(&self.shared.sandbox, &self.target.name, &wasm, &Spec { grants, ..spec.clone() }).await;
        plugin.map(Arc::new).map_err(failed("InvalidPlugin"))
    }

    async fn set_finalizer(&self, object: &Arc<Object>, is_wanted: bool) -> Result<Arc<Object>, ApiError> {
        match record::finalizer_patch(object, &names::finalizer(&self.target.name), is_wanted, false) {
            Some(patch) => self.write(Action::Record, object, patch).await,
            None => Ok(object.clone()),
        }
    }

    /// Stores the versions alone, and returns the Plugin and its status as they then are.
    async fn pin(
        &self,
        object: &Arc<Object>,
        stored: &Status,
        status: &Status,
        spec: &Spec,
    ) -> Result<(Arc<Object>, Status), ApiError> {
        let Status { active, previous, candidate, rolled_back, .. } = status.clone();
        let pinned = Status { active, previous, candidate, rolled_back, ..stored.clone() };
        let object = self.write_status(object, &pinned).await?;
        let digest = |status: &Status| status.active.as_ref().map(|active| (active.digest.clone(), active.since));
        if let Some((digest, _)) =
            digest(&pinned).filter(|new| Some(new) != digest(stored).as_ref() && status.runs(spec))
        {
            self.announce(&object, false, Reason::new("Activated", format!("{digest} is running"))).await;
        }
        Ok((object, pinned))
    }

    async fn store(
        &self,
        object: &Arc<Object>,
        stored: &Status,
        mut status: Status,
        report: HostReport,
        spec: &Spec,
    ) -> Result<(), ApiError> {
        status.hosts.insert(self.shared.identity.clone(), report);
        status.conclude(spec, jiff::Timestamp::now());
        if status == *stored || !self.shared.host.writer.may_write() {
            return Ok(());
        }
        self.write_status(object, &status).await?;
        for kind in ["Ready", "CandidateReady"] {
            if let Some(Err(reason)) =
                status.verdict(kind).filter(|verdict| Some(verdict) != stored.verdict(kind).as_ref())
            {
                self.announce(object, true, reason).await;
            }
        }
        Ok(())
    }

    async fn announce(&self, about: &Object, is_warning: bool, reason: Reason) {
        info!(plugin = self.target.name, reason = reason.code, "{}", reason.message);
        self.shared
            .host
            .writer
            .event(Event { about, is_warning, reason, plugin: &self.target.name, is_once: false })
            .await;
    }

    async fn write_status(&self, object: &Arc<Object>, status: &Status) -> Result<Arc<Object>, ApiError> {
        self.write(Action::Status, object, json!({"status": patch_between(&object.status(), json!(status))})).await
    }

    async fn write(&self, action: Action, object: &Arc<Object>, patch: Value) -> Result<Arc<Object>, ApiError> {
        let after = self
            .shared
            .host
            .writer
            .write(&Write::patch(action, object, patch, "trimtab".into(), &self.target.name))
            .await?;
        Ok(after.inspect(|after| self.shared.host.cache.learn(after)).unwrap_or_else(|| object.clone()))
    }
}

fn canary_scope(candidate: &CandidateSpec) -> Result<Option<Scope>, Reason> {
    let scope = Scope::parse(candidate.scope.as_ref())
        .map_err(|error| Reason::new("InvalidPlugin", format!("candidate.{error:#}")))?;
    Ok((candidate.mode == Mode::Canary).then_some(scope))
}

fn kinds_of(plugin: &Plugin) -> Kinds {
    let (policies, controllers) = (plugin.manifest.policies.clone(), plugin.manifest.controllers.clone());
    let names =
        controllers.iter().map(|controlled| &*controlled.kind.name).chain(policies.iter().map(|served| &*served.kind));
    Kinds { summary: names.collect::<Vec<_>>().join(","), policies, controllers }
}
