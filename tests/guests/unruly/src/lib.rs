//! A test guest that misbehaves on request: as the controller of Stunts, the policy for ServiceAccounts, and a rule.

use std::hint::black_box;
use trimtab_sdk::*;

struct Unruly;

/// A Stunt's spec has an `act`, its `amount`, and the `children` to return afterwards.
impl Controller for Unruly {
    fn describe(manifest: Manifest) -> Manifest {
        manifest.controls("test.trimtab.dev/v1", "Stunt").manages("", "ConfigMap")
    }

    fn reconcile(stunt: &Value, cx: &Context) -> Result<Plan> {
        let (act, amount) = (stunt.text("/spec/act"), stunt.int("/spec/amount").unwrap_or(0) as usize);
        perform(act, amount, cx)?;
        let plan = Plan::new().children(stunt.items("/spec/children"));
        Ok(if act == "output" { plan.children((0..amount).map(ballast)) } else { plan })
    }
}

/// A child's annotation `act` says what to do.
impl Policy for Unruly {
    fn describe(manifest: Manifest) -> Manifest {
        manifest.policy_for("", "ServiceAccount")
    }

    fn decide(change: Change, cx: &Context) -> Result<Decision> {
        match change.desired.annotation("act").unwrap_or_default() {
            "rename" => change.setting("/metadata/name", "renamed").apply(),
            act => perform(act, 0, cx).and_then(|()| change.apply()),
        }
    }

    fn health(live: &Value, _: &Context) -> Result<Health> {
        Ok(live.annotation("sulks").map_or(Health::Ready, |why| Health::progressing("Sulking", why)))
    }
}

/// A Service's annotation `act` says what to do, and so does the config for every Service.
impl Rule for Unruly {
    fn describe(manifest: Manifest) -> Manifest {
        let manifest = manifest.config_schema(json!({"type": "object"}));
        if manifest.config().flag("/rule") { manifest.rule_for("", "Service") } else { manifest }
    }

    fn adjust(change: Change, cx: &Context) -> Result<Verdict> {
        match change.desired.annotation("act").unwrap_or(cx.config().text("/act")) {
            "rename" => change.setting("/metadata/name", "renamed").pass(),
            act => perform(act, 0, cx).and_then(|()| change.setting("/metadata/labels/seen", "true").pass()),
        }
    }
}

fn perform(act: &str, amount: usize, cx: &Context) -> Result<()> {
    match act {
        "count" => (0..amount).for_each(|step| _ = black_box(step)),
        "loop" => loop {
            black_box(());
        },
        "allocate" => drop(black_box(vec![1_u8; amount << 20])),
        "recurse" => _ = recurse(u64::MAX),
        "log" => (0..amount).for_each(|line| cx.log(Level::Info, &format!("chatter {line}"), json!({}))),
        "shout" => cx.log(Level::Info, &"A".repeat(amount), json!({})),
        "panic" => panic!("the stunt went wrong"),
        "fail" => return Err(Error::permanent("StageFright", "not today")),
        "snoop" => drop(cx.get(&ObjectRef::new("v1", "Secret", "private"))?),
        _ => {}
    }
    Ok(())
}

fn recurse(depth: u64) -> u64 {
    if depth == 0 { 0 } else { black_box(recurse(black_box(depth - 1))) + 1 }
}

/// A ConfigMap of half a mebibyte.
fn ballast(index: usize) -> Value {
    let metadata = json!({"name": format!("ballast-{index}")});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": "x".repeat(512 << 10)}})
}

plugin!(rule: Unruly, policy: Unruly, controller: Unruly);
