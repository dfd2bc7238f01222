//! Requests to Pods and Services. Their addresses are on loopback here.

use super::*;
use axum::{Router, response::Redirect};

/// What the guest gets for each request.
fn answers(ns: &Namespace, requests: Value) -> Vec<String> {
    serde_json::from_value(ns.deploy(home(json!({"requests": requests})))["status"]["answers"].take()).unwrap()
}

fn pod(ns: &Namespace, manifest: Value) -> String {
    let target = target_of(&ns.apply(manifest));
    ns.wait_until(&target, "to have an address", |it| it["status"]["podIP"].is_string())["status"]["podIP"]
        .as_str()
        .unwrap()
        .into()
}

fn saying(text: &'static str) -> Router {
    Router::new().route("/away", axum::routing::any(Redirect::temporary("/"))).fallback(async move || text)
}

#[test]
fn a_pod_and_a_service_are_reached_at_their_own_addresses_whatever_the_url_says() {
    let (ns, _host) = stage();
    let (port, pod_ip) = (free_port(), pod(&ns, bare_pod("db-0", "loopback:1")));
    let service_ip = ns.apply(service("db").with("/spec/ports/0/port", port))["spec"]["clusterIP"].take();
    let _servers = [(&*pod_ip, "pod"), (service_ip.as_str().unwrap(), "service"), ("127.0.0.1", "elsewhere")]
        .map(|(address, text)| Server::plain((address, port), saying(text)));
    let to = |kind, name, url: &str| json!({"peer": named(kind, name), "url": url.replace("PORT", &port.to_string())});
    let requests = json!([
        to("Pod", "db-0", "http://localhost:PORT/"),
        to("Service", "db", "http://DB.example.:PORT/"),
        to("Pod", "db-0", "http://db:PORT/away"),
    ]);
    assert_eq!(answers(&ns, requests), ["200 pod", "200 service", "307 "]);
}

#[test]
fn nothing_but_a_granted_pod_or_a_service_of_pods_is_a_peer() {
    let (ns, host) = stage();
    let port = free_port();
    let served = |name| service(name).with("/spec/ports/0/port", port);
    pod(&ns, bare_pod("db-0", "loopback:1"));
    pod(&ns, bare_pod("agent-1", "loopback:1").with("/spec/hostNetwork", true));
    ns.apply([
        served("external").with("/spec/type", "ExternalName").with("/spec/externalName", "localhost"),
        served("manual").with("/spec/selector", json!({})),
        served("headless").with("/spec/clusterIP", "None"),
        service("web"),
        bare_pod("unplaced", "app:1"),
    ]);
    let to = |kind, name| json!({"peer": named(kind, name), "url": format!("http://peer:{port}/")});
    let refusals = [
        (to("Pod", "db-0").with("/url", format!("http://127.0.0.1:{port}/")), "not an address"),
        (to("Pod", "db-0").with("/url", format!("http://2130706433:{port}/")), "not an address"),
        (to("Pod", "db-0").with("/peer/namespace", "default"), "needs the grant"),
        (to("Pod", "agent-1"), "declares no port"),
        (to("Pod", "unplaced"), "has no address"),
        (to("Pod", "absent"), "does not exist"),
        (to("ConfigMap", "any"), "neither a Pod nor a Service"),
        (to("Service", "external"), "selects no Pods"),
        (to("Service", "manual"), "selects no Pods"),
        (to("Service", "headless"), "is headless"),
        (to("Service", "web"), "has no port"),
    ];
    let said = answers(&ns, refusals.iter().map(|(request, _)| request.clone()).collect());
    refusals.iter().zip(said).for_each(|((_, cause), said)| assert!(said.contains(cause), "{said}"));

    for (verb, missing) in [("read", "connect"), ("connect", "read")] {
        host.put_settings("caretaker", &json!({"grants": [{"apiGroups": [""], "kinds": ["Pod"], "verbs": [verb]}]}));
        let said = answers(&ns, json!([to("Pod", "db-0")])).remove(0);
        assert!(said.contains(&format!(r#""verbs":["{missing}"]"#)), "{said}");
    }
}

#[test]
fn tls_trusts_the_secrets_authority_alone_and_presents_its_certificate() {
    let (ns, host) = stage();
    let (port, address) = (free_port(), pod(&ns, bare_pod("db-0", "loopback:1")));
    let (ours, theirs) = (Authority::for_name("db.example"), Authority::for_name("db.example"));
    let _server = Server::mutual_tls((&address, port), &ours, saying("welcome"));
    let own_ca = ours.secret("any")["stringData"]["ca.crt"].clone();
    ns.apply([
        ours.secret("right"),
        theirs.secret("other-authority"),
        theirs.secret("other-client").with("/stringData/ca.crt", own_ca.clone()),
        object("v1", "Secret", "no-client").with("/stringData/ca.crt", own_ca),
        ours.secret("garbled").with("/stringData/tls.key", "not a key"),
        secret("unrelated", "1"),
    ]);
    let with = |secret, name: &str| json!({"peer": named("Pod", "db-0"), "url": format!("https://{name}:{port}/"), "tls": named("Secret", secret)});
    let outcomes = [
        (with("right", "db.example"), "200 welcome"),
        (with("right", "another.example"), "HttpFailed: invalid peer certificate"),
        (with("other-authority", "db.example"), "HttpFailed: invalid peer certificate"),
        (with("other-client", "db.example"), "HttpFailed"),
        (with("no-client", "db.example"), "HttpFailed"),
        (with("garbled", "db.example"), "HttpDenied: the TLS Secret has no valid PEM in tls.crt and tls.key"),
        (with("unrelated", "db.example"), "needs ca.crt"),
        (with("right", "db.example").with("/tls/namespace", "default"), "needs the grant"),
    ];
    let said = answers(&ns, outcomes.iter().map(|(request, _)| request.clone()).collect());
    outcomes.iter().zip(said).for_each(|((_, part), said)| assert!(said.contains(part), "{said}"));
    assert!(!host.log().contains("PRIVATE KEY"));
}
