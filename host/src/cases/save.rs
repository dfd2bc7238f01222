//! Turns what plugins saw in a plan into cases, with Secret values masked.

use super::{Case, VERSION};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use std::sync::Arc;
use trimtab_core::apply::intent::fold_string_data;
use trimtab_core::evaluate::Seen;
use trimtab_core::model::secrets::{Masks, Redactor};
use trimtab_core::model::{Manager, Object, ObjectRef};
use trimtab_core::plan::Plan;

/// A case without its expectation, the plugin that it is for, and the object that it is about.
pub struct Captured {
    pub plugin: String,
    pub subject: ObjectRef,
    pub case: Case,
    /// The plan has a write or a problem for it.
    pub is_eventful: bool,
}

/// Makes one case for the controller, and one for each call to a policy or a rule.
pub fn capture(plan: &Plan, parent: &Object, redactor: &Redactor) -> Vec<Captured> {
    let mut captured = Vec::new();
    let mut add = |seen: &Seen, subject: &ObjectRef, case: Case, is_eventful: bool| {
        let config = Some(serde_json::from_str(&seen.plugin.config).unwrap_or_default())
            .filter(|config| *config != serde_json::json!({}));
        let description = Some(format!("{subject}, as plugin {} saw it", seen.plugin.name));
        let objects = [case.objects, seen.reads.iter().map(whole).collect()].concat();
        let case = masked(
            Case { version: Some(VERSION), description, config, now: Some(seen.now), objects, ..case },
            redactor,
        );
        captured.push(Captured { plugin: seen.plugin.name.clone(), subject: subject.clone(), case, is_eventful });
    };
    let seen_by_policies = || plan.children().filter_map(|child| Some((child, child.policy.as_ref()?.seen.as_ref()?)));
    if let Some(seen) = &plan.seen {
        let objects = seen_by_policies().flat_map(|(_, seen)| seen.live.iter().chain(&seen.reads)).map(whole).collect();
        let case = Case { parent: Some(parent.value()), objects, ..Case::default() };
        add(seen, &parent.reference, case, !plan.findings().is_empty());
    }
    let seen_by_rules =
        plan.children().flat_map(|child| child.rules().iter().flat_map(move |rule| Some((child, rule.seen.as_ref()?))));
    for (child, seen) in seen_by_policies().chain(seen_by_rules) {
        let case = Case {
            parent: serde_json::from_str(&parent.head()).ok(),
            desired: seen.desired.as_deref().and_then(|desired| serde_json::from_str(desired).ok()),
            live: seen.live.as_ref().map(whole),
            memo: seen.memo.clone(),
            ..Case::default()
        };
        add(seen, &child.target, case, child.finding().is_some());
    }
    captured
}

/// Returns an object with its managedFields, which the drift check needs.
fn whole(object: &Arc<Object>) -> Value {
    let mut value = object.value();
    value["metadata"]["managedFields"] = object.managers().iter().map(Manager::to_value).collect();
    value
}

/// Masks a case's Secret values. Masks are valid base64, and equal where the values were, so that a plugin decides as
/// it did.
fn masked(mut case: Case, redactor: &Redactor) -> Case {
    let mut masks = Masks::default();
    case.objects.sort_by_key(|object| ObjectRef::of(object).ok());
    case.objects.dedup_by_key(|object| ObjectRef::of(object).ok());
    for object in [&mut case.parent, &mut case.desired, &mut case.live].into_iter().flatten().chain(&mut case.objects) {
        if object["kind"] == "Secret" {
            fold_string_data(object).ok();
        }
        masks.apply_as(object, |number| BASE64_STANDARD.encode(format!("masked-{number}")));
        redactor.scrub_object(object);
    }
    case.config.iter_mut().for_each(|config| redactor.scrub_value(config));
    case
}
