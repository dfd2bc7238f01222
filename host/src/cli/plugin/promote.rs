//! `trimtab plugin promote`.

use super::{edit, wait::Wait};
use crate::cli::print;
use crate::cluster::Api;
use crate::model::printable;
use crate::rollout;
use crate::rollout::status::{Status, Trial};
use anyhow::{Context, Result};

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
    let written = edit::spec(&api, &target, |spec| {
        let spec = spec.with_context(|| format!("{target} does not exist"))?;
        Ok(spec.for_candidate(spec.candidate.as_ref().with_context(|| format!("{target} has no candidate"))?))
    })
    .await?;
    if let Some(Trial { tally, .. }) = Status::of(&written).candidate.filter(|trial| trial.tally.failed > 0) {
        let sample = tally.samples.first().map(|sample| printable(sample, 512)).unwrap_or_default();
        eprintln!("warning: the candidate failed on {} object(s), such as {sample}", tally.failed);
    }
    let has_waited = args.wait.until(&api, &written, "Ready").await?;
    print(format!("{target} is promoted{}\n", if has_waited { " and Ready" } else { "" }))
}
