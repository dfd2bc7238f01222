//! The `rule` export.

#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit/0.2.0",
        inline: "package trimtab:sdk; world rule { export trimtab:plugin/rule@0.2.0; }",
        world: "trimtab:sdk/rule",
        with: { "trimtab:plugin/types@0.2.0": crate::glue::wit, "trimtab:plugin/rule@0.2.0": generate },
        pub_export_macro: true,
        export_macro_name: "export_rule",
        default_bindings_module: "::trimtab_sdk::glue::rule::bindings",
    });
}

pub use bindings::export_rule as export;

use super::{enter, into_text, millis};
use crate::{Change, Rule, Ruling, context::parse};
use bindings::exports::trimtab::plugin::rule as wit;

/// Serves the export with a [`Rule`].
pub struct Adapter<R>(R);

impl<R: Rule> wit::Guest for Adapter<R> {
    fn review(desired: Option<String>, live: Option<String>) -> Result<wit::Ruling, wit::Failure> {
        let (cx, live) = (enter(), live.as_deref().map(parse));
        let requester = cx.requester();
        let health = match &live {
            Some(live) if desired.is_some() && requester.is_none() => R::health(live, &cx)?,
            _ => None,
        };
        let verdict = match &desired {
            Some(desired) => R::adjust(Change::new(parse(desired), live), &cx)?,
            None => R::remove(&live.unwrap_or_default(), &cx)?,
        };
        let ruling = match verdict.ruling {
            Ruling::Pass => wit::Verdict::Pass,
            Ruling::Amend(object) if requester.is_some_and(|requester| requester.is_final) => {
                std::mem::forget(object);
                wit::Verdict::Pass
            }
            Ruling::Amend(object) => wit::Verdict::Amend(into_text(object)),
            Ruling::Release => wit::Verdict::Release,
            Ruling::Wait(reason) => wit::Verdict::Wait(reason.into()),
            Ruling::Refuse(reason) => wit::Verdict::Refuse(reason.into()),
        };
        Ok(wit::Ruling {
            verdict: ruling,
            reason: verdict.reason.map(Into::into),
            health: health.map(Into::into),
            recheck_after_ms: verdict.recheck_after.map(millis),
            extra: None,
        })
    }

    fn judge(live: String) -> Result<Option<wit::Health>, wit::Failure> {
        Ok(R::health(&parse(&live), &enter())?.map(Into::into))
    }

    fn decides_removal() -> bool {
        enter().is_overridden(R::remove)
    }
}
