//! The outside service: `PUT` and `DELETE` on `/COLLECTION/ID`, with a bearer token.

use std::time::Duration;
use trimtab_sdk::http::{Request, Response};
use trimtab_sdk::*;

const REMOVAL_ORDER: [&str; 3] = ["endpoints", "security-groups", "dns-records"];

/// One Endpoint's resources.
pub struct Service<'a> {
    cx: &'a Context,
    origin: String,
    token: String,
    /// The Endpoint's UID. With an ID that the service chose, a crash could lose track of what was made.
    id: &'a str,
}

impl<'a> Service<'a> {
    pub fn new(endpoint: &'a Value, secret: &Value, cx: &'a Context) -> Result<Self> {
        let token = secret.bytes("/data/token").and_then(|token| String::from_utf8(token).ok());
        let lacking = || Error::permanent("NoToken", format!("Secret {} has no text in the key token", secret.name()));
        let token = token.ok_or_else(lacking)?.trim().into();
        Ok(Self { cx, origin: cx.config().text("/origin").into(), token, id: endpoint.text("/metadata/uid") })
    }

    pub fn create(&self, hostnames: &Value) -> Result<()> {
        for (collection, body) in [
            ("security-groups", json!({"ports": [443]})),
            ("endpoints", json!({"securityGroup": self.id})),
            ("dns-records", json!({"endpoint": self.id, "hostnames": hostnames})),
        ] {
            let response = self.cx.send(self.request("PUT", collection).json(&body))?;
            if !response.is_success() {
                return Err(failure(collection, &response));
            }
        }
        Ok(())
    }

    /// Starts from the top each time, since what is gone already answers 404.
    pub fn remove(&self) -> Result<Teardown> {
        for (done, collection) in REMOVAL_ORDER.into_iter().enumerate() {
            let response = self.cx.send(self.request("DELETE", collection))?;
            match response.status {
                200 | 204 | 404 => {}
                409 => {
                    let left = &REMOVAL_ORDER[done..];
                    let message = format!("{collection}/{} is still in use", self.id);
                    let blocked = Blocked::new(left.len() as u32, "StillInUse", message);
                    return Ok(blocked.with_breakdown(left.join(", ")).recheck_after(Duration::from_secs(1)).into());
                }
                _ => return Err(failure(collection, &response)),
            }
        }
        Ok(Teardown::Done)
    }

    fn request(&self, method: &str, collection: &str) -> Request {
        let url = format!("{}/{collection}/{}", self.origin, self.id);
        Request::new(method, url).header("authorization", format!("Bearer {}", self.token))
    }
}

/// The host masks the token, should the service quote it.
fn failure(collection: &str, response: &Response) -> Error {
    let body = String::from_utf8_lossy(&response.body);
    Error::transient("ServiceFailed", format!("{collection}: the service answered {}: {body}", response.status))
}
