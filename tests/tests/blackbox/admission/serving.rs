//! The certificate, and replicas.

use super::*;

/// The Secret that goes with the configurations.
fn secret_of(ns: &Namespace) -> (Namespace, String) {
    let name = configurations(ns)[0]["metadata"]["name"].as_str().unwrap().to_owned();
    (Namespace { name: "default".into(), cluster: ns.cluster.clone() }, format!("secret/{name}"))
}

#[test]
fn no_request_fails_while_a_lost_or_damaged_certificate_is_replaced() {
    let (ns, host) = start_with(&[("label", admitting(labelling("", "Service"), "Fail"))]);
    wait_labelled(&ns, &service("web"), true);
    let (home, secret) = secret_of(&ns);
    let spoil: [&dyn Fn(); 2] =
        [&|| home.delete(&secret), &|| drop(home.set(&secret, "/data/tls.key", "cnViYmlzaA=="))];
    for spoil in spoil {
        let trusted = || {
            configurations(&ns)
                .iter()
                .map(|it| it["webhooks"][0]["clientConfig"]["caBundle"].clone())
                .collect::<Vec<_>>()
        };
        let (old, trusted_before) = (home.field(&secret, "/data/tls.crt"), trusted());
        spoil();
        eventually("a new certificate to be trusted", || {
            assert!(dry_run(&ns, &service("web")).unwrap().pointer(SEEN).is_some());
            let is_trusted = trusted().iter().zip(&trusted_before).all(|(now, before)| now != before);
            is_trusted.then_some(()).ok_or("the old one alone".into())
        });
        assert_ne!(home.field(&secret, "/data/tls.crt"), old);
    }
    // It remembers no earlier certificate now, so it serves the last one.
    host.restart();
    wait_labelled(&ns, &service("web"), true);
}

#[test]
fn a_standby_serves_with_the_leaders_certificate_and_mends_the_webhooks_once_it_leads() {
    let ns = Cluster::shared().namespace();
    let addresses = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let url = format!("https://{}", addresses[1]);
    let [leader, standby] = addresses.map(|address| {
        let host =
            Host::new(&ns).with_args(&["--leader-elect", "--admission-listen", &address, "--admission-url", &url]);
        host.put_settings("label", &admitting(labelling("", "Service"), "Fail"));
        host
    });
    leader.start();
    leader.wait_log(&["registered webhooks", "Validating"]);
    let mark = ns.cluster.mark();
    standby.start();
    wait_labelled(&ns, &service("web"), true);
    assert!(standby.requests_since(mark).iter().all(|request| !request.is_write()));

    leader.stop();
    assert!(dry_run(&ns, &service("web")).unwrap().pointer(SEEN).is_some());
    let name = configurations(&ns)[0]["metadata"]["name"].as_str().unwrap().to_owned();
    ns.delete(&format!("{}/{name}", KINDS[0]));
    standby.wait_log(&["registered webhooks"]);
    wait_labelled(&ns, &service("web"), true);
}
