//! The objects that are reconciled, and watching for the results.

use futures::{AsyncBufReadExt, StreamExt, stream::BoxStream};
use std::time::{Duration, Instant};
use trimtab_tests::{objects::*, *};

/// A fresh control plane without a controller manager.
pub fn fresh_namespace() -> Namespace {
    Cluster::start(Options { controllers: false, crds: true }).namespace()
}

pub fn name(index: usize) -> String {
    format!("app-{index:05}")
}

pub fn parent(index: usize) -> Value {
    let name = name(index);
    bundle(&name, [config_map(&name, "as desired"), service(&name), web_server(&name)])
}

/// About 1.7 KB as the API server returns it, without its managedFields.
pub fn web_server(name: &str) -> Value {
    let container = json!({
        "name": "main", "image": "registry.example/shop/web:1.0", "ports": [{"containerPort": 8080}],
        "env": [{"name": "PORT", "value": "8080"}], "envFrom": [{"configMapRef": {"name": name}}],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"path": "/healthz", "port": 8080}},
    });
    deployment(name, 2).with("/spec/template/spec/containers/0", container)
}

pub fn create_all(ns: &Namespace, count: usize, object: impl Fn(usize) -> Value + Sync) {
    const THREADS: usize = 8;
    std::thread::scope(|scope| {
        for first in 0..THREADS {
            let object = &object;
            scope.spawn(move || (first..count).step_by(THREADS).for_each(|index| drop(ns.apply(object(index)))));
        }
    });
}

/// Milliseconds from sending an edit to seeing it undone, for the ConfigMaps of the first few parents in turn.
pub fn repairs(ns: &Namespace, parents: usize, mut goes_on: impl FnMut(usize) -> bool) -> Vec<f64> {
    let mut changes = Changes::of(ns, "api/v1", "configmaps");
    let repair = |count: usize| {
        let (name, start) = (name(count % parents), Instant::now());
        ns.set(&format!("configmap/{name}"), "/data/key", "edited");
        let end = changes.until(|child| child["metadata"]["name"] == *name && child["data"]["key"] == "as desired");
        // So that one repair's aftermath does not delay the next.
        std::thread::sleep(Duration::from_millis(60));
        (end - start).as_secs_f64() * 1e3
    };
    (0..).take_while(|count| goes_on(*count)).map(repair).collect()
}

/// A Bundle of any size, and its chunks.
pub fn bundled(name: &str, manifests: Vec<Value>) -> Vec<Value> {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests});
    trimtab_with_input(&["bundle", name, "-f", "-"], list.to_string()).objects()
}

/// The changes to one kind in a namespace, from now on.
pub struct Changes(BoxStream<'static, std::io::Result<String>>);

impl Changes {
    /// `group` is the start of the path, such as `api/v1`.
    pub fn of(ns: &Namespace, group: &str, resource: &str) -> Self {
        let (api, path) = (&ns.cluster.api, format!("/{group}/namespaces/{}/{resource}", ns.name));
        let listed = api.send("GET", &format!("{path}?limit=1"), &Value::Null).expect("list");
        let version = listed["metadata"]["resourceVersion"].as_str().expect("a version");
        let request = http::Request::get(format!("{path}?watch=true&timeoutSeconds=1200&resourceVersion={version}"));
        Self(
            RUNTIME
                .block_on(api.client.request_stream(request.body(Vec::new()).expect("a request")))
                .expect("watch")
                .lines()
                .boxed(),
        )
    }

    /// When an object arrives that ends the wait.
    pub fn until(&mut self, mut is_last: impl FnMut(&Value) -> bool) -> Instant {
        loop {
            let next = RUNTIME.block_on(async { tokio::time::timeout(Duration::from_secs(120), self.0.next()).await });
            let (line, arrived) = (next.expect("a change").expect("an open watch").expect("an event"), Instant::now());
            if is_last(&serde_json::from_str::<Value>(&line).expect("an event")["object"]) {
                return arrived;
            }
        }
    }
}
