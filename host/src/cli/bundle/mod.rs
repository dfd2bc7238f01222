//! `trimtab bundle`.

mod account;
mod chart;
mod chunks;
mod helm;
mod hooks;
mod kinds;
mod other_tools;

use super::bundle::account::Account;
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use trimtab_core::memory::MemoryCluster;
use trimtab_core::model::inventory::{Entry, Inventory};
use trimtab_core::model::{ObjectRef, limits, manifests, names};
use trimtab_core::plan::is_within_edit_role;

/// Print a Bundle of some manifests
///
/// Secrets, and manifests too large for one object, go into compressed Secrets that the Bundle names.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trimtab bundle shop -f manifests/ | kubectl apply --server-side -f -
  trimtab bundle shop -n shop --chart ./chart --create-account shop-deployer -- --values production.yaml
  helm get manifest shop -n shop | trimtab bundle shop -n shop -f - --adopt")]
pub struct Args {
    /// The Bundle's name
    #[arg(value_parser = object_name)]
    name: String,
    /// A file, a folder, or - for standard input; may be repeated
    #[arg(short, long = "filename", value_name = "FILE|DIR|-", required_unless_present = "chart")]
    files: Vec<PathBuf>,
    /// Read the subfolders of -f too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// A Helm chart, rendered against the cluster as an install, or as an upgrade once it is installed
    #[arg(long)]
    chart: Option<String>,
    /// The Bundle's namespace [default: wherever it is applied, or with --chart that of the kubeconfig's context]
    #[arg(short, long, value_parser = super::namespace)]
    namespace: Option<String>,
    /// The account to write as; needed for RBAC, cluster-scoped objects and other namespaces
    #[arg(long, value_name = "SA", value_parser = object_name)]
    service_account: Option<String>,
    /// As --service-account, and also print that account, with the least rights that the manifests need
    #[arg(long, value_name = "SA", value_parser = object_name, conflicts_with = "service_account")]
    create_account: Option<String>,
    /// Run Helm's and Argo CD's hooks, which is the default
    #[arg(long, conflicts_with = "no_hooks")]
    hooks: bool,
    /// Leave hooks out
    #[arg(long)]
    no_hooks: bool,
    /// Take over objects that exist already and have no owner
    #[arg(long)]
    adopt: bool,
    /// Flags for `helm template`, such as --values and --version
    #[arg(last = true, requires = "chart")]
    helm_flags: Vec<String>,
}

fn object_name(text: &str) -> Result<String, &'static str> {
    let why = "a name is at most 253 lowercase letters, digits, dashes and dots";
    if names::is_dns_subdomain(text) { Ok(text.into()) } else { Err(why) }
}

pub fn run(mut args: Args) -> Result<()> {
    let mut resources = super::files::read_manifests(&args.files, args.recursive)?;
    if let Some(chart) = &args.chart {
        let (name, namespace, helm_flags) = (&args.name, args.namespace.as_deref(), &args.helm_flags);
        let release = chart::Release { name, namespace, chart, helm_flags, adopts: args.adopt };
        let (namespace, rendered) = super::block_on(release.render())?;
        ensure!(!rendered.is_empty(), "{chart}: there are no manifests in it");
        args.namespace = Some(namespace);
        resources.extend(rendered);
    }
    let home = args.namespace.as_deref();
    if args.no_hooks {
        hooks::skip(&mut resources);
    } else {
        hooks::into_waves(&mut resources)?;
    }
    for manifest in &mut resources {
        other_tools::translate(manifest)?;
        if args.adopt {
            annotate(manifest, names::ADOPT, "true");
        }
    }
    let mut inventory = args.check(&resources)?;

    let mut account = args.create_account.as_deref().map(|name| Account::new(name, &args.name, home));
    let mut objects = account.as_mut().map(|it| provide_for(it, &mut resources)).transpose()?.unwrap_or_default();
    let (chunks, inline) = chunks::split(resources, &args.name, home)?;
    inventory.children.extend(chunks.iter().flat_map(ObjectRef::of).map(|chunk| (chunk, Entry::default())));
    ensure_fits(&inventory)?;
    if let Some(mut account) = account {
        chunks.iter().for_each(|chunk| account.adopt_chunk(chunk));
        objects.extend(account.into_objects());
    }
    let sources: Vec<Value> = chunks.iter().map(|chunk| json!({"secretName": chunk["metadata"]["name"]})).collect();
    let some = |list: Vec<Value>| Some(list).filter(|list| !list.is_empty());
    let mut spec =
        json!({"resources": some(inline), "resourcesFrom": some(sources), "serviceAccountName": args.account()});
    spec.as_object_mut().into_iter().for_each(|spec| spec.retain(|_, value| !value.is_null()));
    objects.extend(chunks);
    // Last, so that its account and its chunks exist by the time that it names them.
    objects.push(json!({"apiVersion": names::API_VERSION, "kind": "Bundle", "metadata": metadata(&args.name, home), "spec": spec}));

    let documents = objects.iter().map(manifests::to_yaml).collect::<Result<Vec<_>>>()?;
    Ok(std::io::stdout().write_all(documents.join("---\n").as_bytes())?)
}

