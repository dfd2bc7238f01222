//! Holds and outside cleanup, by the `private-link` example.

use super::outside::Mood;
use super::*;

const API: &str = "endpoint/api";
const OURS: &str = "trimtab.dev/private-link";
const HOLD: &str = "hold.trimtab.dev/private-link";

#[test]
fn nothing_is_created_outside_until_both_inputs_are_held() {
    let (ns, mut host, outside) = private_link();
    let proxy = Proxy::before(&mut host);
    host.start();
    ns.delete(CREDENTIALS);
    ns.apply(endpoint("api"));
    ns.wait_condition(API, "Ready", "False", "Secret credentials does not exist");

    proxy.hold("PATCH", "/secrets/credentials");
    ns.apply(inputs());
    proxy.wait_held();
    assert_eq!(outside.books().requests, 0);
    proxy.release();
    ns.wait_ready(API);
    assert_eq!([API, CONTROL_PLANE, CREDENTIALS].map(|target| finalizers(&ns, target)), [[OURS], [HOLD], [HOLD]]);
    assert_eq!(outside.resources(), 3);

    let requests = outside.books().requests;
    host.assert_quiet_across_restart();
    assert_eq!(outside.books().requests, requests);
    ns.deploy(endpoint("api").with("/spec/hostnames", json!(["new.shop.example"])));
    assert!(outside.books().resources.values().any(|body| body.contains("new.shop.example")));
}

#[test]
fn a_hold_stays_while_any_holder_remains_and_leaves_no_mark() {
    let (ns, host, outside) = private_link();
    host.start();
    ns.deploy(endpoint("api"));
    ns.deploy(endpoint("admin"));
    set_finalizers(&ns, CREDENTIALS, &[HOLD, THEIRS]);

    ns.delete(API);
    ns.wait_gone(API);
    host.settle();
    assert_eq!(outside.books().removed, ["endpoints", "security-groups", "dns-records"]);
    assert_eq!(finalizers(&ns, CONTROL_PLANE), [HOLD]);

    ns.delete("endpoint/admin");
    wait_finalizers(&ns, CONTROL_PLANE, &[]);
    wait_finalizers(&ns, CREDENTIALS, &[THEIRS]);
    assert_eq!((outside.resources(), ns.field(CREDENTIALS, "/metadata/labels")), (0, Value::Null));
}

#[test]
fn deleted_credentials_stay_until_they_have_served_the_cleanup() {
    let (ns, host, outside) = private_link();
    host.start();
    ns.deploy(endpoint("api"));
    outside.turn(Mood::Answering("security-groups", 409));
    ns.delete(CREDENTIALS);
    ns.wait_condition(API, "Ready", "False", "StillInUse");
    ns.apply(endpoint("latecomer"));
    ns.wait_condition("endpoint/latecomer", "Ready", "False", "Secret credentials is being deleted");
    assert_eq!(outside.resources(), 2);

    outside.turn(Mood::Willing);
    ns.wait_gone(CREDENTIALS);
    assert_eq!((outside.resources(), finalizers(&ns, API)), (0, vec![]));

    ns.apply(inputs());
    outside.wait("both Endpoints to be made with the new Secret", |books| books.resources.len() == 6);
}

#[test]
fn still_in_use_and_server_errors_are_retried_and_not_found_counts_as_done() {
    let (ns, host, outside) = private_link();
    host.start();
    ns.deploy(endpoint("api"));
    outside.turn(Mood::Answering("endpoints", 409));
    ns.delete(API);
    for (status, said) in [(409, "still in use"), (503, "answered 503")] {
        outside.turn(Mood::Answering("endpoints", status));
        ns.wait_condition(API, "Ready", "False", said);
        let requests = outside.books().requests;
        outside.wait("more tries", |books| books.requests >= requests + 2);
        assert_eq!(outside.resources(), 3);
    }
    outside.books().resources.retain(|path, _| !path.starts_with("endpoints"));
    outside.turn(Mood::Willing);
    ns.wait_gone(API);
    assert_eq!(outside.resources(), 0);
}

#[test]
fn a_hold_whose_last_holder_vanished_while_the_host_was_down_is_swept() {
    let (ns, host, _outside) = private_link();
    host.start();
    ns.deploy(endpoint("api"));
    host.kill();
    set_finalizers(&ns, API, &[]);
    ns.delete(API);
    ns.delete(CONTROL_PLANE);
    assert_eq!(finalizers(&ns, CONTROL_PLANE), [HOLD]);
    host.start();
    ns.wait_gone(CONTROL_PLANE);
    wait_finalizers(&ns, CREDENTIALS, &[]);
}

