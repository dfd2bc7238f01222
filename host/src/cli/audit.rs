//! `trimtab audit`.

use super::files::read_with;
use super::input::{load_rules, note_missing_kinds};
use super::{Format, print, print_json};
use crate::audit::once::{Auditor, Findings, exempt_namespaces};
use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use trimtab_cluster::Api;
use trimtab_core::memory::{MemoryCluster, Overlay};
use trimtab_core::model::{Kind, ReadError, manifests};
use trimtab_core::plugins::Registration;
use trimtab_core::ports::Server;
use trimtab_sandbox::Sandbox;

/// Show what rules make of objects, as admission would; writes nothing
///
/// The exit code is 0 if there is no finding, 1 for a refusal or an amendment, and 2 for an error.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trimtab audit --cluster -A --plugin pinned-images.yaml
  helm template shop ./chart | trimtab audit -f - --plugin pinned-images.yaml
  trimtab audit -f manifests/ --cluster")]
pub struct Args {
    /// The objects to judge, and those that rules read: a file, a folder, or - for standard input; may be repeated
    #[arg(short, long = "filename", value_name = "FILE", required_unless_present = "cluster")]
    files: Vec<PathBuf>,
    /// Read the subfolders of -f too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// Read objects and rules from the cluster; without -f, judge the objects that exist in the namespace
    #[arg(long)]
    cluster: bool,
    /// A rule: its Plugin manifest in NAME.yaml, NAME.wasm, or both; may be repeated [default: the cluster's rules
    /// that have `admission`]
    #[arg(long = "plugin", value_name = "FILE", required_unless_present = "cluster")]
    plugins: Vec<PathBuf>,
    /// For objects that name none [default: that of the kubeconfig's context with --cluster, or else default]
    #[arg(short, long, value_parser = super::namespace)]
    namespace: Option<String>,
    /// Judge the objects of every namespace, and cluster-scoped ones
    #[arg(short = 'A', long, requires = "cluster", conflicts_with_all = ["namespace", "files"])]
    all_namespaces: bool,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let api = if args.cluster { Some(Api::connect().await?) } else { None };
    let namespace = args.namespace.as_deref().or(api.as_ref().map(|api| api.default_namespace())).unwrap_or("default");
    let plugins = load_rules(&args.plugins, &Sandbox::new()?, api.as_deref()).await?;
    let rules = plugins.rules();
    ensure!(!rules.is_empty(), "the cluster has no rule with admission; name one with --plugin");
    let exempt = exempt_namespaces(api.as_deref()).await;
    if exempt.iter().any(|it| it == namespace) && !args.all_namespaces {
        eprintln!("note: admission does not act in {namespace}, so its objects are not judged");
    }
    let findings = match &api {
        Some(api) if args.files.is_empty() => {
            note_missing_kinds(api, &rules).await?;
            let found = api.get(&Kind::new("v1", "Namespace").named(None, namespace), None).await;
            ensure!(args.all_namespaces || !matches!(found, Ok(None)), "the namespace {namespace} does not exist");
            Auditor::new(rules, api.clone(), exempt)
                .existing(api, Some(namespace).filter(|_| !args.all_namespaces))
                .await
        }
        _ => of_files(&args, rules, api.clone(), namespace, exempt).await?,
    };
    for rule in findings.idle_rules() {
        eprintln!("note: rule {rule} judged nothing, since no object has its kinds and is in its scope");
    }
    match args.output {
        Format::Text => print(&findings)?,
        Format::Json => print_json(&findings)?,
    }
    Ok(findings.exit_code().into())
}

async fn of_files(
    args: &Args,
    rules: Vec<&Registration>,
    api: Option<Arc<Api>>,
    namespace: &str,
    exempt: Vec<String>,
) -> Result<Findings> {
    let given = read_with(manifests::parse_to_create, &args.files, args.recursive)?;
    if given.iter().any(|object| object["kind"] == "Bundle") {
        eprintln!("note: a Bundle's manifests are not judged here; `trimtab plan` judges those");
    }
    let mut cluster = Overlay::new(MemoryCluster::new(namespace, &given), api.clone().map(|api| api as _));
    cluster.learn_kinds(&given).await?;
    let mut objects = Vec::new();
    for object in given {
        let object = cluster.memory.add(object)?;
        let old = match &api {
            Some(api) => match api.get(&object.reference, None).await {
                Err(ReadError::NotInstalled) => None,
                found => found.with_context(|| object.reference.to_string())?,
            },
            None => None,
        };
        objects.push((object, old));
    }
    // An object is written into a namespace that exists, and that has at least the label of its name.
    for name in objects.iter().filter_map(|(object, _)| object.reference.namespace()) {
        let found = cluster.get(&Kind::new("v1", "Namespace").named(None, name), None).await?;
        if found.is_none() && rules.iter().any(|rule| !rule.scope.namespaces.selects_all()) {
            eprintln!("note: the Namespace {name} is not given, so a rule's scope sees no label of it but its name");
        }
        let mut namespace = found.map_or_else(|| json!({"apiVersion": "v1", "kind": "Namespace"}), |it| it.value());
        let labels = json!({"kubernetes.io/metadata.name": name});
        json_patch::merge(&mut namespace, &json!({"metadata": {"name": name, "labels": labels}}));
        cluster.memory.add(namespace)?;
    }
    Ok(Auditor::new(rules, Arc::new(cluster), exempt).coming(objects).await)
}
