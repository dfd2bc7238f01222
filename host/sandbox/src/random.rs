//! A call's random bytes.

use rand::rngs::StdRng;
use rand::{SeedableRng, TryRng};
use std::convert::Infallible;
use std::sync::Arc;
use trimtab_core::plugins::Imports;

/// A generator that is seeded when it is first used, since a call that uses it cannot be remembered.
pub struct Random {
    imports: Arc<dyn Imports>,
    seeded: Option<Box<StdRng>>,
}

impl Random {
    pub fn new(imports: &Arc<dyn Imports>) -> Self {
        Self { imports: imports.clone(), seeded: None }
    }

    fn seeded(&mut self) -> &mut StdRng {
        let unseeded = || StdRng::from_rng(&mut rand::rng());
        self.seeded.get_or_insert_with(|| self.imports.seed().map_or_else(unseeded, StdRng::seed_from_u64).into())
    }
}

impl TryRng for Random {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.seeded().try_next_u32()
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.seeded().try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.seeded().try_fill_bytes(bytes)
    }
}
