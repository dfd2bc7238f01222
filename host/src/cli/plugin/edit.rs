//! Changes a Plugin's spec.

use crate::cluster::{Api, Writer};
use crate::model::patch_between;
use crate::model::{Action, Write};
use crate::model::{Object, ObjectRef};
use crate::plugins::Spec;
use anyhow::{Context, Result};
use serde_json::json;
use std::sync::Arc;

const TRIES: usize = 10;

/// Stores the spec that `change` makes of the present one, if there is one, and returns the Plugin.
pub async fn spec(
    api: &Arc<Api>,
    target: &ObjectRef,
    change: impl Fn(Option<Spec>) -> Result<Spec>,
) -> Result<Arc<Object>> {
    let writer = Writer::new(api.clone(), || true);
    let mut tries = 1;
    loop {
        let stored = api.get(target, None).await?;
        let spec = json!(change(stored.as_deref().map(Spec::of))?);
        let written = match stored {
            Some(stored) => {
                let patch = json!({"spec": patch_between(&stored.field("spec"), spec)});
                let write = Write::patch(Action::Patch, &stored, patch, "trimtab".into(), &target.name);
                writer.write(&write).await.map(|after| after.unwrap_or(stored))
            }
            None => {
                let (api_version, metadata) = (&target.kind.api_version, json!({"name": target.name}));
                writer
                    .create(&json!({"apiVersion": api_version, "kind": "Plugin", "metadata": metadata, "spec": spec}))
                    .await
            }
        };
        match written {
            // A shadow's counts can change the Plugin between the read and the write.
            Err(error) if error.code == 409 && tries < TRIES => tries += 1,
            written => return written.with_context(|| format!("cannot store {target}")),
        }
    }
}
