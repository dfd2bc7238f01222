//! Keeps one store in step with the API server: list in pages, watch, and after a break resume or list again.

use super::api::{Api, ApiError, Call, Listing, with_query};
use super::store::{Listed, Store};
use crate::model::{Kind, Object, Parts, ReadError};
use crate::tasks::spawn_vital;
use futures::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::core::Selector;
use parking_lot::Mutex;
use serde::Deserialize;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::io::AsyncBufReadExt;
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::{io::StreamReader, task::AbortOnDropHandle};

/// The server ends a watch after this many seconds. One that outlives them has gone silent.
const WATCH_SECONDS: std::ops::Range<u64> = 30..45;
const SILENCE: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(8);
const DISCOVERY_POLL: Duration = Duration::from_secs(1);
/// No restore of etcd is over this soon, so a server that answers within it has not been through one.
const PROMPTLY: Duration = Duration::from_secs(2);
const WENT_SILENT: &str = "the watch went silent";

/// Where a watch looks. Without a namespace or a name, everywhere.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

/// None until the first list has ended.
type Status = Option<Result<(), ReadError>>;

/// Runs for as long as anyone holds it.
pub struct Watch {
    pub store: Arc<Store>,
    pub(super) selector: Selector,
    status: watch::Receiver<Status>,
    last_heard: Arc<Mutex<Instant>>,
    _task: AbortOnDropHandle<()>,
}

struct Task {
    api: Arc<Api>,
    place: Place,
    labels: String,
    store: Arc<Store>,
    status: watch::Sender<Status>,
    last_heard: Arc<Mutex<Instant>>,
}

impl Watch {
    pub(super) fn objects(api: &Arc<Api>, place: Place, selector: Selector) -> Self {
        Self::spawn(api, place, selector, Task::mirror)
    }

    /// Holds no objects. It is ready while the kind is served.
    pub(super) fn discovery(api: &Arc<Api>, kind: Kind) -> Self {
        Self::spawn(api, Place { kind, namespace: None, name: None }, Selector::default(), Task::discover)
    }

    fn spawn<F: Future<Output = ()> + Send + 'static>(
        api: &Arc<Api>,
        place: Place,
        selector: Selector,
        run: fn(Task) -> F,
    ) -> Self {
        let (sender, status) = watch::channel(None);
        let (store, last_heard) = (Arc::new(Store::default()), Arc::new(Mutex::new(Instant::now())));
        let labels = selector.to_string();
        let task = Task {
            api: api.clone(),
            place,
            labels,
            store: store.clone(),
            status: sender,
            last_heard: last_heard.clone(),
        };
        Self { store, selector, status, last_heard, _task: AbortOnDropHandle::new(spawn_vital(run(task))) }
    }

    /// Waits for the first list, and then says whether the store can be read.
    pub async fn ready(&self) -> Result<(), ReadError> {
        let status = self.status.clone().wait_for(Option::is_some).await.ok().and_then(|status| status.clone());
        status.unwrap_or_else(|| Err(ReadError::Unavailable("the watch has stopped".into())))
    }

    pub fn is_ready(&self) -> bool {
        *self.status.borrow() == Some(Ok(()))
    }

    /// When the API server last showed that the watch is alive.
    pub(super) fn last_heard(&self) -> Instant {
        *self.last_heard.lock()
    }
}

impl Task {
    async fn discover(self) {
        let mut retry = FIRST_RETRY;
        loop {
            let status = self.api.resource(&self.place.kind).await.map(drop);
            self.set_status(status.clone());
            if !self.wait_if_not_served(status.as_ref().err()).await {
                retry = if status.is_ok() { DISCOVERY_POLL } else { LAST_RETRY.min(retry * 2) };
                sleep(retry).await;
            }
        }
    }

