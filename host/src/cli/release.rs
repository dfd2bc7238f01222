//! `trimtab release`.

use super::print;
use crate::admission::{self, Phase};
use crate::cluster::{Api, Writer};
use crate::model::{Action, Object, Write, names};
use crate::planner::{ownership::Owner, record};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};

const TRIES: usize = 5;

/// Let go of a plugin's objects and leave them running, for uninstalling
///
/// It takes off the plugin's finalizers, inventories, ownerReferences and marks, and nothing else. Afterwards, deleting
/// the parents or their CRD deletes no child. Stop the host or unload the plugin first.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  trimtab release private-link --dry-run\n  trimtab release --all")]
pub struct Args {
    /// The controller plugin's name
    #[arg(required_unless_present = "all")]
    plugin: Option<String>,
    /// Every plugin, and the webhooks of admission
    #[arg(long, conflicts_with = "plugin")]
    all: bool,
    /// Only the objects in this namespace [default: the whole cluster]
    #[arg(short, long, value_parser = super::namespace)]
    namespace: Option<String>,
    /// List the objects, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let api = Api::connect().await?;
    let mut scan = api.scan(args.namespace.as_deref(), |object| args.next_change(object).is_some()).await?;
    // Children first: a parent that is being deleted goes as soon as its finalizer does.
    scan.objects.sort_by_key(|object| args.owner(object).is_none());
    let writer = Writer::new(api.clone(), || true);
    // First, since a webhook with no host behind it may deny the other writes.
    let webhooks = if args.all { args.withdraw_webhooks(&api, &writer).await } else { Ok(0) };
    let webhooks =
        webhooks.inspect_err(|error| scan.gaps.push(format!("webhook configurations: {error}"))).unwrap_or(0);
    for object in &scan.objects {
        if !args.dry_run {
            args.release(&api, &writer, object.clone())
                .await
                .with_context(|| format!("cannot release {}", object.reference))?;
        }
        print(format!("{} {}\n", if args.dry_run { "would release" } else { "released" }, object.reference))?;
    }
    if scan.objects.is_empty() && webhooks == 0 {
        print("nothing to release\n")?;
    } else if !args.dry_run {
        args.check_that_it_holds(&api, &scan.objects).await?;
    }
    ensure!(
        scan.gaps.is_empty(),
        "these could not be searched, and may still have marks:\n  {}",
        scan.gaps.join("\n  ")
    );
    Ok(())
}

impl Args {
    fn covers(&self, controller: &str) -> bool {
        self.plugin.as_ref().is_none_or(|plugin| plugin == controller)
    }

    /// Returns how many configurations had any.
    async fn withdraw_webhooks(&self, api: &Api, writer: &Writer) -> Result<usize> {
        let mut found = Vec::new();
        for phase in Phase::BOTH {
            match &self.namespace {
                // Someone who may write in one namespace alone cannot have registered any.
                Some(only) => found.extend(
                    api.get(&phase.target(&admission::name(std::slice::from_ref(only))), None).await.ok().flatten(),
                ),
                None => found.extend(api.list(&phase.all()).await?),
            }
        }
        let writes = Vec::from_iter(found.iter().filter_map(admission::withdrawal));
        for write in &writes {
            if !self.dry_run {
                writer.write(write).await?;
            }
            print(format!(
                "{} the webhooks of {}\n",
                if self.dry_run { "would remove" } else { "removed" },
                write.target
            ))?;
        }
        Ok(writes.len())
    }

    /// A ReplicaSet copies its Deployment's annotations, so the annotation alone does not make a child.
    fn owner(&self, object: &Object) -> Option<Owner> {
        let is_child =
            |owner: &Owner| object.meta.labels.contains_key(names::MANAGED_LABEL) || owner.is_attached(object);
        Owner::of(object).filter(|owner| self.covers(&owner.controller) && is_child(owner))
    }

    /// A patch that takes off some of what is left.
    fn next_change(&self, object: &Object) -> Option<Value> {
        if let Some(owner) = self.owner(object) {
            return Some(owner.releasing(object));
        }
        let is_covered =
            |name: &str, prefix: &str| name.strip_prefix(prefix).is_some_and(|controller| self.covers(controller));
        if let Some(key) = object.meta.annotations.keys().find(|key| is_covered(key, names::INVENTORY_PREFIX)) {
            return Some(json!({"metadata": {"annotations": {key: null}}}));
        }
        let is_ours = |finalizer: &&String| {
            is_covered(finalizer, names::FINALIZER_PREFIX) || is_covered(finalizer, names::HOLD_PREFIX)
        };
        record::finalizer_patch(object, object.meta.finalizers.iter().find(is_ours)?, false, false)
    }

    async fn release(&self, api: &Api, writer: &Writer, object: Arc<Object>) -> Result<()> {
        let (mut current, mut conflicts) = (Some(object), 0);
        while let Some((object, patch)) =
            current.and_then(|object| self.next_change(&object).map(|patch| (object, patch)))
        {
            match writer.write(&Write::patch(Action::Release, &object, patch, "trimtab".into(), "")).await {
                Ok(_) => {}
                Err(error) if matches!(error.code, 404 | 409) && conflicts < TRIES => conflicts += 1,
                Err(error) => return Err(error.into()),
            }
            // The answer to a patch that lets an object go still shows the object.
            current = api.get(&object.reference, None).await?;
            if current.as_ref().is_some_and(|after| after.meta.resource_version == object.meta.resource_version) {
                bail!("something in the cluster undoes the change");
            }
        }
        Ok(())
    }

    /// A host that still runs the plugin takes everything back at once.
    async fn check_that_it_holds(&self, api: &Api, released: &[Arc<Object>]) -> Result<()> {
        tokio::time::sleep(Duration::from_secs(1)).await;
        for object in released {
            if api.get(&object.reference, None).await?.is_some_and(|again| self.next_change(&again).is_some()) {
                bail!("a running host took {} back; stop it or unload the plugin, and release again", object.reference);
            }
        }
        Ok(())
    }
}
