//! The API server's errors. This is the only file that reads their text.

use super::ReadError;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::StatusCause;
use serde::Deserialize;
use std::time::Duration;

/// A request that failed: the `Status` that the API server sent, or why there was no answer.
#[derive(Clone, Debug, Default, Deserialize, thiserror::Error)]
#[serde(default)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status, or 0 if there was no answer.
    pub code: u16,
    /// The server's word for the error, such as `AlreadyExists`.
    pub reason: String,
    /// The server's message, for a person.
    pub message: String,
    details: Details,
    /// How long the server has asked the client to wait.
    #[serde(skip)]
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Details {
    causes: Vec<StatusCause>,
}

/// What an error means for the host. The API server uses one status code for several of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    /// RBAC does not allow the request.
    Unauthorized,
    /// A ResourceQuota has no room for the object.
    QuotaExceeded,
    /// Admission has refused the request.
    Forbidden,
    /// A PodDisruptionBudget has refused an eviction.
    DisruptionBudget,
    /// The object is too large for the API server or for etcd.
    TooLarge,
    /// The object is not valid, so the same request will fail again.
    Invalid,
    /// The object's managedFields name an API version that the server cannot convert from.
    CannotConvert,
    /// The object claims one allocated value twice, such as a node port.
    DuplicateAllocation,
    /// A create found its name taken.
    AlreadyExists,
    /// Anything else, which may pass by itself.
    Other,
}

impl ApiError {
    /// Whether an error is the API server's answer that someone else wrote first.
    pub fn is_conflict(error: &anyhow::Error) -> bool {
        error.downcast_ref::<Self>().is_some_and(|it| it.code == 409)
    }

    /// Makes an error with this HTTP status.
    pub fn new(code: u16, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), ..Self::default() }
    }

    /// Makes the error of a request that got no answer.
    pub fn unanswered(message: String) -> Self {
        Self::new(0, message)
    }

    /// Makes the error of a request whose connection failed, or whose answer could not be read.
    pub fn caused_by(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::unanswered(format!("the API server did not answer: {}", anyhow::Error::from(error).root_cause()))
    }

    /// Reads the body of a failed response. `account` is the user that the request impersonated.
    pub fn from_response(code: u16, body: &str, account: Option<&str>) -> Option<Self> {
        Some(Self { code, ..serde_json::from_str(body).ok()? }.without_dump().with_rule(account))
    }

    /// Says what the error means.
    pub fn class(&self) -> ErrorClass {
        let says = |text: &str| self.message.contains(text);
        match self.code {
            403 if says(" cannot ") && says("\" in API group \"") => ErrorClass::Unauthorized,
            403 if says("exceeded quota: ") => ErrorClass::QuotaExceeded,
            403 => ErrorClass::Forbidden,
            429 if says("disruption budget") => ErrorClass::DisruptionBudget,
            413 => ErrorClass::TooLarge,
            400 | 405 | 415 | 422 => ErrorClass::Invalid,
            409 if self.reason == "AlreadyExists" => ErrorClass::AlreadyExists,
            // etcd, the apply parser and the allocators run outside validation, so their refusals are internal errors.
            500 if says("request is too large") || says("message larger than max") => ErrorClass::TooLarge,
            500 if says("failed to create typed patch object") => ErrorClass::Invalid,
            500 if self.message.starts_with("duplicate ") => ErrorClass::DuplicateAllocation,
            // Without a webhook, a conversion keeps the fields that the other version lacks.
            500 if says("convert") || says("field not declared in schema") => ErrorClass::CannotConvert,
            _ => ErrorClass::Other,
        }
    }

    /// Lists why the fields of an invalid object are so, such as `FieldValueDuplicate`.
    pub fn field_faults(&self) -> impl Iterator<Item = &str> {
        self.details.causes.iter().filter(|cause| cause.field.is_some()).filter_map(|cause| cause.reason.as_deref())
    }

    /// Returns how long the server wants no requests. A PodDisruptionBudget's refusal is about one Pod, and asks for none.
    pub fn pause(&self) -> Option<Duration> {
        self.retry_after.filter(|_| matches!(self.code, 429 | 503) && self.class() != ErrorClass::DisruptionBudget)
    }

    /// Returns one list of a quota's refusal, such as `pods=1,cpu=2` for the label `used`.
    pub fn quota_amounts(&self, label: &str) -> Option<&str> {
        let (_, text) =
            self.message.split_once("exceeded quota: ").filter(|_| self.class() == ErrorClass::QuotaExceeded)?;
        text.split(", ").find_map(|part| part.strip_prefix(label)?.strip_prefix(": "))
    }

    /// Returns the message without the value that the server could not take, which it quotes at the end.
    pub fn without_value(&self) -> &str {
        self.message.split(", got ").next().unwrap_or_default()
    }

    /// Cuts the patched object out of the message. The API server quotes all of it, a Secret's values included, when a
    /// patch does not decode.
    fn without_dump(mut self) -> Self {
        let Some((before, dump)) = self.message.split_once("patch: Invalid value: \"") else { return self };
        let mut is_escaped = false;
        let is_end = |(_, character): &(usize, char)| {
            let was_escaped = is_escaped;
            is_escaped = !was_escaped && *character == '\\';
            !was_escaped && *character == '"'
        };
        let cause = dump.char_indices().find(is_end).map_or("", |(end, _)| &dump[end + 1..]);
        self.message = format!("{before}patch{cause}");
        self
    }

    /// Adds the RBAC rule that a denial lacks.
    fn with_rule(mut self, account: Option<&str>) -> Self {
        let rule = || {
            let (verb, rest) = self.message.split_once(" cannot ")?.1.split_once(" resource \"")?;
            let (resource, rest) = rest.split_once("\" in API group \"")?;
            // Since 1.36 a denial may name a constrained form of this right, which does not cover the host's requests.
            let (verb, resource, group) = match verb.starts_with("impersonate-on:") || verb.starts_with("impersonate:")
            {
                true => ("impersonate", "serviceaccounts", ""),
                false => (verb, resource, rest.split_once('"')?.0),
            };
            let verbs = match verb {
                "get" | "list" | "watch" => "get, list, watch",
                "create" | "patch" if !resource.contains('/') => "create, patch",
                verb => verb,
            };
            let whom = if account.is_some() && verb != "impersonate" { "that account" } else { "the host" };
            Some(format!(
                "; give {whom} the RBAC rule {{apiGroups: [\"{group}\"], resources: [{resource}], verbs: [{verbs}]}}"
            ))
        };
        self.message += &rule().filter(|_| self.code == 403).unwrap_or_default();
        self
    }
}

