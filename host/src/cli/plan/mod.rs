//! `trimtab plan`.

mod save;

use super::files::{read_export, read_manifests};
use super::input::load_plugins;
use super::{Format, print, print_json};
use crate::admission::rules_of;
use crate::audit::once::{Auditor, Findings, exempt_namespaces};
use crate::plugins::folder;
use crate::{cases, preview};
use anyhow::Result;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use trimtab_cluster::Api;
use trimtab_core::memory::{MemoryCluster, Overlay};
use trimtab_core::model::{Object, ObjectRef, Query, ReadError, names};
use trimtab_core::plan::report::{Planned, Report};
use trimtab_core::plan::{Lifecycle, Planner};
use trimtab_core::plugins::PluginSet;
use trimtab_core::ports::Server;
use trimtab_sandbox::Sandbox;

/// Show what would be written, and why; writes nothing
///
/// The exit code is 2 for an error, or a child that cannot be decided. With --cluster it is 1 if there are differences,
/// as for `kubectl diff`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trimtab plan -f bundle.yaml --plugin pinned-replicas.wasm
  trimtab plan -f bundle.yaml --cluster
  trimtab plan --cluster -A --plugin replicas.wasm --save cases
  kubectl get bundle,deploy,svc -o yaml --show-managed-fields | trimtab plan -f bundle.yaml --live -")]
pub struct Args {
    /// Parents, and objects that they read: a file, a folder, or - for standard input; may be repeated
    #[arg(short, long = "filename", value_name = "FILE", required_unless_present = "cluster")]
    files: Vec<PathBuf>,
    /// Read the subfolders of -f too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// The objects that exist already; may be repeated
    #[arg(long, value_name = "FILE", conflicts_with = "cluster")]
    live: Vec<PathBuf>,
    /// Read objects and Plugins from the cluster; without -f, plan every parent in the namespace
    #[arg(long)]
    cluster: bool,
    /// A plugin to use: NAME.wasm, its settings or Plugin manifest in NAME.yaml, or both; may be repeated
    #[arg(long = "plugin", value_name = "FILE")]
    plugins: Vec<PathBuf>,
    /// For objects that name none [default: that of the kubeconfig's context with --cluster, or else default]
    #[arg(short, long, value_parser = super::namespace)]
    namespace: Option<String>,
    /// Plan the parents of every namespace, and cluster-scoped ones
    #[arg(short = 'A', long, requires = "cluster", conflicts_with_all = ["namespace", "files"])]
    all_namespaces: bool,
    /// Write what the plugins saw into this folder as test cases, with Secrets masked
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (given, live) = (read_manifests(&args.files, args.recursive)?, read_export(&args.live)?);
    if given.iter().any(|object| object["apiVersion"] == names::API_VERSION && object["kind"] == "Plugin") {
        eprintln!("note: a Plugin in -f is only an object; to plan with it, give its file to --plugin");
    }
    let api = if args.cluster { Some(Api::connect().await?) } else { None };
    let namespace = args.namespace.as_deref().or(api.as_ref().map(|api| api.default_namespace())).unwrap_or("default");
    let sandbox = Sandbox::new()?;
    let (plugins, components) = load_plugins(&args.plugins, &sandbox, api.as_deref()).await?;

    let crds: Vec<Value> = plugins
        .registrations()
        .iter()
        .flat_map(|registration| &registration.plugin)
        .flat_map(|plugin| plugin.manifest.crds())
        .flatten()
        .collect();
    let memory = MemoryCluster::new(namespace, given.iter().chain(&live).chain(&crds));
    let mut cluster = Overlay::new(memory, api.clone().map(|api| api as _));
    cluster.learn_kinds(&given).await?;
    live.into_iter().try_for_each(|object| cluster.memory.add(object).map(drop))?;
    let parents = match &api {
        Some(api) if given.is_empty() => {
            stored_parents(api, &plugins, Some(namespace).filter(|_| !args.all_namespaces)).await?
        }
        _ => apply(given, &mut cluster, &plugins, namespace).await?,
    };

