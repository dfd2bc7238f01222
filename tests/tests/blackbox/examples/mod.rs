//! The example operators in `plugins/examples`.

mod api_gateway;
mod cron;
mod database;
mod metrics_cluster;
mod office_hours;
mod reflector;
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

fn assert_passes_its_cases(example: &str) {
    let cases = repository().join("plugins/examples").join(example).join("cases");
    trimtab(&["plugin", "test", "--plugin", &plugin_file(example), cases.to_str().unwrap()]).success();
}
