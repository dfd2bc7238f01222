//! Write Trimtab plugins in Rust.
//!
//! A [`Policy`] says how one child gets from its live state to its desired one. A [`Controller`] says what an
//! object should have, and when it may go. Implement either and name it in [`plugin!`]:
//!
//! ```
//! use trimtab_sdk::*;
//!
//! struct KeepScaledReplicas;
//!
//! impl Policy for KeepScaledReplicas {
//!     fn describe(manifest: Manifest) -> Manifest {
//!         manifest.policy_for("apps", "Deployment").reads("autoscaling", "HorizontalPodAutoscaler")
//!     }
//!
//!     fn decide(change: Change, cx: &Context) -> Result<Decision> {
//!         if change.is_autoscaled(cx)? {
//!             return change.keeping("/spec/replicas").apply();
//!         }
//!         change.apply()
//!     }
//! }
//!
//! plugin!(policy: KeepScaledReplicas);
//! ```
//!
//! Objects are [`Value`]s, with the helpers of [`Json`]. The [`testing`] module runs a plugin natively.

mod change;
mod context;
mod controller;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod glue;
mod health;
pub mod http;
mod json;
mod manifest;
mod policy;
pub mod rules;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod types;

pub use change::Change;
pub use context::{Child, Context, Level, Query};
pub use controller::{Blocked, Controller, Plan, Teardown};
pub use health::Health;
pub use json::Json;
#[cfg(feature = "k8s-openapi")]
pub use k8s_openapi;
pub use manifest::{Access, Manifest, Prune, Verb};
pub use policy::{Action, Decision, Policy, Propagation, Step};
pub use serde_json::{self, Value, json};
pub use types::{Error, ObjectRef, Reason, Result};

/// Makes this crate a plugin: `plugin!(policy: A)`, `plugin!(controller: B)` or `plugin!(policy: A, controller: B)`.
#[macro_export]
macro_rules! plugin {
    (policy: $policy:ty) => { $crate::plugin!(@roles [$policy] []); };
    (controller: $controller:ty) => { $crate::plugin!(@roles [] [$controller]); };
    (policy: $policy:ty, controller: $controller:ty) => { $crate::plugin!(@roles [$policy] [$controller]); };
    (@roles [$($policy:ty)?] [$($controller:ty)?]) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            struct Exports;

            impl $crate::glue::describe::Guest for Exports {
                fn manifest(config: Option<String>) -> String {
                    let package = [env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION")];
                    $crate::glue::describe::manifest(package, config, |manifest| {
                        $(let manifest = <$policy as $crate::Policy>::describe(manifest);)?
                        $(let manifest = <$controller as $crate::Controller>::describe(manifest);)?
                        manifest
                    })
                }
            }
            $crate::glue::describe::export!(Exports);

            $(
                type PolicyExports = $crate::glue::policy::Adapter<$policy>;
                $crate::glue::policy::export!(PolicyExports);
            )?
            $(
                type ControllerExports = $crate::glue::controller::Adapter<$controller>;
                $crate::glue::controller::export!(ControllerExports);
            )?
        };

        // A native build exports nothing, and would call the whole plugin dead code.
        $(const _: fn($crate::Manifest) -> $crate::Manifest = <$policy as $crate::Policy>::describe;)?
        $(const _: fn($crate::Manifest) -> $crate::Manifest = <$controller as $crate::Controller>::describe;)?
    };
}
