//! The API that each Pod serves, over TLS with client certificates.
//!
//! | Request | Body | Does |
//! |---|---|---|
//! | `GET /status` | | answers with a [`Report`] |
//! | `PUT /role` | `{term, primary}` | leads if it is named, and follows otherwise. It refuses an earlier term than it knows |
//! | `PUT /password` | `{id, password}` | changes the password, on the primary |

use crate::Database;
use serde::Deserialize;
use trimtab_sdk::*;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    pub term: u64,
    pub primary: String,
    /// How much of the log it has.
    pub position: u64,
    pub password_id: String,
}

pub struct Member {
    pub pod: Value,
    /// Or why it is silent.
    pub report: Result<Report>,
}

pub fn survey(db: &Database) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for pod in db.cx.list(&Query::new("v1", "Pod").labelled(format!("database={}", db.name)))? {
        let report = match send(db, &pod, "GET", "status", None) {
            // A missing grant or a bad Secret says nothing about the Pod.
            Err(error) if error.permanent => return Err(error),
            answer => answer.and_then(|answer| answer.json()?.parse("")),
        };
        members.push(Member { pod, report });
    }
    Ok(members)
}

pub fn send(db: &Database, pod: &Value, method: &str, path: &str, body: Option<Value>) -> Result<http::Response> {
    let url = format!("https://{}.{}-members.{}.svc:{}/{path}", pod.name(), db.name, db.namespace, db.spec.api_port);
    let request = http::Request::new(method, url).to(ObjectRef::of(pod)).with_tls(&db.spec.tls_secret);
    let response = db.cx.send(body.iter().fold(request, http::Request::json))?;
    if !response.is_success() {
        return Err(Error::transient("MemberFailed", format!("{} answers with {}", pod.name(), response.status)));
    }
    Ok(response)
}

pub fn with_lags(mut plan: Plan, primary: Option<&Member>, members: &[Member]) -> Plan {
    let Some(Ok(leading)) = primary.map(|primary| &primary.report) else { return plan };
    for Member { pod, report } in members {
        if let Ok(report) = report {
            let lag = leading.position.saturating_sub(report.position);
            plan = plan.gauge("replication_lag", &[("pod", pod.name())], lag as f64);
        }
    }
    plan
}
