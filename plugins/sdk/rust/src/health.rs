//! How a live object is doing.

use crate::{Json, Reason, Value};

/// How a live object is doing. A wave starts when every child of the one before is ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// It does what its spec asks.
    Ready,
    /// It is on its way.
    Progressing(Reason),
    /// It will not get there without help.
    Failed(Reason),
}

impl Health {
    /// On its way, for this reason.
    pub fn progressing(code: &str, message: impl Into<String>) -> Self {
        Self::Progressing(Reason::new(code, message))
    }

    /// In need of help, for this reason.
    pub fn failed(code: &str, message: impl Into<String>) -> Self {
        Self::Failed(Reason::new(code, message))
    }

    /// Not ready, for the reason that a condition gives.
    pub fn awaiting(condition: &Value) -> Self {
        Self::Progressing(reason_of(condition))
    }

    /// Reads `observedGeneration` and the standard conditions. An object that has neither is ready.
    pub fn from_conditions(live: &Value) -> Self {
        let generation = live.int("/metadata/generation");
        let is_stale = |observed: Option<i64>| observed.is_some() && observed < generation;
        let ready = ["Ready", "Available", "Established"].into_iter().find_map(|kind| live.condition(kind));
        // Some controllers write it as a string.
        let observed = live.int("/status/observedGeneration").or(live.text("/status/observedGeneration").parse().ok());
        if is_stale(observed) || is_stale(ready.and_then(|ready| ready.int("/observedGeneration"))) {
            return Self::progressing("NotObserved", "its controller has not seen the latest change");
        }
        let holds = |kind| live.condition(kind).filter(|condition| condition.text("/status") == "True");
        if let Some(condition) = holds("Stalled").or(holds("Failed")) {
            return Self::Failed(reason_of(condition));
        }
        let denied = |kind| live.condition(kind).filter(|condition| condition.text("/status") == "False");
        let unready = match ready {
            Some(ready) => Some(ready).filter(|ready| ready.text("/status") != "True"),
            None => denied("Accepted").or(denied("Programmed")),
        };
        match holds("Reconciling").or(unready) {
            Some(condition) => Self::awaiting(condition),
            None => Self::Ready,
        }
    }
}

fn reason_of(condition: &Value) -> Reason {
    let kind = condition.text("/type");
    let message = match condition.text("/message") {
        "" => format!("{kind} is {}", condition.text("/status")),
        message => message.into(),
    };
    Reason::new(condition.at("/reason").as_str().unwrap_or(kind), message)
}

#[cfg(test)]
mod tests {
    use crate::{Health, json};

    #[test]
    fn health_follows_the_standard_conditions() {
        let of = |status| Health::from_conditions(&json!({"metadata": {"generation": 2}, "status": status}));
        assert_eq!(of(json!({})), Health::Ready);
        assert!(matches!(of(json!({"observedGeneration": 1})), Health::Progressing(_)));
        assert_eq!(
            of(json!({"conditions": [{"type": "Ready", "status": "False"}]})),
            Health::progressing("Ready", "Ready is False")
        );
        assert_eq!(
            of(json!({"conditions": [{"type": "Stalled", "status": "True", "reason": "Full", "message": "disk"}]})),
            Health::failed("Full", "disk")
        );
    }
}
