//! `plugins/examples/reflector`.

use super::file_of;
use trimtab_tests::{objects::*, *};

const REFLECTION: &str = "reflection/registry";
const COPY: &str = "secret/registry";

#[test]
fn copies_follow_the_source_and_one_is_revoked_whatever_else_is_stalled() {
    let cluster = Cluster::start(Options { controllers: false, ..Options::default() });
    let source = cluster.namespace_named("default");
    let host = Host::new(&source).cluster_wide().with_plugin("reflector").started();
    let select = |ns: &Namespace, value: Value| {
        ns.set(&format!("namespace/{}", ns.name), "/metadata/labels/example.com~1registry", value);
    };
    let [first, second, last, denying, taken] = [(); 5].map(|()| cluster.namespace());
    [&source, &first, &second, &last].into_iter().for_each(|ns| select(ns, "true".into()));
    source.apply(secret("registry", "one"));
    source.list("reflections");
    assert_eq!(source.deploy(file_of("reflector", "sample.yaml"))["status"]["namespaces"], 3);
    let changed = source.apply(secret("registry", "two"));
    last.wait_field(COPY, "/data", changed["data"].clone());
    host.assert_quiet_across_restart();

    let _webhook = Webhook::denying(&denying, &["secrets"], |_| Some("no secrets here".into()));
    let theirs = taken.apply(secret("registry", "theirs"));
    [&denying, &taken].into_iter().for_each(|ns| select(ns, "true".into()));
    source.wait_condition(REFLECTION, "Stalled", "True", "has no owner");
    select(&first, Value::Null);
    first.wait_gone(COPY);

    source.delete(COPY);
    source.wait_condition(REFLECTION, "Ready", "False", "SourceMissing");
    select(&second, Value::Null);
    second.wait_gone(COPY);
    assert_eq!((last.field(COPY, "/data"), taken.get(COPY)), (changed["data"].clone(), theirs));
    select(&last, Value::Null);
    last.wait_gone(COPY);
}
