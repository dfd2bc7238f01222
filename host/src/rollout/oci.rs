//! Plugins in an OCI registry, in the CNCF Wasm artifact layout: one `application/wasm` layer.

use super::fetch::digest_of;
use crate::model::{limits, sha256};
use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::TryStreamExt;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest, OciManifest};
use oci_client::{Client, Reference, RegistryOperation, secrets::RegistryAuth};
use serde::Deserialize;
use serde_json::json;
use std::{collections::BTreeMap, time::Duration};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
const PULL_TIME: Duration = Duration::from_secs(120);

/// The `auths` of a Docker config, which is also what a pull Secret holds.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Credentials {
    auths: BTreeMap<String, Login>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Login {
    auth: String,
    username: String,
    password: String,
}

impl Credentials {
    pub fn parse(json: &[u8]) -> Result<Self> {
        // serde's message could quote a password.
        serde_json::from_slice(json)
            .map_err(|error| anyhow!("the registry credentials are not a Docker config: line {}", error.line()))
    }

    fn for_registry(&self, reference: &Reference) -> RegistryAuth {
        let host = |key: &'_ str| key.rsplit("://").next().and_then(|rest| rest.split('/').next()).map(String::from);
        let is_ours = |key: &str| {
            host(key).is_some_and(|host| host == reference.registry() || host == reference.resolve_registry())
        };
        let Some((_, login)) = self.auths.iter().find(|(key, _)| is_ours(key)) else { return RegistryAuth::Anonymous };
        let joined = BASE64_STANDARD
            .decode(&login.auth)
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .unwrap_or_default();
        match joined.split_once(':').unwrap_or((&login.username, &login.password)) {
            ("", _) => RegistryAuth::Anonymous,
            (user, password) => RegistryAuth::Basic(user.into(), password.into()),
        }
    }
}

pub struct Registry {
    client: Client,
    reference: Reference,
    auth: RegistryAuth,
}

impl Registry {
    /// `ca` is PEM text. As with Docker, a registry on loopback may speak plain HTTP without being asked to.
    pub async fn new(reference: &str, credentials: &Credentials, ca: Option<&str>, plain_http: bool) -> Result<Self> {
        let reference: Reference =
            reference.parse().with_context(|| format!("{reference:?} is not an OCI reference"))?;
        let connect = |protocol| {
            let certificate = |pem: &str| Certificate { encoding: CertificateEncoding::Pem, data: pem.into() };
            let config = ClientConfig {
                protocol,
                tls_certs_only: ca.map(certificate).into_iter().collect(),
                connect_timeout: Some(Duration::from_secs(10)),
                read_timeout: Some(Duration::from_secs(30)),
                ..ClientConfig::default()
            };
            Client::try_from(config).map_err(explain)
        };
        let host = reference.registry().split(':').next().unwrap_or_default();
        let is_loopback =
            host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback());
        let is_plain = plain_http || (is_loopback && ca.is_none() && speaks_plain_http(reference.registry()).await);
        let client = connect(if is_plain { ClientProtocol::Http } else { ClientProtocol::Https })?;
        Ok(Self { client, auth: credentials.for_registry(&reference), reference })
    }

    /// The component. Given its digest, the tag is not looked at.
    pub async fn pull(&self, digest: Option<&str>) -> Result<Vec<u8>> {
        let pull = async {
            let digest = match digest {
                Some(digest) => {
                    self.client.auth(&self.reference, &self.auth, RegistryOperation::Pull).await.map_err(explain)?;
                    digest.to_owned()
                }
                None => self.layer().await?,
            };
            let mut blob = self.client.pull_blob_stream(&self.reference, &*digest).await.map_err(explain)?;
            let mut wasm = Vec::new();
            while let Some(bytes) = blob.try_next().await? {
                wasm.extend(bytes);
                ensure!(
                    wasm.len() <= limits::PLUGIN_BYTES,
                    "it is over the limit of {} MiB for a plugin",
                    limits::PLUGIN_BYTES / limits::MIB
                );
            }
            ensure!(digest_of(&wasm) == digest, "the registry's bytes do not have the digest {digest}");
            Ok(wasm)
        };
        tokio::time::timeout(PULL_TIME, pull).await.map_err(|_| anyhow!("pulling took longer than {PULL_TIME:?}"))?
    }

    /// The client checks the manifest against a digest in the reference.
    async fn layer(&self) -> Result<String> {
        let (manifest, _) = self.client.pull_image_manifest(&self.reference, &self.auth).await.map_err(explain)?;
        let mut layers = manifest.layers.into_iter().filter(|layer| layer.media_type == LAYER_TYPE);
        let layer = layers.next().filter(|_| layers.next().is_none());
        Ok(layer
            .with_context(|| format!("it is not a Wasm artifact, which has one layer of type {LAYER_TYPE}"))?
            .digest)
    }

    /// Returns the reference by digest.
    pub async fn push(&self, wasm: Vec<u8>, file_name: &str, imports: &[String], exports: &[String]) -> Result<String> {
        ensure!(self.reference.digest().is_none(), "name a tag, since the digest follows from what is pushed");
        let config = json!({
            "created": format!("{:.0}", jiff::Timestamp::now()), "architecture": "wasm", "os": "wasip2",
            "layerDigests": [digest_of(&wasm)], "component": {"imports": imports, "exports": exports},
        });
        let config = Config::new(config.to_string(), CONFIG_TYPE.into(), None);
        let title = BTreeMap::from([("org.opencontainers.image.title".to_owned(), file_name.to_owned())]);
        let layer = ImageLayer::new(wasm, LAYER_TYPE.into(), Some(title));
        let mut manifest = OciImageManifest::build(std::slice::from_ref(&layer), &config, None);
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());

        self.client.auth(&self.reference, &self.auth, RegistryOperation::Push).await.map_err(explain)?;
        for blob in [layer.data, config.data] {
            let digest = digest_of(&blob);
            match self.client.push_blob(&self.reference, blob, &digest).await {
                // Some registries store a blob without saying where.
                Err(OciDistributionError::RegistryNoLocationError)
                    if self.client.blob_exists(&self.reference, &digest).await.map_err(explain)? => {}
                pushed => pushed.map(drop).map_err(explain)?,
            }
        }
        // Sent as text, because its digest is that of these exact bytes.
        let text = serde_json::to_string(&OciManifest::Image(manifest))?;
        let digest = sha256(&text);
        self.client.push_manifest_raw(&self.reference, text, OCI_IMAGE_MEDIA_TYPE.parse()?).await.map_err(explain)?;
        Ok(format!("{}/{}@sha256:{digest}", self.reference.registry(), self.reference.repository()))
    }
}

/// A TLS server answers a plain request with 400, or not at all.
async fn speaks_plain_http(registry: &str) -> bool {
    let Ok(client) = reqwest::Client::builder().tls_certs_only([]).no_proxy().timeout(Duration::from_secs(5)).build()
    else {
        return false;
    };
    client.get(format!("http://{registry}/v2/")).send().await.is_ok_and(|response| response.status() != 400)
}

/// The client's own message hides the cause, such as an unknown certificate.
fn explain(error: OciDistributionError) -> anyhow::Error {
    anyhow!("{:#}", anyhow::Error::from(error))
}
