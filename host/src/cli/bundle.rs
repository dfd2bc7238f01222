//! `trimtab bundle`.

use crate::model::{ObjectRef, limits, manifests, names, sha256};
use crate::planner::is_within_edit_role;
use crate::preview::FileWorld;
use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

/// Client-side `kubectl apply` copies an object into an annotation, and those may take 256 KiB. These sizes leave room
/// for that, and for base64.
const INLINE_BYTES: usize = 200 * limits::KIB;
const CHUNK_BYTES: usize = 180 * limits::KIB;
const SECRET_BYTES: usize = limits::MIB;

/// Print a Bundle of some manifests
///
/// Secrets, and manifests too large for one object, go into compressed Secrets that the Bundle names.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trimtab bundle shop -f manifests/ | kubectl apply --server-side -f -
  helm template shop ./chart | trimtab bundle shop -f - --adopt | kubectl apply --server-side -f -")]
pub struct Args {
    /// The Bundle's name
    #[arg(value_parser = object_name)]
    name: String,
    /// A file, a folder, or - for standard input; may be repeated
    #[arg(short, long = "filename", value_name = "FILE|DIR|-", required = true)]
    files: Vec<PathBuf>,
    /// The Bundle's namespace [default: wherever it is applied]
    #[arg(short, long, value_parser = super::namespace)]
    namespace: Option<String>,
    /// The account to write as; needed for RBAC, cluster-scoped objects and other namespaces
    #[arg(long, value_name = "SA", value_parser = object_name)]
    service_account: Option<String>,
    /// Take over objects that exist already and have no owner
    #[arg(long)]
    adopt: bool,
}

fn object_name(text: &str) -> Result<String, &'static str> {
    let is_valid = text.len() <= 253 && text.split('.').all(names::is_dns_label);
    if is_valid { Ok(text.into()) } else { Err("a name is lowercase letters, digits, dashes and dots") }
}

pub fn run(args: Args) -> Result<()> {
    let mut resources = super::input::read_manifests(&args.files)?;
    resources.retain(|manifest| !is_helm_hook(manifest));
    args.check(&resources)?;
    for manifest in &mut resources {
        if is_kept_by_others(manifest) && manifest["metadata"]["annotations"][names::ON_REMOVE].is_null() {
            annotate(manifest, names::ON_REMOVE, "keep");
        }
        if args.adopt {
            annotate(manifest, names::ADOPT, "true");
        }
    }

    // A Bundle is readable by more people than a Secret is.
    let (mut moved, mut inline): (Vec<_>, Vec<_>) =
        resources.into_iter().partition(|manifest| manifest["kind"] == "Secret");
    if serde_json::to_vec(&inline)?.len() > INLINE_BYTES {
        moved.append(&mut inline);
    }
    let mut objects: Vec<Value> = pack(&moved)?.iter().map(|chunk| args.chunk(chunk)).collect();
    let sources: Vec<Value> = objects.iter().map(|chunk| json!({"secretName": chunk["metadata"]["name"]})).collect();
    let some = |list: Vec<Value>| Some(list).filter(|list| !list.is_empty());
    let mut spec =
        json!({"resources": some(inline), "resourcesFrom": some(sources), "serviceAccountName": args.service_account});
    spec.as_object_mut().into_iter().for_each(|spec| spec.retain(|_, value| !value.is_null()));
    // Last, so that its chunks exist by the time that it names them.
    objects.push(json!({"apiVersion": names::API_VERSION, "kind": "Bundle", "metadata": args.metadata(&args.name), "spec": spec}));

    let documents = objects.iter().map(manifests::to_yaml).collect::<Result<Vec<_>>>()?;
    Ok(std::io::stdout().write_all(documents.join("---\n").as_bytes())?)
}