    let (ports, mut reports, mut captured) = (preview::ports(cluster), Vec::new(), Vec::new());
    for parent in &parents {
        for (registration, _) in plugins.controllers(&parent.reference.kind) {
            let planner = Planner::new(ports.clone(), plugins.clone());
            let plan = planner.plan(&registration.name, parent, None).await;
            captured.extend(args.save.iter().flat_map(|_| cases::capture(&plan, parent, planner.redactor())));
            if plan.lifecycle != Lifecycle::Finished || plan.writes().next().is_some() {
                reports.push(Report::new(&registration.name, parent, &plan, planner.redactor()));
            }
        }
    }
    let named: Vec<_> = args.plugins.iter().filter_map(|path| folder::name_of(path)).collect();
    let findings = match &api {
        Some(api) if args.files.is_empty() => {
            others_objects(api, &plugins, &named, Some(namespace).filter(|_| !args.all_namespaces)).await
        }
        _ => None,
    };
    match args.output {
        Format::Text => {
            print(if reports.is_empty() { "no controller acts on any object here\n" } else { "" })?;
            reports.iter().map(crate::preview::show).try_for_each(print)?;
            findings.iter().try_for_each(print)?;
        }
        Format::Json if findings.is_some() => print_json(&json!({"plans": reports, "audit": findings}))?,
        Format::Json => print_json(&json!({"plans": reports}))?,
    }
    if let Some(dir) = &args.save {
        save::save(dir, captured, &named, &sandbox, &plugins, &components).await?;
    }
    let differs = args.cluster && reports.iter().flat_map(|report| &report.writes).any(Planned::is_shown);
    let code = if reports.iter().any(Report::has_errors) { 2 } else { u8::from(differs) };
    Ok(code.max(findings.map_or(0, |it| it.exit_code())).into())
}

/// Judges the objects that exist by the admission rules among the `named` plugins. For the others, it says how to.
async fn others_objects(
    api: &Arc<Api>,
    plugins: &PluginSet,
    named: &[String],
    namespace: Option<&str>,
) -> Option<Findings> {
    let (given, loaded): (Vec<_>, Vec<_>) = rules_of(plugins).into_iter().partition(|rule| named.contains(&rule.name));
    if !loaded.is_empty() {
        let names = Vec::from_iter(loaded.iter().map(|rule| &*rule.name)).join(", ");
        eprintln!("note: these rules also act on what others write, which `trimtab audit --cluster` shows: {names}");
    }
    if given.is_empty() {
        return None;
    }
    Some(Auditor::new(given, api.clone(), exempt_namespaces(Some(api)).await).existing(api, namespace).await)
}

async fn stored_parents(api: &Api, plugins: &PluginSet, namespace: Option<&str>) -> Result<Vec<Arc<Object>>> {
    let mut parents = BTreeMap::new();
    for (_, controlled) in plugins.all_controllers() {
        let listed =
            match api.list(&Query { selector: controlled.selector(), ..Query::all(&controlled.kind, namespace) }).await
            {
                Err(ReadError::NotInstalled) => continue,
                listed => listed?,
            };
        parents.extend(listed.into_iter().map(|parent| (parent.reference.clone(), parent)));
    }
    Ok(parents.into_values().collect())
}

/// Puts the given objects into the cluster as `kubectl apply` would, and returns the parents among them.
async fn apply(
    mut given: Vec<Value>,
    cluster: &mut Overlay,
    plugins: &PluginSet,
    namespace: &str,
) -> Result<Vec<Arc<Object>>> {
    let is_parent =
        |object: &Value| ObjectRef::of(object).is_ok_and(|object| !plugins.controllers(&object.kind).is_empty());
    if !given.iter().any(is_parent) {
        eprintln!(
            "note: no plugin controls these kinds, so they are planned as the children of a Bundle that adopts them"
        );
        given = vec![preview::bundle_of(given, namespace)];
    }
    let mut parents = Vec::new();
    for object in given {
        let is_parent = is_parent(&object);
        let target = cluster.memory.stored(object.clone())?.reference.clone();
        let mut object = preview::as_applied(object, cluster.get(&target, None).await?.as_deref());
        if is_parent && object["metadata"]["uid"].is_null() {
            object["metadata"]["uid"] = cluster.memory.uid_of(&target).unwrap_or_else(|| "new".into()).into();
        }
        parents.extend(Some(cluster.memory.add(object)?).filter(|_| is_parent));
    }
    Ok(parents)
}
