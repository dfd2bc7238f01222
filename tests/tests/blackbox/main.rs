//! Trimtab as its users see it: the built binary, real plugins and a real control plane.

mod accounts;
mod application;
mod commands;
mod control_plane;
mod kinds;
mod ownership;
mod plan;
mod plugin_folder;
mod pruning;
mod replicas;
mod reporting;
mod sandbox;
mod sources;