/// Gives the account its rights. Returns the Bundle's own Namespaces that have to exist before the roles in them.
fn provide_for(account: &mut Account, resources: &mut [Value]) -> Result<Vec<Value>> {
    let kinds = super::block_on(async { Ok(kinds::resources_of(resources).await) })?;
    resources.iter().try_for_each(|manifest| account.manage(manifest, &kinds))?;
    let mut namespaces = Vec::new();
    for manifest in resources.iter_mut().filter(|it| it["apiVersion"] == "v1" && it["kind"] == "Namespace") {
        if let Some(name) = manifest["metadata"]["name"].as_str().filter(|name| account.reaches(name)) {
            let mut bare = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            // Otherwise `kubectl delete -f` of this output would delete what the Bundle keeps.
            if annotation(manifest, names::ON_REMOVE) != "delete" {
                annotate(&mut bare, names::PREVENT_DELETION, "true");
            }
            namespaces.push(bare);
            annotate(manifest, names::ADOPT, "true");
        }
    }
    Ok(namespaces)
}

fn ensure_fits(inventory: &Inventory) -> Result<()> {
    let (count, size) = (inventory.children.len(), inventory.to_annotation().map_or(0, |text| text.len()));
    ensure!(
        size <= limits::INVENTORY_BYTES,
        "the names of {count} objects take {} KiB, over the limit of {} KiB for one parent's inventory; split them among Bundles",
        size.div_ceil(limits::KIB),
        limits::INVENTORY_BYTES / limits::KIB
    );
    Ok(())
}

impl Args {
    fn account(&self) -> Option<&str> {
        self.service_account.as_deref().or(self.create_account.as_deref())
    }

    /// Checks the manifests against the limits, and returns the inventory that the host would store.
    fn check(&self, resources: &[Value]) -> Result<Inventory> {
        ensure!(!resources.is_empty(), "there are no manifests in the input");
        ensure!(
            resources.len() <= limits::CHILDREN,
            "{} manifests are over the limit of {} children",
            resources.len(),
            limits::CHILDREN
        );
        let home = self.namespace.as_deref().unwrap_or_default();
        let cluster = MemoryCluster::new(home, resources);
        let (mut inventory, mut listed, mut beyond) = (Inventory::default(), BTreeMap::new(), None);
        for manifest in resources {
            let mut target = ObjectRef::of(manifest).map_err(anyhow::Error::msg)?;
            let size = serde_json::to_vec(manifest)?.len();
            ensure!(
                size <= limits::OBJECT_BYTES,
                "{target} is over the limit of {} MiB for one object",
                limits::OBJECT_BYTES / limits::MIB
            );
            let shown = target.to_string();
            ensure!(
                !self.is_own_output(&target, manifest),
                "{shown} is the output of an earlier `trimtab bundle {}`, and a Bundle cannot contain itself; take it out of the input",
                self.name
            );
            target.namespace =
                cluster.is_namespaced(&target.kind).then(|| target.namespace.clone().unwrap_or_else(|| home.into()));
            // Without -n, any namespace may turn out to be the Bundle's own.
            let home = self.namespace.clone().or(target.namespace.clone()).unwrap_or_default();
            beyond = beyond.or((!is_within_edit_role(&target, &home)).then(|| shown.clone()));
            let is_account = target.kind.is("", "ServiceAccount") && target.namespace() == Some(&home);
            ensure!(
                !is_account || self.create_account.as_ref() != Some(&target.name),
                "{shown} is among the manifests, and would give its Pods the Bundle's rights; choose another name for --create-account"
            );
            let entry = Entry { wave: other_tools::number(manifest, names::WAVE)?.unwrap_or(0), ..Entry::default() };
            inventory.children.insert(target.clone(), entry);
            // An object may be a hook several times, and plain once.
            let role = annotation(manifest, names::HOOK).as_str().map(|events| events.starts_with("plain="));
            let earlier = listed.entry(target).or_insert_with(Vec::new);
            let clashes =
                |other: &Option<bool>| other.is_none() || role.is_none() || (*other == role && role == Some(true));
            ensure!(!earlier.iter().any(clashes), "{shown} is listed twice");
            earlier.push(role);
        }
        if let Some(example) = beyond.filter(|_| self.account().is_none()) {
            eprintln!("warning: objects such as {example} need --service-account or --create-account");
        }
        Ok(inventory)
    }

    fn is_own_output(&self, target: &ObjectRef, manifest: &Value) -> bool {
        let is_bundle = target.kind.is(names::GROUP, "Bundle") && target.name == self.name;
        let is_chunk =
            target.kind.is("", "Secret") && manifest["metadata"]["annotations"][names::CHUNK_OF] == *self.name;
        // Without -n, any namespace may turn out to be the Bundle's own.
        let is_elsewhere =
            target.namespace.as_ref().zip(self.namespace.as_ref()).is_some_and(|(its, ours)| its != ours);
        (is_bundle || is_chunk) && !is_elsewhere
    }
}

fn metadata(name: &str, namespace: Option<&str>) -> Value {
    namespace.map_or_else(|| json!({"name": name}), |namespace| json!({"name": name, "namespace": namespace}))
}

/// Joins two parts into a valid name, however long the first is.
fn suffixed(name: &str, suffix: &str) -> String {
    format!("{}-{suffix}", name[..name.len().min(200)].trim_end_matches(['.', '-']))
}

fn annotation<'a>(manifest: &'a Value, key: &str) -> &'a Value {
    &manifest["metadata"]["annotations"][key]
}

fn annotate_unless_set(manifest: &mut Value, key: &str, value: &str) {
    if annotation(manifest, key).is_null() {
        annotate(manifest, key, value);
    }
}

fn annotate(manifest: &mut Value, key: &str, value: &str) {
    json_patch::merge(manifest, &json!({"metadata": {"annotations": {key: value}}}));
}
