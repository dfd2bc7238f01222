//! The Plugins that a cluster's hosts run, for previews.

use super::{fetch::fetch, status::Status};
use crate::cluster::Api;
use crate::model::{Query, ReadError};
use crate::plugins::{Origin, Plugin, Registration, Spec};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result};

/// A Plugin's active version.
pub struct ActivePlugin {
    pub name: String,
    pub spec: Spec,
    digest: String,
    since: jiff::Timestamp,
}

impl ActivePlugin {
    pub async fn list(api: &Api) -> Result<Vec<Self>, ReadError> {
        let plugins = match api.list(&Query::all(&super::kind(), None)).await {
            Err(ReadError::NotInstalled) => Vec::new(),
            plugins => plugins?,
        };
        let running = plugins.iter().filter(|plugin| !plugin.is_terminating()).filter_map(|plugin| {
            let (active, since) = (Status::of(plugin).active?, plugin.meta.creation_timestamp.unwrap_or_default());
            Some(Self { name: plugin.reference.name.clone(), spec: active.spec, digest: active.digest, since })
        });
        Ok(running.collect())
    }

    /// With its component.
    pub async fn load(&self, api: &Api, sandbox: &Sandbox) -> Result<(Registration, Vec<u8>)> {
        let source = self.spec.source.clone().unwrap_or_default();
        let load = async {
            let wasm = fetch(api, &source, Some(&self.digest)).await?;
            anyhow::Ok((Plugin::load(sandbox, &self.name, &wasm, &self.spec.as_resource()).await?, wasm))
        };
        let (plugin, wasm) = load
            .await
            .with_context(|| format!("Plugin {0}; to use a file for it, pass --plugin {0}.wasm", self.name))?;
        let origin = if source.bundled.as_ref() == Some(&self.name) { Origin::Configured } else { Origin::Loaded };
        Ok((Registration::new(plugin, origin, self.since), wasm))
    }
}
