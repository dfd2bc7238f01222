//! The host's side of the contract, in every version. It counts what a call uses.

use super::{Fault, Imports, call::State, contract::Level};
use crate::model::{limits, manifests};
use crate::tasks::tenant;
use rand::{Rng, SeedableRng, rngs::StdRng};
use wasmtime::Result;

impl State {
    pub fn for_read(&mut self) -> Result<&dyn Imports> {
        self.end_turn();
        count(&mut self.used.reads, limits::READS, "reads").map(|()| &*self.imports)
    }

    pub fn for_request(&mut self) -> Result<&dyn Imports> {
        self.end_turn();
        count(&mut self.used.requests, limits::HTTP_REQUESTS, "HTTP requests").map(|()| &*self.imports)
    }

    pub async fn manifests_in(&mut self, text: Vec<u8>) -> Result<Result<Vec<String>, String>> {
        self.for_read()?;
        let scale = self.scales.take(&tenant()).await;
        let (weight, text) = self.off_thread(move || (manifests::weight(&text), text)).await?;
        drop(scale);
        self.reserve(weight).await;
        let parse =
            move || manifests::parse(&text).map(|objects| Vec::from_iter(objects.iter().map(ToString::to_string)));
        let objects = self.off_thread(parse).await?;
        objects.iter().flatten().for_each(|object| self.imports.disclose(object));
        Ok(objects.map_err(|error| format!("{error:#}")))
    }

    /// The time counts as the plugin's.
    async fn off_thread<T: Send + 'static>(&mut self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let timed = || {
            let start = std::time::Instant::now();
            (work(), start.elapsed())
        };
        let (result, took) = tokio::task::spawn_blocking(timed).await?;
        self.spend(took).map(|()| result)
    }

    pub fn new_random(&self) -> StdRng {
        self.imports.seed().map_or_else(|| StdRng::from_rng(&mut rand::rng()), StdRng::seed_from_u64)
    }

    pub fn random_bytes(&mut self, count: usize) -> Result<Vec<u8>> {
        if count > limits::RANDOM_BYTES {
            return Err(Fault::Trap(format!("over the limit of {} random bytes", limits::RANDOM_BYTES)).into());
        }
        let mut bytes = vec![0; count];
        let random = self.random.take().unwrap_or_else(|| self.new_random());
        self.random.insert(random).fill_bytes(&mut bytes);
        Ok(bytes)
    }

    /// A trap carries no text, so the SDKs send a panic's message as a log line first.
    pub fn log_or_last_words(&mut self, level: Level, message: String, fields: &str) {
        if fields.replace(' ', "") == r#"{"panic":true}"# {
            self.last_words = Some(message);
        } else {
            self.log(level, &message, fields);
        }
    }
}

fn count(used: &mut usize, limit: usize, what: &str) -> Result<()> {
    *used += 1;
    if *used > limit { Err(Fault::Trap(format!("over the limit of {limit} {what} a call")).into()) } else { Ok(()) }
}
