//! A test guest that does what its objects spell out: as the controller of Puppets, and as the policy for Chores.

use trimtab_sdk::*;

struct Puppet;

/// A Puppet's spec has a part for each controller, named by that one's config: `children`, `ownFields` and `status`.
/// With `reportsChildren`, the status says how its children are.
impl Controller for Puppet {
    fn describe(manifest: Manifest) -> Manifest {
        let prune = if manifest.config()["prune"] == "at-once" { Prune::AtOnce } else { Prune::WhenApplied };
        manifest
            .prune(prune)
            .controls("test.trimtab.dev/v1", "Puppet")
            .config_schema(json!({"type": "object", "properties": {"part": {"type": "string"}}}))
            .manages("", "ConfigMap")
            .manages("batch", "Job")
            .access(Access::to("test.trimtab.dev", "Puppet", &[Verb::Patch]))
    }

    fn reconcile(puppet: &Value, cx: &Context) -> Result<Plan> {
        let part = &puppet["spec"][cx.config().text("/part")];
        let mut plan = Plan::new().children(part.items("/children"));
        plan.own_fields = part.get("ownFields").cloned();
        plan.status = part.get("status").cloned();
        if part.flag("/reportsChildren") {
            plan.status = Some(json!({"children": Value::from_iter(cx.children()?.iter().map(state))}));
        }
        Ok(plan)
    }
}

fn state(child: &Child) -> String {
    let health = match child.health {
        Health::Ready => "ready",
        Health::Progressing(_) => "progressing",
        Health::Failed(_) => "failed",
    };
    format!("{} and {health}", if child.live.is_some() { "there" } else { "gone" })
}

/// A Chore is applied once its `steps` are done. Each has a `verb`, a `kind` and a `name`, and may have a `namespace`.
/// A patch is done when its target has the label `done`. A `blind` step skips reading its target.
/// Before any step, it waits until the ConfigMap that `waitsFor` names exists.
impl Policy for Puppet {
    fn describe(manifest: Manifest) -> Manifest {
        manifest
            .policy_for("test.trimtab.dev", "Chore")
            .access(Access::to("", "ConfigMap", &[Verb::Read, Verb::Patch, Verb::Delete]))
            .access(Access::to("", "Pod", &[Verb::Read, Verb::Evict]))
    }

    fn decide(change: Change, cx: &Context) -> Result<Decision> {
        if let Some(signal) = change.desired["spec"]["waitsFor"].as_str()
            && cx.get(&ObjectRef::new("v1", "ConfigMap", signal))?.is_none()
        {
            return Ok(Decision::wait("NoSignal", format!("the ConfigMap {signal} does not exist")));
        }
        let mut steps = Vec::new();
        for step in change.desired.items("/spec/steps") {
            let mut target = ObjectRef::new("v1", step.kind(), step.text("/name"));
            target.namespace = step["namespace"].as_str().map(String::from);
            if step.flag("/blind") || cx.get(&target)?.is_some_and(|live| live.label("done").is_none()) {
                steps.push(match step.text("/verb") {
                    "patch" => Step::Patch(target, step["patch"].clone()),
                    "evict" => Step::Evict(target),
                    _ => Step::Delete(target),
                });
            }
        }
        if steps.is_empty() { change.apply() } else { Ok(Decision::prepare(steps)) }
    }
}

plugin!(policy: Puppet, controller: Puppet);
