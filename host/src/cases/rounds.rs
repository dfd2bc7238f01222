//! A case of several rounds. Each starts from what the one before has written.
//!
//! No other controller runs: a Job gets its status, and a StatefulSet its Pods, only from a round's `objects`.

use super::scene::{CaseWorld, Scene};
use super::{Reply, outcome};
use crate::model::{Object, ObjectRef, Op, Write, patch_between};
use crate::planner::{Channel, Plan, predicted, status};
use crate::plugins::PluginSet;
use crate::preview::FileWorld;
use anyhow::{Context, Result, bail, ensure};
use jiff::{SpanRelativeTo, Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{collections::BTreeMap, sync::Arc};

const MOST_TO_SETTLE: usize = 50;
/// Lists that add up over the plans of a round that settles.
const DEEDS: [&str; 3] = ["writes", "requests", "events"];

/// What happens before a plan is made.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Round {
    description: Option<String>,
    after: Option<jiff::Span>,
    /// Each is created, or merged into the one of its name.
    objects: Vec<Value>,
    delete: Vec<ObjectRef>,
    /// They take the place of earlier replies to the same request.
    http: Vec<Reply>,
    /// Plans again until nothing is left to write.
    settle: bool,
}

/// What stands in for the API server.
struct Cluster {
    files: FileWorld,
    now: Timestamp,
    replies: Vec<Reply>,
    /// What was last applied to each object, so that a field which is dropped goes.
    applied: BTreeMap<ObjectRef, Value>,
    created: usize,
}

pub async fn run(mut scene: Scene, plugins: &Arc<PluginSet>, rounds: &[Round]) -> Result<Value> {
    let CaseWorld { files, now, replies, .. } = &*scene.world;
    let replies = replies.lock().clone();
    let mut cluster = Cluster { files: files.clone(), now: *now, replies, applied: BTreeMap::new(), created: 0 };
    let mut outcomes = Vec::new();
    for (index, round) in rounds.iter().enumerate() {
        let played = async {
            cluster.begin(round)?;
            play(&mut scene, &mut cluster, plugins, round.settle).await
        };
        let mut outcome = played.await.with_context(|| format!("rounds[{index}]"))?;
        outcome["at"] = round.description.clone().unwrap_or_else(|| format!("round {}", index + 1)).into();
        outcomes.push(outcome);
    }
    Ok(outcomes.into())
}

async fn play(scene: &mut Scene, cluster: &mut Cluster, plugins: &Arc<PluginSet>, settles: bool) -> Result<Value> {
    let mut deeds = BTreeMap::<&str, Vec<Value>>::new();
    for _ in 0..MOST_TO_SETTLE {
        let (mut outcome, mut is_done) = (json!({"gone": true}), true);
        if let Some(parent) = cluster.files.find(&scene.parent.reference) {
            let (files, replies) = (cluster.files.clone(), Mutex::new(cluster.replies.clone()));
            scene.world = Arc::new(CaseWorld { files, now: cluster.now, replies, sent: Mutex::default() });
            scene.parent = parent;
            let plan;
            (plan, outcome) = outcome::of(scene, plugins).await?;
            cluster.replies = scene.world.replies.lock().clone();
            cluster.carry_out(&plan, scene)?;
            is_done = !settles || plan.writes().next().is_none();
        }
        for list in DEEDS {
            let earlier = deeds.entry(list).or_default();
            // The host records an Event once, and a request that each plan repeats is told once.
            let is_news = |it: &&Value| list == "writes" || !earlier.contains(it);
            let news = Vec::from_iter(outcome[list].as_array().into_iter().flatten().filter(is_news).cloned());
            earlier.extend(news);
        }
        if is_done {
            deeds.into_iter().filter(|(_, done)| !done.is_empty()).for_each(|(list, done)| outcome[list] = done.into());
            return Ok(outcome);
        }
    }
    bail!("it still writes after {MOST_TO_SETTLE} plans")
}

