//! A plugin that knows only `wit/0.1.0`, in `tests/guests/bare`.

use trimtab_tests::{objects::*, *};

fn stage() -> (Namespace, Host) {
    let ns = Cluster::shared().namespace();
    ns.apply(crd_with_status("Relic"));
    ns.list("relics");
    let host = Host::new(&ns).with_plugin("bare").started();
    (ns, host)
}

fn relic(act: &str) -> Value {
    custom("Relic", "old", json!({"act": act}))
}

#[test]
fn a_plugin_built_from_the_first_released_wit_alone_runs_in_both_roles() {
    let (ns, _host) = stage();
    let ready = ns.deploy(relic("none"));
    assert_eq!(ready["status"]["config"], json!({}));
    assert_eq!(ready["metadata"]["finalizers"].as_array().map(Vec::len), Some(1));
    ns.get("serviceaccount/keeper");

    ns.delete("relic/old");
    ns.wait_gone("relic/old");
    ns.wait_gone("serviceaccount/keeper");
}

#[test]
fn output_that_is_not_json_is_invalid_and_changes_nothing() {
    let (ns, host) = stage();
    ns.deploy(relic("none"));
    let mark = host.mark();
    for act in ["garble-plan", "garble-decision"] {
        ns.apply(relic(act));
        ns.wait_condition("relic/old", "Ready", "False", "PluginOutputInvalid");
    }
    assert_eq!(host.writes_to("serviceaccounts", mark), [""; 0]);
}
