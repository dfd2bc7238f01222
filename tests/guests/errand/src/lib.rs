//! A test guest that needs one grant for each thing that it does: a read, a request and a child.

use trimtab_sdk::*;

struct Errand;

/// It reads the Secret `key` in `spec.keyNamespace`, fetches `spec.url`, and puts the answer into a ConfigMap.
impl Controller for Errand {
    fn describe(manifest: Manifest) -> Manifest {
        manifest.controls("test.trimtab.dev/v1", "Errand").reads("", "Secret").manages("", "ConfigMap")
    }

    fn reconcile(errand: &Value, cx: &Context) -> Result<Plan> {
        let mut key = ObjectRef::new("v1", "Secret", "key");
        key.namespace = Some(errand.text("/spec/keyNamespace").into());
        cx.get(&key)?;
        let response = cx.send(http::Request::new("GET", errand.text("/spec/url")))?;
        let data = json!({"key": String::from_utf8_lossy(&response.body)});
        let answer = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "answer"}, "data": data});
        Ok(Plan::new().children([answer]))
    }
}

plugin!(controller: Errand);
