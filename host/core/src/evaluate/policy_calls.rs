//! Finds the policy that serves an object, and calls it.

use super::calls::Calls;
use super::context::{Context, Subject};
use super::rules;
use crate::finding::Finding;
use crate::plugins::contract::{Health, Judge, PolicyAnswer};
use crate::plugins::{Plugin, Registration};
use std::sync::Arc;

/// Returns the policy with the strongest claim in scope, among the registrations that count.
pub async fn serving(
    calls: &Calls,
    subject: &Subject,
    desired: Option<&str>,
    counts: fn(&Registration) -> bool,
) -> Result<Arc<Plugin>, Finding> {
    let target = &subject.target;
    for registration in calls.plugins_for(&target.kind).policies(&target.kind) {
        let labels = rules::labels_for(registration, subject, desired);
        if counts(registration) && calls.is_in_scope(&registration.scope, target, &labels).await? {
            return calls.version_for(registration, target, &labels).await;
        }
    }
    Err(Finding::invalid("PluginUnavailable", "no policy serves this kind"))
}

/// Asks a policy about the subject's health.
pub async fn judge(calls: &Arc<Calls>, policy: &Arc<Plugin>, subject: Subject) -> Result<Option<Health>, Finding> {
    Context::new(calls, policy, subject, None).judge(Judge::Policy).await
}

/// Asks a policy what to do, and checks its memo.
pub async fn call_policy(context: &Arc<Context>, desired: Option<&str>) -> Result<PolicyAnswer, Finding> {
    let answer = context.decide(desired).await?;
    context.check_memo(answer.memo.as_deref()).map(|()| answer)
}
