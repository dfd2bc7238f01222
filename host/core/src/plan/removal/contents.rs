//! What Kubernetes deletes along with a Namespace or a CRD.

use crate::finding::Finding;
use crate::model::{Action, GroupKind, Kind, Object, Op, Propagation, Query, ReadError, selector};
use crate::plan::parent::Parent;
use crate::plan::steps;
use std::collections::BTreeSet;

/// Asks the guards about every parent's children that would go with this object.
pub async fn ask_guards(parent: &Parent, object: &Object) -> Result<(), Finding> {
    let target = &object.reference;
    let claims = || {
        let plugins = parent.calls.all_plugins().registrations();
        plugins.iter().flat_map(|it| it.rule_claims()).filter(|claim| claim.is_guard())
    };
    let (kinds, namespace) = if target.kind.is_crd() {
        let kind = defined_by(object);
        (BTreeSet::from_iter(claims().filter(|claim| claim.covers(&kind)).map(|_| kind.clone())), None)
    } else if target.kind.is("", "Namespace") {
        let named = claims()
            .flat_map(|claim| &claim.kinds)
            .map(|served| &served.kind)
            .filter(|it| it.group != "*" && it.kind != "*");
        (named.map(GroupKind::at_v1).collect(), Some(&*target.name))
    } else {
        return Ok(());
    };
    for kind in kinds {
        let list = async |kind: &Kind| {
            if namespace.is_some() && !parent.reads().kind_info(kind).await?.is_namespaced {
                return Ok(Vec::new());
            }
            parent.reads().list(&Query { selector: selector::managed(), ..Query::all(kind, namespace) }).await
        };
        let children = match list(&kind).await {
            Err(ReadError::NotInstalled) => continue,
            Err(ReadError::ServedAs(api_version)) => list(&Kind::new(&api_version, &kind.name)).await?,
            listed => listed?,
        };
        for child in children.iter().filter(|child| !child.is_terminating()) {
            let delete = Op::Delete(Propagation::Background);
            let write = parent.write(&child.reference, None, Action::Delete, Some(child), delete);
            steps::review(parent, write).await.map_err(|mut finding| {
                finding.reason.message = format!("{} would go with it: {}", child.reference, finding.reason.message);
                finding
            })?;
        }
    }
    Ok(())
}

/// Returns the kind that a CRD defines, at a version that is served.
pub fn defined_by(crd: &Object) -> Kind {
    let spec = crd.at("/spec");
    let served = spec["versions"].as_array().into_iter().flatten().find(|version| version["served"] == true);
    let [group, version, kind] = [&spec["group"], &served.unwrap_or_default()["name"], &spec["names"]["kind"]]
        .map(|text| text.as_str().unwrap_or_default());
    Kind::new(&format!("{group}/{version}"), kind)
}
