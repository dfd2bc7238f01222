//! The example operators in `plugins/examples`.

mod api_gateway;
mod metrics_cluster;
mod office_hours;
mod service_per_pod;

use trimtab_tests::*;

fn file_of(example: &str, name: &str) -> Value {
    yaml(&std::fs::read_to_string(repository().join("plugins/examples").join(example).join(name)).expect(name))
}

/// A host that runs this example, and its sample object.
fn start_with(example: &str) -> (Namespace, Host, Value) {
    let ns = Cluster::shared().namespace();
    let host = Host::new(&ns).with_plugin(example).started();
    (ns, host, file_of(example, "sample.yaml"))
}