    /// Returns whether it waited.
    async fn wait_if_not_served(&self, error: Option<&ReadError>) -> bool {
        let served_as = match error {
            Some(ReadError::NotInstalled) => None,
            Some(ReadError::ServedAs(api_version)) => Some(&**api_version),
            _ => return false,
        };
        self.api.until_changed(&self.place.kind, served_as).await;
        true
    }

    async fn mirror(self) {
        let mut retry = FIRST_RETRY;
        loop {
            let started = Instant::now();
            match self.list().await {
                Ok(version) => {
                    self.set_status(Ok(()));
                    let error = self.follow(version).await;
                    tracing::debug!(kind = %self.place.kind, %error, "watch ended; listing again");
                }
                // An outage leaves the last known state in use, and in doubt.
                Err(ReadError::Unavailable(error)) if *self.status.borrow() == Some(Ok(())) => {
                    tracing::warn!(kind = %self.place.kind, %error, "cannot list");
                }
                Err(error) => {
                    if error == ReadError::NotInstalled {
                        self.store.end_list(&Listed::default(), 0);
                    }
                    self.set_status(Err(error.clone()));
                    if self.wait_if_not_served(Some(&error)).await {
                        continue;
                    }
                }
            }
            retry = if started.elapsed() > 2 * LAST_RETRY { FIRST_RETRY } else { retry };
            sleep(retry.mul_f64(rand::random_range(0.5..1.0))).await;
            retry = LAST_RETRY.min(retry * 2);
        }
    }

    /// Watches from a version for as long as that can go on without a list.
    async fn follow(&self, mut version: String) -> ApiError {
        loop {
            let started = Instant::now();
            let Err(error) = self.watch(&mut version).await else { continue };
            // A refusal says nothing about the state behind the server.
            if !matches!(error.code, 403..=405) {
                *self.api.last_break.lock() = Some(Instant::now());
            }
            let is_broken = error.code == 0 && error.message != WENT_SILENT;
            let may_resume = match error.retry_after {
                Some(pause) => {
                    sleep(pause).await;
                    error.code == 429
                }
                None => is_broken,
            };
            if !may_resume || !matches!(tokio::time::timeout(PROMPTLY, self.is_same_history(&version)).await, Ok(true))
            {
                if error.code == 0 {
                    *self.api.last_outage.lock() = Some(Instant::now());
                }
                return error;
            }
            tracing::debug!(kind = %self.place.kind, %error, "watch broke; resuming");
            *self.last_heard.lock() = Instant::now();
            sleep(DISCOVERY_POLL.saturating_sub(started.elapsed())).await;
        }
    }

    /// Whether the server has reached this version, and still has the last write that the store knows of.
    async fn is_same_history(&self, version: &str) -> bool {
        let (Place { kind, namespace, name }, newest) = (&self.place, self.store.newest());
        let Some(resource) = self.api.known(kind) else { return false };
        // With nothing to compare, any name will do to learn whether the version is reached.
        let any = || kind.named(namespace.as_deref().or(Some("default")), name.as_deref().unwrap_or("any"));
        let target = newest.as_ref().map_or_else(any, |newest| newest.reference.clone());
        let path = with_query(resource.path(target.namespace(), Some(&target.name)), &[("resourceVersion", version)]);
        match (self.api.text(Call::get(path)).await, newest) {
            (Ok(text), Some(newest)) => Object::parse(kind, &text)
                .is_ok_and(|found| found.meta.uid == newest.meta.uid && found.packed.version >= newest.packed.version),
            (Ok(_) | Err(ApiError { code: 404, .. }), None) => true,
            (Err(_), _) => false,
        }
    }

    fn set_status(&self, status: Result<(), ReadError>) {
        let earlier = self.status.send_replace(Some(status.clone()));
        if earlier.as_ref() == Some(&status) {
            return;
        }
        match status {
            Err(ReadError::NotInstalled) => {
                tracing::info!(kind = %self.place.kind, "waiting for the kind to be installed")
            }
            Err(error) => tracing::warn!(kind = %self.place.kind, %error, "cannot watch"),
            Ok(()) => {}
        }
        // Readers of a store that is still loading are waiting for it already.
        if earlier.is_some() {
            self.store.wake_all();
        }
    }

