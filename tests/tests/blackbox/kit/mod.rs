//! The plugin author's kit: new plugins in each language, the SDKs and the contract.

mod compatibility;
mod scaffolds;
mod sdks;
