//! A component's exports in the host's own terms. Each version of the WIT implements them.

use super::contract::*;
use super::{Fault, call::State};
use async_trait::async_trait;
use wasmtime::{Result, Store, component::Instance};

pub type Running<'a> = (&'a mut Store<State>, Instance);
pub type Replied<T> = Result<Result<T, Failure>>;

#[async_trait]
pub trait Exports: Send + Sync {
    /// It also checks every role's types, so that a plugin built from an altered contract is refused here and not in use.
    async fn manifest(&self, running: Running<'_>, config: Option<String>) -> Result<String>;
    async fn decide(&self, running: Running<'_>, objects: Objects) -> Replied<PolicyAnswer>;
    async fn review(&self, running: Running<'_>, objects: Objects) -> Replied<RuleAnswer>;
    async fn judge(&self, running: Running<'_>, role: Judge, live: String) -> Replied<Option<Health>>;
    async fn decides_removal(&self, running: Running<'_>, role: Judge) -> Result<bool>;
    async fn reconcile(&self, running: Running<'_>, object: String) -> Replied<ControllerAnswer>;
    async fn finalize(&self, running: Running<'_>, object: String) -> Replied<Teardown>;
}

pub fn exported<'a, T>(indices: &'a Option<T>, role: &str) -> Result<&'a T, Fault> {
    indices.as_ref().ok_or_else(|| Fault::invalid(format!("it does not export {role}")))
}
