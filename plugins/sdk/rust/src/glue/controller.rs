//! The `controller` export.

#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit/0.2.0",
        inline: "package trimtab:sdk; world controller { export trimtab:plugin/controller@0.2.0; }",
        world: "trimtab:sdk/controller",
        with: { "trimtab:plugin/types@0.2.0": crate::glue::wit, "trimtab:plugin/controller@0.2.0": generate },
        pub_export_macro: true,
        export_macro_name: "export_controller",
        default_bindings_module: "::trimtab_sdk::glue::controller::bindings",
    });
}

pub use bindings::export_controller as export;

use super::{enter, into_text, millis};
use crate::{Controller, Event, Gauge, Teardown, context::parse};
use bindings::exports::trimtab::plugin::controller as wit;
use std::mem::ManuallyDrop;

/// Serves the export with a [`Controller`].
pub struct Adapter<C>(C);

impl<C: Controller> wit::Guest for Adapter<C> {
    fn reconcile(object: String) -> Result<wit::Plan, wit::Failure> {
        let cx = enter();
        let plan = C::reconcile(&ManuallyDrop::new(parse(&object)), &cx)?;
        Ok(wit::Plan {
            children: plan.children,
            keep: all(plan.kept),
            steps: all(plan.steps),
            events: all(plan.events),
            gauges: all(plan.gauges),
            own_fields: plan.own_fields.map(into_text),
            status: plan.status.map(into_text),
            holds: all(plan.holds),
            needs_finalizer: plan.needs_finalizer,
            deletion_deadline_ms: plan.deletion_deadline.map(millis),
            waiting: plan.waiting.map(Into::into),
            memo: plan.memo,
            recheck_after_ms: plan.recheck_after.map(millis),
            extra: None,
        })
    }

    fn finalize(object: String) -> Result<wit::Teardown, wit::Failure> {
        let cx = enter();
        Ok(match C::finalize(&parse(&object), &cx)? {
            Teardown::Done => wit::Teardown::Done,
            Teardown::Blocked(blocked) => wit::Teardown::Blocked(wit::Blocked {
                reason: blocked.reason.into(),
                remaining: blocked.remaining,
                breakdown: blocked.breakdown,
                children: blocked.children,
                steps: all(blocked.steps),
                events: all(blocked.events),
                status: blocked.status.map(into_text),
                recheck_after_ms: blocked.recheck_after.map(millis),
                extra: None,
            }),
        })
    }
}

fn all<T: Into<U>, U>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(Into::into).collect()
}

impl From<Event> for wit::Event {
    fn from(Event { reason, is_warning }: Event) -> Self {
        Self { reason: reason.into(), is_warning }
    }
}

impl From<Gauge> for wit::Gauge {
    fn from(Gauge { name, labels, value }: Gauge) -> Self {
        Self { name, labels, value }
    }
}
