//! The controller of Bundles: the children are the manifests in the spec and in the Secrets that it names.

mod order;

use order::Ordered;
use std::borrow::Cow;
use trimtab_sdk::*;

/// Marks the Secrets that `trimtab bundle` makes. Its value is the Bundle's name.
const CHUNK_OF: &str = "trimtab.dev/chunk-of";

struct Bundle;

impl Controller for Bundle {
    fn describe(manifest: Manifest) -> Manifest {
        // The host narrows this to what each Bundle's author may do.
        let everything = Access::to("*", "*", &[Verb::Manage]).cluster_wide();
        manifest
            .controls_as("trimtab.dev/v1alpha1", "Bundle", "/spec/serviceAccountName")
            .access(everything)
            .reads("", "Secret")
            .limits("512Mi", "20s")
    }

    fn reconcile(bundle: &Value, cx: &Context) -> Result<Plan> {
        let (mut children, mut chunks) = (Ordered::default(), Vec::new());
        bundle.items("/spec/resources").iter().for_each(|manifest| children.add(Cow::Borrowed(manifest)));
        for source in bundle.items("/spec/resourcesFrom") {
            let secret = source_secret(bundle, source.text("/secretName"), cx)?;
            add_manifests(&mut children, &secret, cx)?;
            if secret.annotation(CHUNK_OF) == Some(bundle.name()) {
                chunks.push(secret);
            }
        }
        let missed = missed_chunks(bundle, &chunks, cx)?;
        let plan =
            children.into_plan().with_deletion_deadline(rules::parse_duration(bundle.text("/spec/deletionDeadline")));
        Ok(plan.children(chunks.iter().chain(&missed).map(as_child)))
    }
}

fn source_secret(bundle: &Value, name: &str, cx: &Context) -> Result<Value> {
    let missing = |what: &str| Err(Error::permanent("SourceMissing", format!("resourcesFrom: Secret {name} {what}")));
    match cx.get(&ObjectRef::new("v1", "Secret", name))? {
        None => missing("does not exist"),
        Some(secret) if has_content(&secret) => Ok(secret),
        Some(chunk) if chunk.annotation(CHUNK_OF).is_some() => missing("is empty; delete it, and apply the file again"),
        Some(secret) if bundle.annotation("trimtab.dev/allow-empty") == Some("true") => Ok(secret),
        // More likely made again by some other program, and not filled in yet, than meant to drop what it had.
        Some(_) => missing(
            "has no keys, or only blank ones; if that is meant, annotate this object trimtab.dev/allow-empty=true",
        ),
    }
}

/// A render that fails leaves a blank key.
fn has_content(secret: &Value) -> bool {
    let mut texts = secret.at("/data").as_object().into_iter().flatten().filter_map(|(_, text)| text.bytes(""));
    texts.any(|text| !text.trim_ascii().is_empty())
}

fn add_manifests(children: &mut Ordered, secret: &Value, cx: &Context) -> Result<()> {
    for (key, text) in secret.at("/data").as_object().into_iter().flatten() {
        let manifests = cx.parse_manifests(&text.bytes("").unwrap_or_default()).map_err(|error| {
            let message = format!("resourcesFrom: Secret {}, key {key}: {}", secret.name(), error.reason.message);
            Error::permanent(&error.reason.code, message)
        })?;
        manifests.map(Cow::Owned).for_each(|manifest| children.add(manifest));
    }
    Ok(())
}

/// A chunk becomes a child, so that it is pruned once it is superseded. Its data is never written.
fn as_child(chunk: &Value) -> Value {
    let annotations =
        json!({"trimtab.dev/adopt": "true", "trimtab.dev/create-only": "true", CHUNK_OF: chunk.annotation(CHUNK_OF)});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": chunk.name(), "annotations": annotations}})
}

/// Chunks that were superseded before any host saw them. They are adopted now, and so pruned next time.
/// A chunk that is no older than the current ones may belong to a version that is about to be applied.
fn missed_chunks(bundle: &Value, current: &[Value], cx: &Context) -> Result<Vec<Value>> {
    const CREATED: &str = "/metadata/creationTimestamp";
    let Some(newest) = current.iter().map(|chunk| chunk.text(CREATED)).max() else { return Ok(Vec::new()) };
    let query = Query::new("v1", "Secret")
        .labelled("trimtab.dev/managed=true")
        .with_field("/metadata/annotations/trimtab.dev~1chunk-of", bundle.name());
    let mut missed = cx.list(&query)?;
    missed.retain(|chunk| {
        chunk.annotation("trimtab.dev/owner").is_none()
            && chunk.text(CREATED) < newest
            && current.iter().all(|used| used.name() != chunk.name())
    });
    Ok(missed)
}

plugin!(controller: Bundle);

#[cfg(test)]
mod tests {
    use super::*;
    use trimtab_sdk::testing::Fake;

    #[test]
    fn a_missing_source_fails_the_plan_instead_of_shrinking_it() {
        let bundle = json!({"spec": {"resourcesFrom": [{"secretName": "more"}]}});
        assert_eq!(Fake::new().reconcile::<Bundle>(&bundle).unwrap_err().reason.code, "SourceMissing");
    }

    #[test]
    fn namespaces_get_an_early_wave() {
        let bundle = json!({"spec": {"resources": [{"apiVersion": "v1", "kind": "Namespace"}]}});
        let children = Fake::new().reconcile::<Bundle>(&bundle).unwrap().to_children();
        assert_eq!(children[0].annotation("trimtab.dev/wave"), Some("-1000"));
    }
}