impl Args {
    fn check(&self, resources: &[Value]) -> Result<()> {
        ensure!(!resources.is_empty(), "there are no manifests in the input");
        ensure!(
            resources.len() <= limits::CHILDREN,
            "{} manifests are over the limit of {} children",
            resources.len(),
            limits::CHILDREN
        );
        let home = self.namespace.as_deref().unwrap_or_default();
        let world = FileWorld::new(home, resources);
        let (mut seen, mut beyond) = (BTreeSet::new(), None);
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
                world.is_namespaced(&target.kind).then(|| target.namespace.clone().unwrap_or_else(|| home.into()));
            // Without -n, any namespace may turn out to be the Bundle's own.
            let home = self.namespace.clone().or(target.namespace.clone()).unwrap_or_default();
            beyond = beyond.or((!is_within_edit_role(&target, &home)).then(|| shown.clone()));
            ensure!(seen.insert(target), "{shown} is listed twice");
        }
        if let Some(example) = beyond.filter(|_| self.service_account.is_none()) {
            eprintln!("warning: objects such as {example} need --service-account");
        }
        Ok(())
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

    fn metadata(&self, name: &str) -> Value {
        self.namespace
            .as_ref()
            .map_or_else(|| json!({"name": name}), |namespace| json!({"name": name, "namespace": namespace}))
    }

    /// Named after its content, so that a Bundle never sees a mix of two versions.
    fn chunk(&self, gzipped: &[u8]) -> Value {
        let hash = sha256([self.name.as_bytes(), gzipped].concat());
        let prefix = self.name[..self.name.len().min(200)].trim_end_matches(['.', '-']);
        let mut metadata = self.metadata(&format!("{prefix}-{}", &hash[..16]));
        metadata["labels"][names::MANAGED_LABEL] = "true".into();
        metadata["annotations"][names::CHUNK_OF] = self.name.clone().into();
        let data = json!({"manifests.json.gz": BASE64_STANDARD.encode(gzipped)});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "trimtab.dev/manifests", "immutable": true, "data": data})
    }
}

fn is_helm_hook(manifest: &Value) -> bool {
    let is_hook = !manifest["metadata"]["annotations"]["helm.sh/hook"].is_null();
    if let Some(hook) = ObjectRef::of(manifest).ok().filter(|_| is_hook) {
        eprintln!("warning: skipped {hook}, which is a Helm hook");
    }
    is_hook
}

/// Whether Helm, Flux or Argo CD is told not to delete it unasked.
fn is_kept_by_others(manifest: &Value) -> bool {
    const KEEPING: [(&str, &str, &[&str]); 4] = [
        ("annotations", "helm.sh/resource-policy", &["keep"]),
        ("annotations", "kustomize.toolkit.fluxcd.io/prune", &["disabled"]),
        ("labels", "kustomize.toolkit.fluxcd.io/prune", &["disabled"]),
        (
            "annotations",
            "argocd.argoproj.io/sync-options",
            &["prune=false", "prune=confirm", "delete=false", "delete=confirm"],
        ),
    ];
    KEEPING.iter().any(|(map, key, words)| {
        let value = manifest["metadata"][map][key].as_str().unwrap_or_default().to_ascii_lowercase();
        value.split(',').any(|word| words.contains(&&*word.replace(char::is_whitespace, "")))
    })
}

fn annotate(manifest: &mut Value, key: &str, value: &str) {
    json_patch::merge(manifest, &json!({"metadata": {"annotations": {key: value}}}));
}

/// Gzip members in a row are one gzip file, so each manifest is compressed alone and chunks fill up by known sizes.
fn pack(manifests: &[Value]) -> Result<Vec<Vec<u8>>> {
    let mut chunks: Vec<Vec<u8>> = Vec::new();
    for manifest in manifests {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(format!("{manifest}\n").as_bytes())?;
        let member = encoder.finish()?;
        let target = ObjectRef::of(manifest).map_err(anyhow::Error::msg)?;
        ensure!(member.len() <= SECRET_BYTES, "{target} is over a Secret's limit of 1 MiB even when compressed");
        match chunks.last_mut().filter(|chunk| chunk.len() + member.len() <= CHUNK_BYTES) {
            Some(chunk) => chunk.extend(member),
            None => chunks.push(member),
        }
    }
    Ok(chunks)
}
