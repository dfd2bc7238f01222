//! The functions that plugins import. They count what a call uses.

use crate::bindings::trimtab::plugin::{admission, context, http, namespace, types};
use crate::call::State;
use crate::convert;
use rand::Rng;
use trimtab_core::model::{limits, manifests};
use trimtab_core::plugins::contract::{Level, Requester};
use trimtab_core::plugins::{Fault, Imports};
use trimtab_core::tasks::tenant;
use wasmtime::Result;

impl types::Host for State {}

impl context::Host for State {
    fn config(&mut self) -> Result<String> {
        Ok(self.imports.config())
    }

    fn memo(&mut self) -> Result<Option<String>> {
        Ok(self.imports.memo())
    }

    async fn get(&mut self, target: types::ObjectRef) -> Result<Result<Option<String>, context::ReadError>> {
        Ok(convert::result(self.for_read()?.get(target.into()).await))
    }

    async fn list(&mut self, query: context::Query) -> Result<Result<Vec<String>, context::ReadError>> {
        Ok(convert::result(self.for_read()?.list(query.into()).await))
    }

    async fn children(&mut self) -> Result<Result<Vec<context::Child>, context::ReadError>> {
        let children = self.for_read()?.children().await;
        Ok(children.map(|children| children.into_iter().map(Into::into).collect()).map_err(Into::into))
    }

    async fn holding(&mut self, target: types::ObjectRef) -> Result<bool> {
        Ok(self.for_read()?.holding(target.into()).await)
    }

    fn parent(&mut self) -> Result<String> {
        Ok(self.imports.parent())
    }

    fn managed_fields(&mut self) -> Result<String> {
        Ok(self.imports.managed_fields())
    }

    async fn parse_manifests(&mut self, text: Vec<u8>) -> Result<Result<Vec<String>, String>> {
        self.manifests_in(text).await
    }

    fn now(&mut self) -> Result<u64> {
        Ok(self.imports.now().as_millisecond().try_into().unwrap_or(0))
    }

    fn random(&mut self, count: u32) -> Result<Vec<u8>> {
        self.random_bytes(count as usize)
    }

    fn log(&mut self, level: context::Level, message: String, fields: String) -> Result<()> {
        self.log_or_keep_panic(level.into(), message, &fields);
        Ok(())
    }
}

impl http::Host for State {
    async fn send(&mut self, request: http::Request) -> Result<Result<http::Response, http::Error>> {
        Ok(convert::result(self.for_request()?.send(request.into()).await))
    }
}

impl admission::Host for State {
    fn asked_by(&mut self) -> Result<Option<admission::Requester>> {
        let lower = |Requester { username, groups, is_final, request }| {
            let extra = request.map(|request| format!(r#"{{"request":{request}}}"#));
            admission::Requester { username, groups, is_final, extra }
        };
        Ok(self.imports.requester().map(lower))
    }
}

impl namespace::Host for State {
    async fn is_terminating(&mut self) -> Result<bool> {
        Ok(self.for_read()?.is_namespace_terminating().await)
    }
}

impl State {
    fn for_read(&mut self) -> Result<&dyn Imports> {
        self.end_turn();
        count(&mut self.used.reads, limits::READS, "reads").map(|()| &*self.imports)
    }

    fn for_request(&mut self) -> Result<&dyn Imports> {
        self.end_turn();
        count(&mut self.used.requests, limits::HTTP_REQUESTS, "HTTP requests").map(|()| &*self.imports)
    }

    async fn manifests_in(&mut self, text: Vec<u8>) -> Result<Result<Vec<String>, String>> {
        self.for_read()?;
        let permit = self.measuring_permits.take(&tenant()).await;
        let (weight, text) = self.off_thread(move || (manifests::weight(&text), text)).await?;
        drop(permit);
        self.reserve(weight).await;
        let parse =
            move || manifests::parse(&text).map(|objects| Vec::from_iter(objects.iter().map(ToString::to_string)));
        let objects = self.off_thread(parse).await?;
        objects.iter().flatten().for_each(|object| self.imports.disclose(object));
        Ok(objects.map_err(|error| format!("{error:#}")))
    }

    /// Runs some work on a blocking thread, and counts its time as the plugin's.
    async fn off_thread<T: Send + 'static>(&mut self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let timed = || {
            let start = std::time::Instant::now();
            (work(), start.elapsed())
        };
        let (result, took) = tokio::task::spawn_blocking(timed).await?;
        self.spend(took).map(|()| result)
    }

    pub fn random_bytes(&mut self, count: usize) -> Result<Vec<u8>> {
        if count > limits::RANDOM_BYTES {
            return Err(Fault::Trap(format!("over the limit of {} random bytes", limits::RANDOM_BYTES)).into());
        }
        let mut bytes = vec![0; count];
        self.random.fill_bytes(&mut bytes);
        Ok(bytes)
    }

    /// Logs a line, or keeps it if it is a panic's message. A trap carries no text, so the SDKs log that first.
    fn log_or_keep_panic(&mut self, level: Level, message: String, fields: &str) {
        if fields.replace(' ', "") == r#"{"panic":true}"# {
            self.panic_message = Some(message);
        } else {
            self.log(level, &message, fields);
        }
    }
}

fn count(used: &mut usize, limit: usize, what: &str) -> Result<()> {
    *used += 1;
    if *used > limit { Err(Fault::Trap(format!("over the limit of {limit} {what} a call")).into()) } else { Ok(()) }
}
