//! The few requests of the OCI distribution API that plugins need. The published clients can neither exchange an
//! identity token nor take a verifier for a self-signed certificate.

use super::logins::Login;
use super::{Reference, pauses, tls};
use crate::rollout::fetch::digest_of;
use anyhow::{Context, Result, bail, ensure};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LINK, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::Duration;
use trimtab_core::model::{limits, printable};
use url::{Host, Url, form_urlencoded};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const ANY_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
/// The size of the largest manifest that registries take.
const MANIFEST_BYTES: usize = 4 * limits::MIB;
/// How many pages of referrers are read.
const PAGES: usize = 100;

/// An answer that is no success.
#[derive(Debug, thiserror::Error)]
#[error("the registry answered {}{why}", status.to_string().to_lowercase())]
pub struct Refusal {
    status: StatusCode,
    why: String,
}

impl Refusal {
    /// Whether an error says that the login will not do.
    pub fn is_denial(error: &anyhow::Error) -> bool {
        error.downcast_ref::<Self>().is_some_and(|it| matches!(it.status.as_u16(), 401 | 403))
    }
}

/// An image manifest, which has layers, or an index, which has manifests.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    /// The digest of the bytes that came.
    #[serde(skip)]
    pub digest: String,
    pub layers: Vec<Descriptor>,
    pub manifests: Vec<Descriptor>,
    /// Where a list goes on.
    #[serde(skip)]
    next: Option<Url>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    pub artifact_type: String,
    pub digest: String,
    pub platform: Value,
    pub size: u64,
    pub annotations: BTreeMap<String, String>,
}

pub struct Repository {
    pub reference: Reference,
    client: Client,
    /// The repository's URL, which ends in `/v2/NAME/`.
    url: Url,
    login: Login,
    /// The last token from the registry's token service.
    token: parking_lot::Mutex<Option<String>>,
}

