//! The plugin author's kit: new plugins in each language, the SDKs, the contract and the tutorial.

mod compatibility;
mod scaffolds;
mod sdks;
mod tutorial;