/// Where the host is killed.
#[derive(Debug)]
enum Step {
    BeforeTheDeletion,
    /// The service has removed this many resources, and the host has not heard of the last.
    Removed(usize),
    /// The host is about to take its finalizer off the object at this path.
    Writing(String),
}

#[test]
fn a_control_plane_goes_last_and_leaves_nothing_wherever_the_host_is_killed() {
    const NAMES: [&str; 3] = ["a", "b", "c"];
    let (ns, mut host, outside) = private_link();
    let proxy = Proxy::before(&mut host);
    host.start();
    let endpoints = NAMES.map(|name| format!("endpoint/{name}"));
    let writes = NAMES.map(|name| format!("/privateendpoints/{name}")).into_iter();
    let writes = writes.chain(["/secrets/credentials".into(), "/controlplanes/main".into()]);
    let removals = (0..=3 * NAMES.len()).map(Step::Removed);

    for step in [Step::BeforeTheDeletion].into_iter().chain(removals).chain(writes.map(Step::Writing)) {
        ns.apply(inputs());
        ns.apply(NAMES.map(endpoint));
        endpoints.iter().for_each(|endpoint| drop(ns.wait_ready(endpoint)));
        assert_eq!(outside.resources(), 3 * NAMES.len());

        let mark = ns.cluster.mark();
        match &step {
            Step::BeforeTheDeletion => host.kill(),
            Step::Removed(count) => outside.turn(Mood::StallingAfter(*count)),
            Step::Writing(path) => proxy.hold("PATCH", path),
        }
        ns.delete(CONTROL_PLANE);
        match &step {
            Step::BeforeTheDeletion => {}
            Step::Removed(_) => outside.wait("a stalled request", |books| books.stalled > 0),
            Step::Writing(_) => proxy.wait_held(),
        }
        if !matches!(step, Step::BeforeTheDeletion) {
            host.kill();
        }
        outside.wait("the host to hang up", |books| books.stalled == 0);
        outside.turn(Mood::Willing);
        proxy.release();
        for endpoint in endpoints.iter().filter(|endpoint| finalizers(&ns, endpoint).is_empty()) {
            let uid = ns.uid(endpoint);
            let has_leaked = outside.books().resources.keys().any(|path| path.ends_with(uid.as_str().unwrap()));
            assert!(!has_leaked, "{step:?}: {endpoint} lost its finalizer too early");
        }

        host.start();
        ns.wait_gone(CONTROL_PLANE);
        assert_eq!(outside.resources(), 0, "{step:?}");
        assert!(endpoints.iter().all(|endpoint| finalizers(&ns, endpoint).is_empty()), "{step:?}");
        let mut writes = host.requests_since(mark);
        writes.retain(|it| it.is_write() && it.subresource.is_empty() && it.code.is_none_or(|code| code == 200));
        let mut from_the_last = writes.iter().skip_while(|write| write.resource != "controlplanes");
        assert!(from_the_last.next().is_some(), "{step:?}: {writes:?}");
        assert!(from_the_last.all(|write| write.resource != "privateendpoints"), "{step:?}: {writes:?}");
        wait_finalizers(&ns, CREDENTIALS, &[]);
        endpoints.iter().for_each(|endpoint| ns.delete(endpoint));
    }
}

#[test]
fn while_one_hold_comes_off_only_its_object_waits() {
    let (ns, mut host, _outside) = private_link();
    let proxy = Proxy::before(&mut host);
    host.start();
    ns.deploy(endpoint("api"));
    proxy.hold("PATCH", "/secrets/credentials");
    ns.delete(API);
    proxy.wait_held();

    let renamed = |object: Value| {
        object.to_string().replace(r#""credentials""#, r#""others""#).replace(r#""main""#, r#""second""#)
    };
    inputs().into_iter().for_each(|input| drop(ns.apply(renamed(input))));
    ns.deploy(renamed(endpoint("admin")));
    ns.delete("endpoint/admin");
    wait_finalizers(&ns, "secret/others", &[]);
    assert_eq!(finalizers(&ns, CREDENTIALS), [HOLD]);
}
