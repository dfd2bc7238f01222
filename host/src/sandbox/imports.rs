//! The host's side of the contract. It counts what a call uses, and passes each question on.

use super::wit::trimtab::plugin::{context, http, types};
use super::{Fault, call::State, wit};
use crate::model::{limits, manifests};
use rand::{Rng, SeedableRng, rngs::StdRng};
use wasmtime::Result;

impl State {
    fn start_read(&mut self) -> Result<()> {
        self.end_turn();
        count(&mut self.used.reads, limits::READS, "reads")
    }

    pub fn new_random(&self) -> StdRng {
        self.imports.seed().map_or_else(|| StdRng::from_rng(&mut rand::rng()), StdRng::seed_from_u64)
    }
}

fn count(used: &mut usize, limit: usize, what: &str) -> Result<()> {
    *used += 1;
    if *used > limit { Err(Fault::Trap(format!("over the limit of {limit} {what} a call")).into()) } else { Ok(()) }
}

impl types::Host for State {}

impl context::Host for State {
    fn config(&mut self) -> Result<String> {
        Ok(self.imports.config())
    }

    fn memo(&mut self) -> Result<Option<String>> {
        Ok(self.imports.memo())
    }

    async fn get(&mut self, target: wit::ObjectRef) -> Result<Result<Option<String>, wit::ReadError>> {
        self.start_read()?;
        Ok(self.imports.get(target).await)
    }

    async fn list(&mut self, query: wit::Query) -> Result<Result<Vec<String>, wit::ReadError>> {
        self.start_read()?;
        Ok(self.imports.list(query).await)
    }

    async fn children(&mut self) -> Result<Result<Vec<wit::Child>, wit::ReadError>> {
        self.start_read()?;
        Ok(self.imports.children().await)
    }

    async fn holding(&mut self, target: wit::ObjectRef) -> Result<bool> {
        self.start_read()?;
        Ok(self.imports.holding(target).await)
    }

    fn parent(&mut self) -> Result<String> {
        Ok(self.imports.parent())
    }

    fn managed_fields(&mut self) -> Result<String> {
        Ok(self.imports.managed_fields())
    }

    async fn parse_manifests(&mut self, text: Vec<u8>) -> Result<Result<Vec<String>, String>> {
        self.start_read()?;
        let parse = move || {
            let start = std::time::Instant::now();
            let objects =
                manifests::parse(&text).map(|objects| objects.iter().map(ToString::to_string).collect::<Vec<_>>());
            (objects, start.elapsed())
        };
        let (objects, took) = tokio::task::spawn_blocking(parse).await?;
        self.spend(took)?;
        objects.iter().flatten().for_each(|object| self.imports.disclose(object));
        Ok(objects.map_err(|error| format!("{error:#}")))
    }

    fn now(&mut self) -> Result<u64> {
        Ok(self.imports.now().as_millisecond().try_into().unwrap_or(0))
    }

    fn random(&mut self, count: u32) -> Result<Vec<u8>> {
        if count as usize > limits::RANDOM_BYTES {
            return Err(Fault::Trap(format!("over the limit of {} random bytes", limits::RANDOM_BYTES)).into());
        }
        let mut bytes = vec![0; count as usize];
        let random = self.random.take().unwrap_or_else(|| self.new_random());
        self.random.insert(random).fill_bytes(&mut bytes);
        Ok(bytes)
    }

    fn log(&mut self, level: wit::Level, message: String, fields: String) -> Result<()> {
        // A trap carries no text, so the SDKs send a panic's message this way first.
        if fields.replace(' ', "") == r#"{"panic":true}"# {
            self.last_words = Some(message);
        } else {
            State::log(self, level, &message, &fields);
        }
        Ok(())
    }
}

impl http::Host for State {
    async fn send(&mut self, request: wit::Request) -> Result<Result<wit::Response, wit::HttpError>> {
        self.end_turn();
        count(&mut self.used.requests, limits::HTTP_REQUESTS, "HTTP requests")?;
        Ok(self.imports.send(request).await)
    }
}
