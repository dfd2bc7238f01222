//! The guards on plugins' requests, by the `private-link` example.

use super::outside::Mood;
use super::*;

const API: &str = "endpoint/api";

/// All that the plugin asks for in the cluster, and these origins.
fn grants_with(origins: &[&Outside]) -> Vec<Value> {
    let grant = |group, kind| json!({"apiGroups": [group], "kinds": [kind], "verbs": ["read", "hold"]});
    let origins = origins.iter().map(|granted| json!({"origins": [granted.origin]}));
    [grant("", "Secret"), grant("examples.trimtab.dev", "ControlPlane")].into_iter().chain(origins).collect()
}

fn grant_origins(host: &Host, outside: &Outside, origins: &[&Outside]) {
    let settings = json!({"config": {"origin": outside.origin}, "grants": grants_with(origins)});
    host.until_idle(|| host.put_file("private-link.yaml", settings.to_string()));
}

#[test]
fn only_granted_origins_get_requests_and_a_redirect_takes_no_credentials_to_another() {
    let (ns, host, outside) = private_link();
    let other = Outside::start();
    outside.turn(Mood::Redirecting(other.origin.clone()));
    grant_origins(&host, &outside, &[&other]);
    host.start();
    let said = ns.deploy_stalled(endpoint("api"));
    assert!(said.contains("needs the grant") && said.contains(&outside.origin), "{said}");
    assert_eq!(outside.books().requests, 0);

    grant_origins(&host, &outside, &[&outside]);
    let said = ns.wait_condition(API, "Stalled", "True", "a redirect needs the grant");
    assert!(said.contains(&other.origin), "{said}");
    assert_eq!(other.books().requests, 0);

    grant_origins(&host, &outside, &[&outside, &other]);
    ns.wait_condition(API, "Ready", "False", "answered 401");
    assert_eq!(other.books().requests_with_token, 0);
}

#[test]
fn endless_redirects_and_an_answer_that_is_too_large_fail_by_their_limits() {
    let (ns, host, outside) = private_link();
    outside.turn(Mood::Redirecting(outside.origin.clone()));
    host.start();
    ns.apply(endpoint("api"));
    ns.wait_condition(API, "Ready", "False", "the limit of 5 redirects");
    outside.turn(Mood::Flooding((1 << 20) + 1));
    ns.wait_condition(API, "Ready", "False", "the response is over the limit of 1 MiB");
    outside.turn(Mood::Flooding(1 << 20));
    ns.wait_ready(API);
}

#[test]
fn a_stalled_service_delays_no_other_plugin_and_its_requests_time_out() {
    /// As many as one plugin has calls at once.
    const ENDPOINTS: usize = 16;
    let (ns, host, outside) = private_link();
    outside.turn(Mood::StallingAfter(0));
    host.start();
    ns.apply((0..ENDPOINTS).map(|index| endpoint(&format!("e{index}"))).collect::<Vec<_>>());
    eventually("a Bundle to be served while the same requests stay stalled", || {
        outside.wait("every Endpoint to wait at once", |books| books.stalled == ENDPOINTS);
        let requests = outside.books().requests;
        ns.deploy(bundle("app", config_map("round", &requests.to_string())));
        let books = outside.books();
        (books.requests == requests && books.stalled == ENDPOINTS).then_some(()).ok_or("some ended first".into())
    });
    ns.wait_condition("endpoint/e0", "Ready", "False", "no answer within the limit of 10s");
}

#[test]
fn a_shadow_sends_nothing() {
    let ns = Cluster::start(Options { controllers: false, crds: true }).namespace();
    let (outside, other) = (Outside::start(), Outside::start());
    // The Endpoint never settles, so each version has requests to make.
    outside.turn(Mood::Answering("endpoints", 503));
    install_private_link(&ns);
    let _host = Host::new(&ns).cluster_wide().started();
    let source = upload(&ns, "private-link");
    let version =
        |to: &Outside| json!({"source": source, "config": {"origin": to.origin}, "grants": grants_with(&[to])});
    let plugin = object("trimtab.dev/v1alpha1", "Plugin", "private-link").with("/spec", version(&outside));
    ns.deploy(plugin.clone());
    ns.apply(endpoint("api"));
    ns.wait_condition(API, "Ready", "False", "answered 503");

    ns.apply(plugin.with("/spec/candidate", version(&other)));
    ns.wait_field("plugin/private-link", "/status/candidate/agreed", 1);
    assert_eq!(other.books().requests, 0);
}

#[test]
fn a_plan_sends_nothing() {
    let (ns, host, outside) = private_link();
    host.start();
    ns.deploy(endpoint("api"));
    host.stop();
    let requests = outside.books().requests;

    let changed = endpoint("api").with("/metadata/namespace", ns.name.as_str()).with("/spec/hostnames", json!(["new"]));
    let (file, plugin) = (host.plugins.with_file_name("changed.json"), host.plugins.join("private-link.wasm"));
    std::fs::write(&file, changed.to_string()).unwrap();
    let output = ns.trimtab(&["plan", "--cluster", "-f", file.to_str().unwrap(), "--plugin", plugin.to_str().unwrap()]);
    assert!(output.stdout.contains("a preview sends no requests"), "{output:?}");
    assert_eq!(outside.books().requests, requests);
}

#[test]
fn credentials_that_the_service_quotes_reach_no_log_status_or_event() {
    let (ns, mut host, outside) = private_link();
    host.env.push(("RUST_LOG".into(), "info,trimtab=trace".into()));
    host.start();
    ns.deploy(endpoint("api"));
    outside.turn(Mood::Answering("endpoints", 500));
    ns.delete(API);
    ns.wait_condition(API, "Ready", "False", "no luck for Bearer");
    host.settle();
    for said in [host.log(), ns.get(API).to_string(), format!("{:?}", ns.list("events"))] {
        assert!(!said.contains(TOKEN), "{said}");
    }
}