impl From<ApiError> for ReadError {
    fn from(error: ApiError) -> Self {
        if error.code == 403 { Self::Denied(error.message) } else { Self::Unavailable(error.message) }
    }
}

impl From<ReadError> for ApiError {
    fn from(error: ReadError) -> Self {
        Self {
            code: if matches!(error, ReadError::Denied(_)) { 403 } else { 0 },
            ..Self::unanswered(error.to_string())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ErrorClass::*;
    use super::*;
    use serde_json::json;

    fn sent(code: u16, message: &str) -> ApiError {
        ApiError::from_response(code, &json!({"message": message}).to_string(), None).unwrap()
    }

    #[test]
    fn errors_that_share_a_status_code_are_told_apart() {
        for (code, message, class) in [
            (403, r#"User "u" cannot patch resource "pods" in API group "" in the namespace "n""#, Unauthorized),
            (403, r#"pods "a" is forbidden: exceeded quota: q, requested: pods=1"#, QuotaExceeded),
            (403, "admission webhook denied the request: you cannot do that", Forbidden),
            (429, "Cannot evict pod as it would violate the pod's disruption budget.", DisruptionBudget),
            (429, "Too many requests, please try again later.", Other),
            (500, "etcdserver: request is too large", TooLarge),
            (500, "trying to send message larger than max (3000 vs. 2000)", TooLarge),
            (500, "failed to create typed patch object: .spec.x: cannot convert", Invalid),
            (500, "duplicate nodePort: {TCP 30001}", DuplicateAllocation),
            (500, ".spec.glaze: field not declared in schema", CannotConvert),
            (500, "request to convert CR to an invalid group/version: a.dev/v1", CannotConvert),
            (500, "failed calling webhook", Other),
            (422, "spec.selector: field is immutable", Invalid),
            (409, "the object has been modified", Other),
        ] {
            assert_eq!(sent(code, message).class(), class, "{message}");
        }
    }

    #[test]
    fn a_denied_impersonation_asks_for_the_hosts_own_right_however_it_is_worded() {
        for denial in [
            r#"impersonate resource "serviceaccounts" in API group """#,
            r#"impersonate:serviceaccount resource "serviceaccounts" in API group "authentication.k8s.io""#,
            r#"impersonate-on:serviceaccount:patch resource "deployments" in API group "apps""#,
        ] {
            let status = json!({"message": format!(r#"User "host" cannot {denial}"#)}).to_string();
            let error = ApiError::from_response(403, &status, Some("account")).unwrap();
            let rule =
                r#"the host the RBAC rule {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}"#;
            assert!(error.message.ends_with(rule), "{error}");
        }
    }

    #[test]
    fn a_denial_gains_its_rbac_rule_and_a_quoted_patch_is_dropped() {
        let denied = sent(403, r#"User "u" cannot list resource "pods" in API group "" at the cluster scope"#);
        assert!(denied.message.ends_with(r#"{apiGroups: [""], resources: [pods], verbs: [get, list, watch]}"#));
        let dumped = sent(422, r#"Secret is invalid: patch: Invalid value: "{\"a\":\"hidden\"}": bad base64"#);
        assert_eq!(dumped.message, "Secret is invalid: patch: bad base64");
    }
}
