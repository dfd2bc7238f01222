//! Each password has a Secret of its own. It is stored before the database hears of it, and the old one goes only after.

use crate::Database;
use crate::members::{Member, send};
use trimtab_sdk::*;

/// With the name of the wanted Secret, once its password is in force.
pub fn rotate(db: &Database, primary: Option<&Member>, plan: Plan) -> Result<(Plan, Option<String>)> {
    let name = format!("{}-password-{}", db.name, db.spec.password_version);
    let secrets = db.cx.children()?.into_iter().filter_map(|child| child.live).filter(|it| it.kind() == "Secret");
    let (wanted, earlier): (Vec<_>, Vec<_>) = secrets.partition(|secret| secret.name() == name);
    let mut plan = match wanted.first() {
        Some(secret) => plan.keep(ObjectRef::of(secret)),
        None => plan.child(generated(&name, db.cx)),
    };
    if let Some((secret, Member { pod, report: Ok(report) })) = wanted.first().zip(primary) {
        let id = secret.text("/metadata/uid");
        if report.password_id == id {
            return Ok((plan, Some(name)));
        }
        let password = String::from_utf8_lossy(&secret.bytes("/data/password").unwrap_or_default()).into_owned();
        let sent = send(db, pod, "PUT", "password", Some(json!({"id": id, "password": password})));
        let message = sent.map_or_else(|error| error.reason.message, |_| format!("{name} is being put in force"));
        plan = plan.waiting("RotatingPassword", message);
    }
    Ok((earlier.iter().map(ObjectRef::of).fold(plan, Plan::keep), None))
}

fn generated(name: &str, cx: &Context) -> Value {
    let password = String::from_iter(cx.random(16).iter().map(|byte| format!("{byte:02x}")));
    json!({
        "apiVersion": "v1", "kind": "Secret", "stringData": {"password": password},
        "metadata": {"name": name, "annotations": {"trimtab.dev/create-only": "true"}},
    })
}
