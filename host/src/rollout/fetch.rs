//! Gets a plugin's bytes from its source, and verifies them.

use super::oci::{Credentials, Registry};
use crate::cluster::Api;
use crate::model::{Kind, Object, sha256};
use crate::plugins::{Located, Source, bundled};
use crate::sandbox::cache_dir;
use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use std::{collections::BTreeMap, sync::Arc};

/// With a pinned digest, those very bytes, whatever a tag or a ConfigMap holds by now.
pub async fn fetch(api: &Api, source: &Source, pinned: Option<&str>) -> Result<Vec<u8>> {
    // A bundled plugin is part of the host, and changes when that does.
    if let Some(name) = &source.bundled {
        return Ok(bundled::wasm(name)?.into());
    }
    let expected = pinned.or(source.digest.as_deref());
    let path = |digest: &str| anyhow::Ok(cache_dir("fetched")?.join(sha256(digest)));
    // A copy lets a restarted host run while the registry is down.
    if let Some(digest) = pinned
        && let Some(wasm) = tokio::fs::read(path(digest)?).await.ok().filter(|wasm| digest_of(wasm) == digest)
    {
        return Ok(wasm);
    }
    let wasm = match (&source.oci, &source.config_map) {
        (Some(reference), None) => {
            let credentials = match &source.pull_secret {
                Some(secret) => {
                    Credentials::parse(&entry(&*object(api, "Secret", secret).await?, "data", ".dockerconfigjson")?)?
                }
                None => Credentials::default(),
            };
            let registry = Registry::new(reference, &credentials, source.ca.as_deref(), source.plain_http).await?;
            registry.pull(pinned).await.with_context(|| reference.clone())?
        }
        (None, Some(config_map)) => super::pieces::join(api, config_map).await?,
        _ => bail!("source needs exactly one of oci, configMap and bundled"),
    };
    let digest = digest_of(&wasm);
    ensure!(
        expected.is_none_or(|expected| expected == digest),
        "its digest is {digest}, and must be {}",
        expected.unwrap_or_default()
    );
    tokio::fs::write(path(&digest)?, &wasm).await.ok();
    Ok(wasm)
}

pub fn digest_of(wasm: &[u8]) -> String {
    format!("sha256:{}", sha256(wasm))
}

pub async fn object(api: &Api, kind: &str, located: &Located) -> Result<Arc<Object>> {
    let target = Kind::new("v1", kind).named(Some(&located.namespace), &located.name);
    target.check().map_err(anyhow::Error::msg)?;
    api.get(&target, None).await?.with_context(|| format!("{target} does not exist"))
}

pub fn entry(object: &Object, field: &str, key: &str) -> Result<Vec<u8>> {
    let (entries, target): (BTreeMap<String, String>, _) = (object.field(field), &object.reference);
    Ok(BASE64_STANDARD.decode(entries.get(key).with_context(|| format!("{target} has no key {key} in {field}"))?)?)
}
