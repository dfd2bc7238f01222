//! `trimtab plugin promote`.

use super::wait::Wait;
use crate::cli::print;
use crate::cluster::{Api, Writer};
use crate::planner::{Action, Write, status::patch_between};
use crate::plugins::Spec;
use crate::rollout::{self, status::Status};
use anyhow::{Context, Result};
use serde_json::json;

/// Make a Plugin's candidate its version for every object, and wait until it runs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trimtab plugin promote replicas")]
pub struct Args {
    /// The Plugin's name
    name: String,
    #[command(flatten)]
    wait: Wait,
}

pub async fn run(args: Args) -> Result<()> {
    let api = Api::connect().await?;
    let target = rollout::kind().named(None, &args.name);
    target.check().map_err(anyhow::Error::msg)?;
    let writer = Writer::new(api.clone(), || true);
    // A shadow's counts can change the Plugin between the read and the write.
    let mut conflicts = 0;
    let written = loop {
        let plugin = api.get(&target, None).await?.with_context(|| format!("{target} does not exist"))?;
        let (spec, status) = (Spec::of(&plugin), Status::of(&plugin));
        let candidate = spec.candidate.as_ref().with_context(|| format!("{target} has no candidate"))?;
        if let Some(trial) = status.candidate.filter(|trial| trial.tally.failed > 0 && conflicts == 0) {
            eprintln!(
                "warning: the candidate failed on {} object(s); `kubectl describe plugin {}` has samples",
                trial.tally.failed, args.name
            );
        }
        let patch = json!({"spec": patch_between(&plugin.field("spec"), json!(spec.for_candidate(candidate)))});
        match writer.write(&Write::patch(Action::Patch, &plugin, patch, "trimtab".into(), &args.name)).await {
            Err(error) if error.code == 409 && conflicts < 5 => conflicts += 1,
            written => break written?.unwrap_or(plugin),
        }
    };
    let has_waited = args.wait.until(&api, &written, "Ready").await?;
    print(format!("{target} is promoted{}\n", if has_waited { " and Ready" } else { "" }))
}
