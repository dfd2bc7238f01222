//! What rules cost: on children, and in admission.

use crate::table::{ROUNDS, Table, median};
use crate::{side_by_side, work};
use std::time::Instant;
use trimtab_tests::{objects::*, *};

const RULES: [&str; 3] = ["at-least-two", "team-label", "pinned-images"];

fn put_rules(host: &Host, settings: &Value) {
    for rule in RULES {
        host.put_plugin_as("house-rules", rule);
        host.put_settings(rule, &settings.clone().with("/config/rule", rule));
    }
}

pub fn on_children(table: &mut Table) {
    trimtab(&["plugin", "inspect", &plugin_file("house-rules")]).success();
    let round = |_| [side_by_side::cpu_with(|_| {}), side_by_side::cpu_with(|host| put_rules(host, &json!({})))];
    let rounds = [(); 3].map(round);
    let [without, with] = [0, 1].map(|side| median(rounds.map(|round| round[side])));
    let with_one = without + (with - without) / RULES.len() as f64;
    table.relative("CPU for 1,000 parents with a third of what three rules add, s", without, with_one, 1.1);
}

pub fn in_admission(table: &mut Table) {
    let ruled = work::fresh_namespace();
    let host = Host::new(&ruled).with_admission();
    put_rules(&host, &json!({"admission": {"failurePolicy": "Fail"}}));
    host.start();
    host.wait_log(&["the webhooks are in effect"]);
    // A pair of webhooks for each rule, each of which only says yes.
    let idle = ruled.cluster.namespace();
    let _webhooks = RULES.map(|_| {
        [Webhook::mutating(&idle, &["deployments"], |_| {}), Webhook::denying(&idle, &["deployments"], |_| None)]
    });

    assert_eq!(ruled.apply(work::web_server("web"))["metadata"]["labels"]["team"], "shop");
    table.by_rounds("A write through three rules by admission, ms", writes_in_turn([&idle, &ruled]), 1.25);
}

/// Ten checks of a Deployment, each as an expression that must be true.
const CHECKS: [&str; 10] = [
    "object.spec.replicas <= 50",
    "object.metadata.name.size() <= 40",
    "!object.metadata.name.startsWith('kube-')",
    "has(object.spec.template.metadata.labels.app)",
    "!has(object.spec.template.spec.hostNetwork) || !object.spec.template.spec.hostNetwork",
    "object.spec.template.spec.containers.all(c, !c.image.endsWith(':latest'))",
    "object.spec.template.spec.containers.all(c, c.image.startsWith('registry.example/'))",
    "object.spec.template.spec.containers.all(c, has(c.resources.limits) && 'memory' in c.resources.limits)",
    "object.spec.template.spec.containers.all(c, has(c.readinessProbe))",
    "object.spec.template.spec.containers.all(c, c.name.matches('^[a-z]+$'))",
];

pub fn beside_policies(table: &mut Table) {
    let ruled = work::fresh_namespace();
    let (native, host) = (ruled.cluster.namespace(), Host::new(&ruled).with_admission().started());
    for (check, name) in CHECKS.iter().zip((0..).map(|index| format!("check-{index}"))) {
        let rule = cel("apps", "Deployment", json!({"refuse": [{"when": format!("!({check})"), "message": "no"}]}));
        ruled.deploy(plugin_with(&name, rule.with("/admission", json!({}))));
        let of_kind = |kind| object("admissionregistration.k8s.io/v1", kind, &name);
        let constraints = json!({
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": native.name}},
            "resourceRules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["CREATE", "UPDATE"]}],
        });
        let policy = json!({"matchConstraints": constraints, "validations": [{"expression": check}]});
        native.apply(of_kind("ValidatingAdmissionPolicy").with("/spec", policy));
        let binding = json!({"policyName": name, "validationActions": ["Deny"]});
        native.apply(of_kind("ValidatingAdmissionPolicyBinding").with("/spec", binding));
    }
    for ns in [&native, &ruled] {
        let breaks_last = work::web_server("bad").with("/spec/template/spec/containers/0/name", "a-1");
        let refusal = || ns.send("POST", "deployment/?dryRun=All", &breaks_last).err();
        eventually("the last check", || refusal().filter(|it| it.message.contains("check-9")).ok_or("none".into()));
    }
    crate::probe::wait_for_rest(&host);
    let figure = "A write under ten `cel` rules, against ten ValidatingAdmissionPolicies, ms";
    table.by_rounds(figure, writes_in_turn([&native, &ruled]), 1.5);
}

/// For each round, the median milliseconds of an apply in each namespace.
fn writes_in_turn(namespaces: [&Namespace; 2]) -> Vec<[f64; 2]> {
    const WRITES: usize = 101;
    let write = |ns: &Namespace, number: usize| {
        let (manifest, start) = (work::web_server("web").annotated("number", &number.to_string()), Instant::now());
        ns.apply(manifest);
        start.elapsed().as_secs_f64() * 1e3
    };
    let times = Vec::from_iter((0..ROUNDS * WRITES).map(|number| namespaces.map(|ns| write(ns, number))));
    times.chunks(WRITES).map(|round| [0, 1].map(|side| median(round.iter().map(|pair| pair[side])))).collect()
}
