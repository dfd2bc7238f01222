//! Plans each parent after each change of a run, with remembered calls and without, and compares the two plans.

use crate::plugins::{parse, standard_as};
use crate::run::Run;
use crate::world::World;
use crate::{on_paused_clock, parent};
use async_trait::async_trait;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use trimtab_core::memory::Overlay;
use trimtab_core::model::{Remembered, Retention};
use trimtab_core::plan::Planner;
use trimtab_core::plan::report::Report;
use trimtab_core::plugins::contract::{ControllerAnswer, Decision, ListRequest, PolicyAnswer, Teardown};
use trimtab_core::plugins::{Answer, Call, Guest, PluginSet};
use trimtab_core::ports::{Mode, Ports};

/// A plugin that puts what it reads into its answers, so that an outdated one shows in the plan. It counts its calls.
struct Reader(Arc<AtomicUsize>);

#[async_trait]
impl Guest for Reader {
    async fn reconcile(&self, Call { imports, .. }: Call, parent: &str) -> Answer<ControllerAnswer> {
        self.0.fetch_add(1, Relaxed);
        let children = parse(parent)["spec"]["children"].as_array().unwrap().iter().map(Value::to_string).collect();
        let live = Value::from_iter(imports.children().await.unwrap().into_iter().map(|child| child.live));
        Ok(Ok(ControllerAnswer { children, status: Some(json!({"live": live}).to_string()), ..Default::default() }))
    }

    async fn finalize(&self, _: Call, _: &str) -> Answer<Teardown> {
        Ok(Ok(Teardown::Done))
    }

    async fn decide(
        &self,
        Call { imports, .. }: Call,
        desired: Option<&str>,
        live: Option<&str>,
    ) -> Answer<PolicyAnswer> {
        self.0.fetch_add(1, Relaxed);
        let Some(mut object) = desired.map(parse) else { return Ok(Ok(PolicyAnswer::default())) };
        let parents = ListRequest { kind: parent::kind(), namespace: None, label_selector: None, field: None };
        let read = match object["metadata"]["name"].as_str().unwrap().bytes().last().unwrap() % 4 {
            0 => json!(imports.get(parent::child("a-1")).await.unwrap()),
            1 => json!(imports.list(parents).await.unwrap()),
            2 => json!(imports.parent()),
            _ => json!(imports.now()),
        };
        object["data"]["read"] = json!([read, live]).to_string().into();
        Ok(Ok(PolicyAnswer { decision: Decision::Apply(object.to_string()), ..Default::default() }))
    }
}

/// Compares plans for as long as a run lasts. `calls` counts those without remembering, and those with.
async fn compare_plans(world: &World, calls: &[Arc<AtomicUsize>; 2]) {
    let [forgetful, remembering] =
        calls.each_ref().map(|calls| Arc::new(PluginSet::new([standard_as(Reader(calls.clone()))])));
    let (retention, mut by_parent) = (Retention::new(1 << 20, 0), BTreeMap::<_, Arc<Remembered>>::new());
    let mut changes = world.changes.subscribe();
    while changes.changed().await.is_ok() {
        let snapshot = Overlay::new(world.state.lock().cluster.clone(), None);
        let ports = Ports::uncached(Mode::Trial, Arc::new(snapshot), Arc::new(world.now()));
        for parent in world.all(&parent::kind()) {
            let remembered = by_parent.entry(parent.reference.clone()).or_insert(Remembered::new(&retention).into());
            let plan_by = async |planner: Planner| {
                let plan = planner.plan("standard", &parent, None).await;
                let report = Report::new("standard", &parent, &plan, planner.redactor());
                (json!(report), plan.status.clone(), format!("{:?}", Vec::from_iter(plan.writes().map(|it| &it.op))))
            };
            let afresh = plan_by(Planner::new(ports.clone(), forgetful.clone())).await;
            assert_eq!(
                plan_by(Planner::remembering(ports.clone(), remembering.clone(), remembered.clone())).await,
                afresh
            );
        }
    }
}

#[test]
fn plans_are_the_same_with_and_without_remembered_calls() {
    let calls = Default::default();
    for seed in trimtab_oracle::seeds(0..20) {
        eprintln!("seed {seed}");
        on_paused_clock(async {
            let mut run = Run::new(seed);
            let world = run.world.clone();
            tokio::select! {
                biased;
                result = run.take_steps() => result.unwrap(),
                () = compare_plans(&world, &calls) => unreachable!("the world outlives its run"),
            }
        });
    }
    let [without, with] = calls.map(|calls| calls.load(Relaxed));
    assert!(with < without / 2, "{with} calls of {without}");
}
