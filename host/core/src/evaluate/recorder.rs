//! Records what a call reads, so that its answer can be used again for as long as those reads come out the same.
//!
//! A call gets a fresh instance, and learns nothing but through its arguments and its imports. So with the same arguments
//! and the same results from the same imports, it would give the same answer.

use crate::model::secrets::may_have_secrets;
use crate::model::{ObjectRef, ReadError, secret_hash};
use crate::plugins::Imports;
use crate::plugins::contract::{ChildState, HttpError, HttpRequest, HttpResponse, Level, ListRequest, Requester};
use async_trait::async_trait;
use parking_lot::Mutex;
use std::hash::Hash;
use std::sync::Arc;

/// One use of an import.
#[derive(Clone, Hash)]
enum Read {
    Memo,
    Parent,
    ManagedFields,
    Get(ObjectRef),
    List(ListRequest),
    Children,
    Holding(ObjectRef),
    IsNamespaceTerminating,
    /// The plugin was handed this text, whose Secret values must be masked wherever its answer is used.
    Disclosed(String),
}

/// The reads of one call in order, each with a hash of its result.
#[derive(Clone, Default, Hash)]
pub struct Recording(Vec<(Read, u64)>);

impl Recording {
    /// Makes the reads again, and says whether each has the same result. It stops at the first that has not, so it reads
    /// nothing that the plugin would not. Like a call, it subscribes to what it reads.
    pub async fn still_holds(&self, imports: &dyn Imports) -> bool {
        for (read, recorded) in &self.0 {
            let result = match read {
                Read::Memo => secret_hash(imports.memo()),
                Read::Parent => secret_hash(imports.parent()),
                Read::ManagedFields => secret_hash(imports.managed_fields()),
                Read::Get(target) => secret_hash(imports.get(target.clone()).await),
                Read::List(query) => secret_hash(imports.list(query.clone()).await),
                Read::Children => secret_hash(imports.children().await),
                Read::Holding(target) => secret_hash(imports.holding(target.clone()).await),
                Read::IsNamespaceTerminating => secret_hash(imports.is_namespace_terminating().await),
                Read::Disclosed(text) => {
                    imports.disclose(text);
                    continue;
                }
            };
            if result != *recorded {
                return false;
            }
        }
        true
    }
}

/// Stands between a plugin and its imports.
pub struct Recorder {
    imports: Arc<dyn Imports>,
    /// None once the call has used something that cannot be read again.
    recording: Mutex<Option<Recording>>,
}

impl Recorder {
    pub fn new(imports: Arc<dyn Imports>) -> Arc<Self> {
        Arc::new(Self { imports, recording: Mutex::new(Some(Recording::default())) })
    }

    /// Returns what the call has read, unless it cannot be remembered.
    pub fn finish(&self) -> Option<Recording> {
        self.recording.lock().take()
    }

    fn record<T: Hash>(&self, read: Read, result: T) -> T {
        if let Some(Recording(reads)) = &mut *self.recording.lock() {
            reads.push((read, secret_hash(&result)));
        }
        result
    }

    /// Returns the imports, for a use after which the call cannot be remembered.
    fn unrepeatable(&self) -> &dyn Imports {
        self.finish();
        &*self.imports
    }
}

#[deny(clippy::missing_trait_methods, reason = "a new import has to be recorded, or to end the recording")]
#[async_trait]
impl Imports for Recorder {
    /// A plugin with another config is another plugin.
    fn config(&self) -> String {
        self.imports.config()
    }

    fn log(&self, level: Level, message: &str, fields: &str) {
        self.imports.log(level, message, fields);
    }

    fn memo(&self) -> Option<String> {
        self.record(Read::Memo, self.imports.memo())
    }

    fn parent(&self) -> String {
        self.record(Read::Parent, self.imports.parent())
    }

    fn requester(&self) -> Option<Requester> {
        self.imports.requester().inspect(|_| _ = self.unrepeatable())
    }

    fn managed_fields(&self) -> String {
        self.record(Read::ManagedFields, self.imports.managed_fields())
    }

    fn now(&self) -> jiff::Timestamp {
        self.unrepeatable().now()
    }

    fn seed(&self) -> Option<u64> {
        self.unrepeatable().seed()
    }

    fn step_aside(&self) {
        self.imports.step_aside();
    }

    fn has_room(&self, bytes: usize) -> bool {
        self.imports.has_room(bytes)
    }

    async fn make_room(&self) {
        self.imports.make_room().await;
    }

    fn disclose(&self, object: &str) {
        if may_have_secrets(object) {
            self.record(Read::Disclosed(object.into()), ());
        }
        self.imports.disclose(object);
    }

    async fn get(&self, target: ObjectRef) -> Result<Option<String>, ReadError> {
        self.record(Read::Get(target.clone()), self.imports.get(target).await)
    }

    async fn list(&self, query: ListRequest) -> Result<Vec<String>, ReadError> {
        self.record(Read::List(query.clone()), self.imports.list(query).await)
    }

    async fn children(&self) -> Result<Vec<ChildState>, ReadError> {
        self.record(Read::Children, self.imports.children().await)
    }

    async fn holding(&self, target: ObjectRef) -> bool {
        self.record(Read::Holding(target.clone()), self.imports.holding(target).await)
    }

    async fn is_namespace_terminating(&self) -> bool {
        self.record(Read::IsNamespaceTerminating, self.imports.is_namespace_terminating().await)
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.unrepeatable().send(request).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    struct WithMemo(&'static str);

    impl Imports for WithMemo {
        fn config(&self) -> String {
            "{}".into()
        }

        fn log(&self, _: Level, _: &str, _: &str) {}

        fn memo(&self) -> Option<String> {
            Some(self.0.into())
        }
    }

    fn recording(call: impl FnOnce(&Recorder)) -> Option<Recording> {
        let recorder = Recorder::new(Arc::new(WithMemo("a")));
        call(&recorder);
        recorder.finish()
    }

    #[test]
    fn a_recording_holds_while_what_was_read_stays_the_same() {
        let holds = |recording: &Recording, memo| recording.still_holds(&WithMemo(memo)).now_or_never().unwrap();
        let (reader, other) = (recording(|it| drop(it.memo())).unwrap(), recording(|it| drop(it.parent())).unwrap());
        assert_eq!([holds(&reader, "a"), holds(&reader, "b"), holds(&other, "b")], [true, false, true]);
    }

    #[test]
    fn the_clock_randomness_and_http_leave_no_recording() {
        let (method, url, headers, body, peer, tls_secret) = Default::default();
        let request = HttpRequest { method, url, headers, body, peer, tls_secret };
        assert!(recording(|it| _ = it.now()).is_none());
        assert!(recording(|it| _ = it.seed()).is_none());
        assert!(recording(|it| _ = it.send(request).now_or_never()).is_none());
    }
}
