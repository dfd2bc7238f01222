//! Trimtab as its users see it: the built binary, real plugins and a real control plane.

mod accounts;
mod adoption;
mod application;
mod chunks;
mod commands;
mod control_plane;
mod controllers;
mod examples;
mod helm;
mod interference;
mod kinds;
mod ownership;
mod plan;
mod plugin_folder;
mod policies;
mod pruning;
mod replicas;
mod reporting;
mod sandbox;
mod sources;
mod steps;
mod waves;
