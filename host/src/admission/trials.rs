//! Asks other versions of a rule about a request, once the API server has its answer.

use super::world::Warmth;
use crate::planner::{Admitted, Cause, Finding, Planner, Request};
use crate::plugins::{Candidate, Fallback, Outcome, Plugin, PluginSet, Probation, Registration};
use std::sync::Arc;
use tokio::sync::Semaphore;

/// Past this many at once, a request goes untried.
const UNDER_WAY: usize = 32;

pub struct Trials {
    warmth: Arc<Warmth>,
    slots: Arc<Semaphore>,
}

struct Trial {
    warmth: Arc<Warmth>,
    plugins: Arc<PluginSet>,
    rule: Registration,
    request: Request,
    /// The rule's canary was the version that acted.
    is_canarys: bool,
}

impl Trials {
    pub fn new(warmth: &Arc<Warmth>) -> Self {
        Self { warmth: warmth.clone(), slots: Arc::new(Semaphore::new(UNDER_WAY)) }
    }

    /// `failure` is why the version that acted had no answer.
    pub fn start(
        &self,
        plugins: &Arc<PluginSet>,
        rule: &Registration,
        planner: &Planner,
        request: Request,
        failure: Option<Finding>,
    ) {
        // A write comes twice, and a delete only in the final phase.
        let is_repeat = request.requester.is_final && request.object.is_some();
        if is_repeat || (rule.candidate.is_none() && failure.is_none()) {
            return;
        }
        let Ok(slot) = self.slots.clone().try_acquire_owned() else { return };
        let is_canarys = planner.gave_to_canary(&rule.name, &request.target);
        let trial =
            Trial { warmth: self.warmth.clone(), plugins: plugins.clone(), rule: rule.clone(), request, is_canarys };
        tokio::spawn(async move {
            trial.run(failure).await;
            drop(slot);
        });
    }
}

impl Trial {
    async fn run(&self, failure: Option<Finding>) {
        let broke = |version: &Arc<Plugin>| {
            let is_its = |it: &&Finding| matches!(&it.cause, Cause::Broken(by) if by.as_ptr() == Arc::as_ptr(version));
            failure.as_ref().filter(is_its).map(ToString::to_string)
        };
        let target = &self.request.target;
        match (&self.rule.candidate, self.rule.plugin.as_ref()) {
            (Some(candidate), Ok(active)) if candidate.canary.is_none() => self.shadow(active, candidate).await,
            (Some(canary), _) if self.is_canarys => {
                canary.record_request(target, broke(&canary.plugin).map_or(Outcome::Acted, Outcome::Failed))
            }
            _ => {}
        }
        let probation = self.rule.probation.as_ref().filter(|probation| Probation::is_running(probation.since));
        let Some((probation, why)) = probation.zip(self.rule.plugin.as_ref().ok().and_then(broke)) else { return };
        probation.note_breakage();
        // As with parents, a newer object may be an odd one that someone has made to force a rollback.
        if self.request.old.as_ref().is_none_or(|old| old.meta.creation_timestamp > Some(probation.since)) {
            return;
        }
        for (place, fallback) in probation.fallbacks.iter().enumerate() {
            if let Fallback::Version(version) = fallback
                && self.rehearse(version).await.is_ok()
            {
                return probation.fail(target, &why, place);
            }
        }
    }

    async fn shadow(&self, active: &Arc<Plugin>, candidate: &Candidate) {
        let (outcome, result) = match (self.rehearse(active).await, self.rehearse(&candidate.plugin).await) {
            (_, Err(finding)) => (Outcome::Failed(finding.to_string()), "shadow-failed"),
            (Ok((Admitted::Denied(_), _)), Ok((Admitted::Denied(_), _))) => (Outcome::Agreed, "shadow-agreed"),
            (Ok((one, _)), Ok((other, _))) if one == other => (Outcome::Agreed, "shadow-agreed"),
            (_, Ok((_, what))) => (Outcome::Differed(what), "shadow-differed"),
        };
        self.warmth.host.metrics.admitted(&self.rule.name, result);
        candidate.record_request(&self.request.target, outcome);
    }

    /// With what it would do, in words.
    async fn rehearse(&self, version: &Arc<Plugin>) -> Result<(Admitted, String), Finding> {
        let planner = Planner::new(self.warmth.world(true), self.plugins.clone());
        let is_its = version.rule.covers(&self.request.target.kind);
        let (admitted, note) =
            if is_its { planner.admit(version, &self.request).await? } else { (Admitted::AsItIs, None) };
        let what = match (&admitted, note.and_then(|note| note.diff(planner.redactor()))) {
            (Admitted::Denied(reason), _) => format!("deny: {}", reason.message),
            (_, Some(diff)) => format!("amend: {}", diff.to_line()),
            (_, None) => "pass".into(),
        };
        Ok((admitted, what))
    }
}
