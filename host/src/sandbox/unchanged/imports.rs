//! The imports that every version has alike. Each version includes it.

use super::bindings::trimtab::plugin::{context, http, types};
use super::convert;
use crate::sandbox::call::State;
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
        self.log_or_last_words(level.into(), message, &fields);
        Ok(())
    }
}

impl http::Host for State {
    async fn send(&mut self, request: http::Request) -> Result<Result<http::Response, http::Error>> {
        Ok(convert::result(self.for_request()?.send(super::request(request)).await))
    }
}
