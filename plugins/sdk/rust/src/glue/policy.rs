//! The `policy` export.

#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit/0.2.0",
        inline: "package trimtab:sdk; world policy { export trimtab:plugin/policy@0.2.0; }",
        world: "trimtab:sdk/policy",
        with: { "trimtab:plugin/types@0.2.0": crate::glue::wit, "trimtab:plugin/policy@0.2.0": generate },
        pub_export_macro: true,
        export_macro_name: "export_policy",
        default_bindings_module: "::trimtab_sdk::glue::policy::bindings",
    });
}

pub use bindings::export_policy as export;

use super::into_text;
use crate::{Action, Policy, Propagation, Value, context::parse};
use bindings::exports::trimtab::plugin::policy as wit;

/// Serves the export with a [`Policy`].
pub struct Adapter<P>(P);

impl<P: Policy> wit::Guest for Adapter<P> {
    fn decide(desired: Option<String>, live: Option<String>) -> Result<wit::Outcome, wit::Failure> {
        let cx = super::enter();
        let (decision, health) =
            crate::policy::run::<P>(desired.as_deref().map(parse), live.as_deref().map(parse), &cx)?;
        Ok(wit::Outcome {
            decision: decision.action.into(),
            reason: decision.reason.map(Into::into),
            health: health.map(Into::into),
            memo: decision.memo,
            recheck_after_ms: decision.recheck_after.map(super::millis),
            extra: None,
        })
    }

    fn judge(live: String) -> Result<Option<wit::Health>, wit::Failure> {
        let health = match (parse(&live), super::enter()) {
            (Value::Null, cx) => P::health_of_absent(&cx),
            (live, cx) => cx.unless_default(|cx| P::health(&live, cx))?,
        };
        Ok(health.map(Into::into))
    }

    fn decides_removal() -> bool {
        super::enter().is_overridden(P::remove)
    }
}

impl From<Action> for wit::Decision {
    fn from(action: Action) -> Self {
        match action {
            Action::Keep => Self::Keep,
            Action::Apply(object) => Self::Apply(into_text(object)),
            Action::Prepare(steps) => Self::Prepare(steps.into_iter().map(Into::into).collect()),
            Action::Recreate(object, propagation) => {
                Self::Recreate(wit::Replacement { object: into_text(object), propagation: propagation.into() })
            }
            Action::Delete(propagation) => Self::Delete(propagation.into()),
            Action::Release => Self::Release,
            Action::Wait(reason) => Self::Wait(reason.into()),
            Action::Refuse(reason) => Self::Refuse(reason.into()),
        }
    }
}

impl From<Propagation> for wit::Propagation {
    fn from(propagation: Propagation) -> Self {
        match propagation {
            Propagation::Background => Self::Background,
            Propagation::Foreground => Self::Foreground,
            Propagation::Orphan => Self::Orphan,
        }
    }
}