impl Cluster {
    fn begin(&mut self, round: &Round) -> Result<()> {
        let after = round.after.unwrap_or_default().to_duration(SpanRelativeTo::days_are_24_hours());
        let after = after.ok().context("after: the largest unit is a week")?;
        ensure!(!after.is_negative(), "after: the clock does not go back");
        self.now = self.now.checked_add(after).context("after")?;
        for (index, patch) in round.objects.iter().enumerate() {
            let target = ObjectRef::of(patch).map_err(|error| anyhow::anyhow!("objects[{index}]: {error}"))?;
            let mut object = self.files.find(&self.files.located(target)).map_or(Value::Null, |live| live.value());
            json_patch::merge(&mut object, patch);
            self.store(object).with_context(|| format!("objects[{index}]"))?;
        }
        for target in round.delete.iter().map(|named| self.files.located(named.clone())).collect::<Vec<_>>() {
            ensure!(self.files.find(&target).is_some(), "delete: there is no {target}");
            self.delete(&target)?;
        }
        let is_replaced = |old: &Reply| {
            let has_same_peer = |new: &Reply| new.peer.is_none() || new.peer == old.peer;
            round.http.iter().any(|new| (&new.method, &new.url) == (&old.method, &old.url) && has_same_peer(new))
        };
        self.replies.retain(|old| !is_replaced(old));
        self.replies.splice(0..0, round.http.iter().cloned());
        Ok(())
    }

    /// As the host does, it writes the status only once nothing else is left to write.
    fn carry_out(&mut self, plan: &Plan, scene: &Scene) -> Result<()> {
        let is_at_rest = plan.channel == Channel::Status && plan.writes().next().is_none();
        let status = is_at_rest.then(|| status::write(plan, &scene.controller, &scene.parent, self.now)).flatten();
        plan.writes().chain(&status).try_for_each(|write| self.write(write))
    }

    fn write(&mut self, write: &Write) -> Result<()> {
        match &write.op {
            Op::Delete(_) | Op::Evict | Op::Recreate { .. } => self.delete(&write.target),
            Op::Patch(patch) => {
                let Some(mut object) = self.files.find(&write.target).map(|live| live.value()) else { return Ok(()) };
                json_patch::merge(&mut object, patch);
                self.store(object)
            }
            Op::Apply { object: intent, .. } => {
                let mut object = predicted(write);
                if let Some(earlier) = self.applied.insert(write.target.clone(), intent.clone()) {
                    json_patch::merge(&mut object, &patch_between(&earlier, intent.clone()));
                }
                self.store(object)
            }
        }
    }

    fn store(&mut self, mut object: Value) -> Result<()> {
        let stored = self.files.stored(object.clone())?;
        match self.files.find(&stored.reference) {
            _ if stored.is_terminating() && stored.meta.finalizers.is_empty() => {
                self.files.remove(&stored.reference);
                // As the garbage collector would.
                let owned = |it: Arc<Object>| it.meta.owner_references.iter().any(|owner| owner.uid == stored.meta.uid);
                let dependents = self.applied.keys().filter(|it| self.files.find(it).is_some_and(owned));
                return Vec::from_iter(dependents.cloned()).iter().try_for_each(|dependent| self.delete(dependent));
            }
            None => {
                self.created += 1;
                let created = format!("{:.0}", self.now);
                let mut whole =
                    json!({"metadata": {"uid": format!("uid-{}", self.created), "creationTimestamp": created}});
                whole["metadata"]["generation"] = object.get("spec").map(|_| 1).into();
                json_patch::merge(&mut whole, &object);
                object = whole;
            }
            Some(live) if live.at("/spec") != object["spec"] => {
                object["metadata"]["generation"] = (live.meta.generation.unwrap_or(1) + 1).into();
            }
            Some(_) => {}
        }
        self.files.add(object).map(drop)
    }

    fn delete(&mut self, target: &ObjectRef) -> Result<()> {
        self.applied.remove(target);
        let Some(live) = self.files.find(target).filter(|live| !live.is_terminating()) else { return Ok(()) };
        let mut object = live.value();
        object["metadata"]["deletionTimestamp"] = format!("{:.0}", self.now).into();
        self.store(object)
    }
}
