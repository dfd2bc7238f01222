//! `trimtab plan`.

use super::{Format, input::load_lineup, input::read_manifests, print, print_json};
use crate::model::{Object, ObjectRef};
use crate::planner::World;
use crate::plugins::Lineup;
use crate::preview::{self, FileWorld};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::{path::PathBuf, process::ExitCode, sync::Arc};

/// Show what would be written, and why; writes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trimtab plan -f bundle.yaml --plugin pinned-replicas.wasm
  kubectl get bundle,deploy,svc -o yaml --show-managed-fields > live.yaml
  trimtab plan -f bundle.yaml --live live.yaml")]
pub struct Args {
    /// Parents, and objects that they read: a file, a folder, or - for standard input; may be repeated
    #[arg(short, long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The objects that exist already; may be repeated
    #[arg(long, value_name = "FILE")]
    live: Vec<PathBuf>,
    /// A plugin to use: NAME.wasm, with its settings in NAME.yaml beside it; may be repeated
    #[arg(long = "plugin", value_name = "FILE")]
    plugins: Vec<PathBuf>,
    /// For objects that name none
    #[arg(short, long, default_value = "default", value_parser = super::namespace)]
    namespace: String,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (given, live) = (read_manifests(&args.files)?, read_manifests(&args.live)?);
    ensure!(!given.is_empty(), "there are no manifests in the input");
    let lineup = load_lineup(&args.plugins).await?;

    let mut world = FileWorld::new(&args.namespace, given.iter().chain(&live));
    live.into_iter().try_for_each(|object| world.add(object))?;
    let parents = apply(given, &mut world, &lineup, &args.namespace).await?;
    let world = Arc::new(world);
    let mut reports = Vec::new();
    for parent in &parents {
        reports.extend(preview::plan(world.clone(), &lineup, parent).await);
    }
    match args.output {
        Format::Text => reports.iter().try_for_each(print)?,
        Format::Json => print_json(&json!({"plans": reports}))?,
    }
    Ok(if reports.iter().any(preview::Report::has_errors) { ExitCode::from(2) } else { ExitCode::SUCCESS })
}

/// Puts the given objects into the world as `kubectl apply` would, and returns the parents among them.
async fn apply(
    mut given: Vec<Value>,
    world: &mut FileWorld,
    lineup: &Lineup,
    namespace: &str,
) -> Result<Vec<Arc<Object>>> {
    let is_parent =
        |object: &Value| ObjectRef::of(object).is_ok_and(|object| !lineup.controllers(&object.kind).is_empty());
    if !given.iter().any(is_parent) {
        eprintln!(
            "note: no plugin controls these kinds, so they are planned as the children of a Bundle that adopts them"
        );
        given = vec![preview::bundle_of(given, namespace)];
    }
    let mut parents = Vec::new();
    for object in given {
        let is_parent = is_parent(&object);
        let target = world.stored(object.clone())?.reference.clone();
        let mut object = preview::as_applied(object, world.get(&target).await?.as_deref());
        if is_parent && object["metadata"]["uid"].is_null() {
            object["metadata"]["uid"] = world.uid_of(&target).unwrap_or_else(|| "new".into()).into();
        }
        world.add(object)?;
        parents.extend(world.get(&target).await?.filter(|_| is_parent));
    }
    Ok(parents)
}
