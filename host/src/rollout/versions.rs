//! Which versions a Plugin's status pins next, given its spec.

use super::loads::Loads;
use super::status::{Kinds, RolledBack, Status, Tally, Trial, Version};
use crate::model::Reason;
use crate::plugins::{CandidateSpec, Mode, Scope, Source, Spec};

/// Brings the previous version back, if there is a verdict against the active one.
pub fn roll_back(status: &mut Status, spec: &Spec, verdict: Option<String>) {
    let spec = spec.without_candidate();
    // Other limits or grants may be the cure, so any change earns another try.
    status.rolled_back.take_if(|rejected| rejected.spec != spec);
    let Some((why, version)) = verdict.zip(status.active.clone()) else { return };
    let message = format!("{} was rolled back: {why}", version.digest);
    status.rolled_back = (version.spec == spec).then_some(RolledBack { spec, digest: version.digest, message });
    status.active = status.previous.take();
}

/// Makes the spec's version the active one, if it loads.
pub async fn advance(status: &mut Status, spec: &Spec, loads: &mut Loads) -> Result<(), Reason> {
    if status.runs(spec) || status.rolled_back.is_some() {
        return Ok(());
    }
    let spec = spec.without_candidate();
    let pinned = spec.source.as_ref().and_then(|source| pinned_digest(status, source));
    let plugin = loads.load(&spec, pinned.as_deref()).await.map_err(|reason| {
        let stays = if status.active.is_some() { "; the running version stays" } else { "" };
        Reason::new(&reason.code, format!("{}{stays}", reason.message))
    })?;
    let adjusted = status.active.take_if(|active| active.is_for(&spec));
    let now = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).unwrap_or_default();
    let (digest, version, kinds) = (plugin.digest.clone(), plugin.manifest.version.clone(), Kinds::of(&plugin));
    let new = Version { spec, digest, version, kinds, since: adjusted.as_ref().map_or(now, |active| active.since) };
    status.previous = status.active.replace(new).or(status.previous.take());
    Ok(())
}

pub async fn pin_candidate(status: &mut Status, spec: &Spec, loads: &mut Loads) -> Result<(), Reason> {
    let pinned = spec.candidate.as_ref().and_then(|candidate| pinned_digest(status, &candidate.source));
    status.candidate = None;
    let Some(candidate) = &spec.candidate else { return Ok(()) };
    let loaded = match canary_scope(candidate) {
        Err(reason) => Err(reason),
        Ok(_) if status.active.is_none() => {
            Err(Reason::new("NoActiveVersion", "a candidate needs a running version beside it"))
        }
        Ok(_) => loads.load(&spec.for_candidate(candidate), pinned.as_deref()).await,
    };
    // The pin goes first: hosts of two releases have other bytes for one bundled plugin, and would fight.
    let digest = pinned.or_else(|| loaded.as_ref().ok().map(|plugin| plugin.digest.clone()));
    status.candidate = digest.map(|digest| Trial {
        source: candidate.source.clone(),
        digest,
        mode: candidate.mode,
        tally: Tally::default(),
    });
    loaded.map(drop)
}

/// A tag is looked up once for a source, so the bytes that were tried are the ones that get promoted.
fn pinned_digest(status: &Status, source: &Source) -> Option<String> {
    let active = status.active.as_ref().filter(|active| active.spec.source.as_ref() == Some(source));
    let trial = status.candidate.as_ref().filter(|trial| trial.source == *source);
    active.map(|active| &active.digest).or(trial.map(|trial| &trial.digest)).cloned()
}

pub fn canary_scope(candidate: &CandidateSpec) -> Result<Option<Scope>, Reason> {
    let scope = Scope::parse(candidate.scope.as_ref())
        .map_err(|error| Reason::new("InvalidPlugin", format!("candidate.{error:#}")))?;
    Ok((candidate.mode == Mode::Canary).then_some(scope))
}
