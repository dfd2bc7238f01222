//! Trimtab as its users see it: the built binary, real plugins and a real control plane.

mod accounts;
mod adoption;
mod application;
mod chunks;
mod commands;
mod control_plane;
mod controllers;
mod deletion;
mod examples;
mod helm;
mod interference;
mod kinds;
mod operating;
mod ownership;
mod plan;
mod plan_cluster;
mod plugin_folder;
mod policies;
mod pruning;
mod replicas;
mod reporting;
mod sandbox;
mod sources;
mod steps;
mod waves;