    fn fields(&self) -> String {
        let escape = |name: &String| name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        self.place.name.as_ref().map(|name| format!("metadata.name={}", escape(name))).unwrap_or_default()
    }

    async fn list(&self) -> Result<String, ReadError> {
        let (Place { kind, namespace, .. }, fields) = (&self.place, self.fields());
        let (mut listed, mut next) = (Listed::default(), String::new());
        self.store.start_list();
        loop {
            let filter = [("labelSelector", &*self.labels), ("fieldSelector", &fields)];
            let page = self
                .api
                .page(
                    Listing { kind, namespace: namespace.as_deref(), filter: &filter, is_metadata_only: false },
                    &next,
                )
                .await?;
            let version = page.version.parse().unwrap_or(0);
            for object in page.objects {
                listed.add(&object);
                self.store.put_listed(&object, version);
            }
            if page.next.is_empty() {
                self.store.end_list(&listed, version);
                *self.last_heard.lock() = Instant::now();
                return Ok(page.version);
            }
            next = page.next;
        }
    }

    /// Follows one request to its orderly end.
    async fn watch(&self, version: &mut String) -> Result<(), ApiError> {
        let seconds = rand::random_range(WATCH_SECONDS);
        let path = self.api.resource(&self.place.kind).await?.path(self.place.namespace.as_deref(), None);
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &seconds.to_string()),
            ("labelSelector", &self.labels),
            ("fieldSelector", &self.fields()),
        ];
        let call = Call::get(with_query(path, &query));
        let started = Instant::now();
        let follow = async {
            let body = self.api.open(call).await?.into_body().into_data_stream();
            let mut lines = StreamReader::new(body.map_err(std::io::Error::other).boxed()).lines();
            while let Some(line) = lines.next_line().await.map_err(ApiError::caused_by)? {
                *version = self.apply(&line)?;
            }
            Ok::<_, ApiError>(())
        };
        let silent = |_| ApiError::unanswered(WENT_SILENT.into());
        tokio::time::timeout(Duration::from_secs(seconds) + SILENCE, follow).await.map_err(silent)??;
        // At any other time the server may have been restarted on a restored etcd. It would take a watch from a version
        // that it has not reached yet, and say nothing.
        if started.elapsed().abs_diff(Duration::from_secs(seconds)) > SILENCE {
            return Err(ApiError::unanswered("the watch did not end when it was due to".into()));
        }
        *self.last_heard.lock() = Instant::now();
        Ok(())
    }

    /// Applies one event, and returns the version that the watch has reached.
    fn apply(&self, line: &str) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct Event<'a, T> {
            r#type: &'a str,
            object: T,
        }
        let event: Event<Parts> = serde_json::from_str(line).map_err(ApiError::caused_by)?;
        if event.r#type == "ERROR" {
            return Err(serde_json::from_str(line).map_or_else(ApiError::caused_by, |event: Event<_>| event.object));
        }
        *self.last_heard.lock() = Instant::now();
        let [namespace, name, version] = ["namespace", "name", "resourceVersion"].map(|key| event.object.meta(key));
        if let ("ADDED" | "MODIFIED", Some(name), Some(version)) = (event.r#type, name, version)
            && version.parse().is_ok_and(|version| self.store.skip_echo(namespace, name, version))
        {
            return Ok(version.into());
        }
        let object = Object::assemble(&self.place.kind, event.object).map_err(ApiError::caused_by)?;
        // First, so that an answer older than this event cannot slip in behind it.
        self.store.advance(object.packed.version);
        match event.r#type {
            "ADDED" | "MODIFIED" => self.store.put(&object),
            "DELETED" => self.store.take(&object),
            _ => {}
        }
        Ok(object.meta.resource_version.clone())
    }
}