impl Repository {
    /// Makes a client for a repository. `ca` is PEM text. As with Docker, a registry on loopback may speak plain HTTP
    /// without being asked to.
    pub async fn open(reference: Reference, login: Login, ca: Option<&str>, plain_http: bool) -> Result<Self> {
        let client = Client::builder()
            .tls_backend_preconfigured(tls::config(ca)?)
            .user_agent(concat!("trimtab/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(Duration::from_secs(30))
            .build()?;
        let at =
            |scheme| Url::parse(&format!("{scheme}://{}/v2/{}/", reference.resolve_registry(), reference.repository()));
        let plain = at("http")?;
        let is_plain = plain_http || (is_loopback(&plain) && ca.is_none() && speaks_plain_http(&plain).await);
        let url = if is_plain { plain } else { at("https")? };
        Ok(Self { reference, client, url, login, token: Default::default() })
    }

    /// Fetches a manifest by tag or digest.
    pub async fn manifest(&self, name: &str) -> Result<Option<Manifest>> {
        let manifest = self.document(self.url_of("manifests", name)?).await?;
        let is_other = |manifest: &Manifest| name.contains(':') && manifest.digest != name;
        ensure!(!manifest.as_ref().is_some_and(is_other), "the registry's manifest does not have the digest {name}");
        Ok(manifest)
    }

    /// Lists the manifests that say they are about this one, and that `picks` accepts. A registry without that API lists
    /// them under a tag. The filter is applied here, since a registry's own takes one type and may ignore it.
    pub async fn referrers(&self, digest: &str, picks: impl Fn(&Descriptor) -> bool) -> Result<Vec<Descriptor>> {
        let by_tag = async || self.manifest(&digest.replace(':', "-")).await;
        let lacks_api = |it: &Refusal| matches!(it.status.as_u16(), 400 | 405 | 406 | 501);
        let mut page = match self.document(self.url_of("referrers", digest)?).await {
            Ok(Some(index)) => index,
            Ok(None) => by_tag().await?.unwrap_or_default(),
            Err(error) if error.downcast_ref().is_some_and(lacks_api) => by_tag().await?.unwrap_or_default(),
            // Without an answer, a missing tag does not show that there are none.
            Err(error) => by_tag().await.ok().flatten().ok_or(error.context("cannot list its signatures"))?,
        };
        let mut found = Vec::new();
        for _ in 0..PAGES {
            found.extend(page.manifests.into_iter().filter(&picks));
            let Some(next) = page.next else { return Ok(found) };
            ensure!(next.origin() == self.url.origin(), "the next page of its referrers is not in the registry");
            page = self.document(next).await?.context("a page of its referrers is missing")?;
        }
        bail!("its referrers are over the limit of {PAGES} pages")
    }

    /// Fetches a blob of at most `most` bytes, and checks its digest. `what` names it in the error about that limit.
    pub async fn blob(&self, digest: &str, most: usize, what: &str) -> Result<Vec<u8>> {
        let response = self.send(Method::GET, self.url_of("blobs", digest)?, |it| it).await?;
        let bytes = read(succeeded(response).await?, most, what).await?;
        ensure!(digest_of(&bytes) == digest, "the registry's bytes do not have the digest {digest}");
        Ok(bytes)
    }

    /// Uploads a blob in one piece, which every registry takes. Returns its descriptor.
    pub(super) async fn push_blob(&self, media_type: &str, bytes: Vec<u8>) -> Result<Value> {
        let (digest, bytes) = (digest_of(&bytes), bytes::Bytes::from(bytes));
        let start = self.send(Method::POST, self.url.join("blobs/uploads/")?, |it| it.header("content-length", 0));
        let started = succeeded(start.await?).await?;
        let location = started.headers().get(LOCATION).context("the registry did not say where to upload")?;
        let mut url = started.url().join(location.to_str()?)?;
        url.query_pairs_mut().append_pair("digest", &digest);
        let upload = |it: RequestBuilder| it.header(CONTENT_TYPE, "application/octet-stream").body(bytes.clone());
        succeeded(self.send(Method::PUT, url, upload).await?).await?;
        Ok(json!({"mediaType": media_type, "digest": digest, "size": bytes.len()}))
    }

    /// Uploads a manifest under the reference's tag. Returns its digest.
    pub(super) async fn push_manifest(&self, config: Value, layer: Value) -> Result<String> {
        let text =
            json!({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": config, "layers": [layer]}).to_string();
        let url = self.url_of("manifests", self.reference.tag().unwrap_or("latest"))?;
        succeeded(self.send(Method::PUT, url, |it| it.header(CONTENT_TYPE, MANIFEST_TYPE).body(text.clone())).await?)
            .await?;
        Ok(digest_of(text.as_bytes()))
    }

    async fn document(&self, url: Url) -> Result<Option<Manifest>> {
        let response = self.send(Method::GET, url.clone(), |it| it.header(ACCEPT, ANY_MANIFEST)).await?;
        let next = next_page(&response);
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let bytes = read(succeeded(response).await?, MANIFEST_BYTES, "a manifest").await?;
        let manifest = serde_json::from_slice(&bytes).with_context(|| format!("{} is not a manifest", url.path()))?;
        Ok(Some(Manifest { digest: digest_of(&bytes), next, ..manifest }))
    }

    /// Makes the URL of a tag or a digest, and checks that first, since it may come from the registry or from a status.
    fn url_of(&self, section: &str, name: &str) -> Result<Url> {
        let is_word =
            name.chars().all(|it| it.is_ascii_alphanumeric() || "_.:-".contains(it)) && !name.starts_with('.');
        ensure!(is_word, "{:?} is neither a tag nor a digest", printable(name, 100));
        Ok(self.url.join(&format!("{section}/{name}"))?)
    }

    /// Sends a request, unless the registry has asked for a pause.
    async fn send(
        &self,
        method: Method,
        url: Url,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        pauses::check(self.reference.registry())?;
        let response = self.send_signed_in(method, url, fill).await.map_err(|error| {
            // That is what rustls makes of an answer in plain text.
            let is_plain = format!("{error:#}").contains("InvalidContentType");
            let advice = "the registry does not speak TLS; if that is meant, use --plain-http, or plainHttp in a Plugin's source";
            if is_plain { error.context(advice) } else { error }
        })?;
        pauses::note(self.reference.registry(), &response).map(|()| response)
    }

    /// Sends a request. It signs in when it is asked to, and to the registry alone.
    async fn send_signed_in(
        &self,
        method: Method,
        url: Url,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let is_ours = |url: &Url| url.origin() == self.url.origin();
        let request = || fill(self.client.request(method.clone(), url.clone()));
        let token = self.token.lock().clone().filter(|_| is_ours(&url));
        let response = token.into_iter().fold(request(), RequestBuilder::bearer_auth).send().await?;
        if response.status() != StatusCode::UNAUTHORIZED || !is_ours(response.url()) {
            return Ok(response);
        }
        let Some(challenge) = bearer_challenge(&response) else {
            return Ok(self.login.with_password(request()).send().await?);
        };
        let token = self.get_token(challenge, if method == Method::GET { "pull" } else { "pull,push" }).await?;
        *self.token.lock() = Some(token.clone());
        Ok(request().bearer_auth(token).send().await?)
    }

    async fn get_token(&self, mut challenge: BTreeMap<String, String>, actions: &str) -> Result<String> {
        let Login { registrytoken, identitytoken, .. } = &self.login;
        if !registrytoken.is_empty() {
            return Ok(registrytoken.clone());
        }
        let mut realm = Url::parse(&challenge.remove("realm").unwrap_or_default())
            .context("the registry names no valid token service")?;
        ensure!(realm.scheme() == "https" || self.url.scheme() == "http", "the registry's token service has no TLS");
        let scope = format!("repository:{}:{actions}", self.reference.repository());
        let service = challenge.get("service").map(|service| ("service", &**service));
        let parameters = Vec::from_iter(service.into_iter().chain([("scope", &*scope)]));
        let request = if identitytoken.is_empty() {
            realm.query_pairs_mut().extend_pairs(parameters);
            self.login.with_password(self.client.get(realm))
        } else {
            let grant = [("grant_type", "refresh_token"), ("refresh_token", identitytoken), ("client_id", "trimtab")];
            let form =
                form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).extend_pairs(grant).finish();
            self.client.post(realm).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
        };
        let response = request.send().await?;
        pauses::note(self.reference.registry(), &response)?;
        let answer = read(succeeded(response).await?, limits::MIB, "a token").await?;
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        let token =
            ["token", "access_token"].into_iter().find_map(|key| answer[key].as_str().filter(|it| !it.is_empty()));
        Ok(token.context("the registry's token service gave no token")?.into())
    }
}

/// Returns the target of a response's `Link` whose relation is `next`.
fn next_page(response: &Response) -> Option<Url> {
    let mut links = response.headers().get_all(LINK).iter().flat_map(|it| it.to_str()).flat_map(|it| it.split('<'));
    let next =
        links.find_map(|link| link.split_once('>').filter(|(_, rest)| rest.replace('"', "").contains("rel=next")));
    response.url().join(next?.0).ok()
}

/// Returns the parameters of a response's Bearer challenge.
fn bearer_challenge(response: &Response) -> Option<BTreeMap<String, String>> {
    let headers = response.headers().get_all(WWW_AUTHENTICATE).iter().flat_map(|header| header.to_str());
    let mut challenges = headers.flat_map(http_auth::parse_challenges).flatten();
    let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
    Some(bearer.params.iter().map(|(name, value)| (name.to_lowercase(), value.to_unescaped())).collect())
}

async fn succeeded(response: Response) -> Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body = read(response, limits::MIB, "an error").await.unwrap_or_default();
    let errors: Value = serde_json::from_slice(&body).unwrap_or_default();
    let why = errors["errors"][0]["message"].as_str().map(|why| format!(": {}", printable(why, 300)));
    bail!(Refusal { status, why: why.unwrap_or_default() })
}

async fn read(mut response: Response, most: usize, what: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        ensure!(bytes.len() <= most, "it is over the limit of {} MiB for {what}", most / limits::MIB);
    }
    Ok(bytes)
}

fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}

/// Whether a server answers a plain request as a registry would. A TLS server answers with 400, or not at all. reqwest
/// has no call for this, and falling back after a failed handshake would also follow from a bad certificate.
async fn speaks_plain_http(url: &Url) -> bool {
    let client = Client::builder().tls_certs_only([]).no_proxy().timeout(Duration::from_secs(5)).build();
    let (Ok(client), Ok(root)) = (client, url.join("/v2/")) else { return false };
    client.get(root).send().await.is_ok_and(|response| response.status() != 400)
}
