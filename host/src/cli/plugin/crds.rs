//! Which of a plugin's CRDs `load` applies. A schema holds for every version of the plugin, and the API server drops the
//! fields that it lacks, upon which a controller would prune the children that they stood for.

use crate::cli::print;
use crate::cluster::Api;
use crate::model::{Kind, ObjectRef, Query, ReadError, crd::pruned_field};
use anyhow::{Result, bail};
use serde_json::Value;

/// A candidate may still be withdrawn, so it changes no CRD that is there.
pub async fn missing(api: &Api, crds: Vec<Value>) -> Result<Vec<Value>> {
    let mut missing = Vec::new();
    for crd in crds {
        let target = ObjectRef::of(&crd).map_err(anyhow::Error::msg)?;
        match api.get(&target, None).await? {
            Some(_) => {
                print(format!("Note: {target} stays as it is; a load without --shadow and --canary updates it\n"))?
            }
            None => missing.push(crd),
        }
    }
    Ok(missing)
}

pub async fn check_nothing_is_dropped(api: &Api, crds: &[Value]) -> Result<()> {
    for spec in crds.iter().map(|crd| &crd["spec"]) {
        for version in spec["versions"].as_array().into_iter().flatten() {
            let [group, name, kind] =
                [&spec["group"], &version["name"], &spec["names"]["kind"]].map(|it| it.as_str().unwrap_or_default());
            let objects = match api.list(&Query::all(&Kind::new(&format!("{group}/{name}"), kind), None)).await {
                Err(ReadError::NotInstalled | ReadError::ServedAs(_) | ReadError::Denied(_)) => continue,
                objects => objects?,
            };
            for object in objects {
                let only_spec = serde_json::json!({"spec": object.at("/spec")});
                let dropped = pruned_field(&version["schema"]["openAPIV3Schema"], &only_spec);
                if let Some(field) = dropped.filter(|_| !only_spec["spec"].is_null()) {
                    bail!("the new CRD would drop {} from {}; remove that field first", &field[1..], object.reference);
                }
            }
        }
    }
    Ok(())
}
