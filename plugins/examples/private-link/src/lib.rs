//! An example controller with resources outside the cluster, which it removes before their credentials can go.
//!
//! It holds the ControlPlane and its Secret, then asks for its finalizer, and only then creates anything. So wherever a
//! crash falls, no finalizer means that nothing is outside, and a finalizer means that the credentials are still there.

mod service;

use service::Service;
use trimtab_sdk::*;

const GROUP: &str = "examples.trimtab.dev";
const API_VERSION: &str = "examples.trimtab.dev/v1alpha1";

struct PrivateLink;

impl Controller for PrivateLink {
    fn describe(mut manifest: Manifest) -> Manifest {
        if let Some(origin) = manifest.config()["origin"].as_str().map(Access::origin) {
            manifest = manifest.access(origin);
        }
        manifest
            .controls(API_VERSION, "Endpoint")
            .crd(include_str!("../crds.yaml"))
            .access(Access::to(GROUP, "ControlPlane", &[Verb::Read, Verb::Hold]))
            .access(Access::to("", "Secret", &[Verb::Read, Verb::Hold]))
            .config_schema(json!({
                "type": "object",
                "additionalProperties": false,
                "required": ["origin"],
                "properties": {"origin": {"type": "string", "pattern": "^https?://[^/]+$"}},
            }))
    }

    fn reconcile(endpoint: &Value, cx: &Context) -> Result<Plan> {
        let has_begun = cx.holding(&ObjectRef::of(endpoint));
        let inputs = match inputs(endpoint, cx) {
            Err(Error { reason, .. }) if reason.code == MISSING && !has_begun => {
                return Ok(Plan::new().waiting(MISSING, reason.message));
            }
            inputs => inputs?,
        };
        let service = || Service::new(endpoint, &inputs[1], cx);
        let mut plan = inputs.iter().map(ObjectRef::of).fold(Plan::new(), Plan::hold);
        plan.needs_finalizer = has_begun;

        if let Some(going) = inputs.iter().find(|input| input.is_terminating()) {
            if has_begun && let Teardown::Blocked(Blocked { reason, recheck_after, .. }) = service()?.remove()? {
                (plan.waiting, plan.recheck_after) = (Some(reason), recheck_after);
                return Ok(plan);
            }
            // The finalizer and both holds end in one write.
            return Ok(Plan::new().waiting("Withdrawn", format!("{} {} is being deleted", going.kind(), going.name())));
        }
        if !plan.holds.iter().all(|input| cx.holding(input)) {
            return Ok(plan.waiting("Preparing", "its ControlPlane and Secret are not held yet"));
        }
        let service = service()?;
        if !has_begun {
            return Ok(plan.with_finalizer().waiting("Preparing", "its finalizer is not stored yet"));
        }
        // The memo spares the service a round of requests for each look at a settled Endpoint.
        let wanted = rules::fingerprint(&endpoint["spec"]);
        if cx.memo().as_ref() != Some(&wanted) {
            service.create(endpoint.at("/spec/hostnames"))?;
        }
        Ok(plan.with_memo(wanted))
    }

    fn finalize(endpoint: &Value, cx: &Context) -> Result<Teardown> {
        let [_, secret] = inputs(endpoint, cx)?;
        Service::new(endpoint, &secret, cx)?.remove()
    }
}

const MISSING: &str = "InputMissing";

/// The Endpoint's ControlPlane, and the Secret that it names.
fn inputs(endpoint: &Value, cx: &Context) -> Result<[Value; 2]> {
    let get = |api_version, kind, name: &str| {
        let found = cx.get(&ObjectRef::new(api_version, kind, name))?;
        found.ok_or_else(|| Error::permanent(MISSING, format!("{kind} {name} does not exist")))
    };
    let control_plane = get(API_VERSION, "ControlPlane", endpoint.text("/spec/controlPlane"))?;
    let secret = get("v1", "Secret", control_plane.text("/spec/secretName"))?;
    Ok([control_plane, secret])
}

plugin!(controller: PrivateLink);
