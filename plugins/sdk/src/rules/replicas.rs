//! Who decides how many replicas a workload has.

use crate::{Change, Context, Json, Query, Result};

const REPLICAS: &str = "/spec/replicas";

impl Change {
    /// Whether a HorizontalPodAutoscaler, anyone's, targets this object. The plugin must ask to read that kind.
    pub fn is_autoscaled(&self, cx: &Context) -> Result<bool> {
        let query = Query::new("autoscaling/v2", "HorizontalPodAutoscaler")
            .within(self.desired.namespace().unwrap_or_default())
            .with_field("/spec/scaleTargetRef/name", self.desired.name());
        Ok(cx.list(&query)?.iter().any(|hpa| hpa.text("/spec/scaleTargetRef/kind") == self.desired.kind()))
    }
}

/// Takes the parent's count when it sets one and no autoscaler targets the workload, and the live count otherwise.
pub fn keep_scaled_replicas(change: Change, cx: &Context) -> Result<Change> {
    // Leaving the count out of an apply would reset it to 1, so the live one is sent.
    if !change.desired.has(REPLICAS) {
        return Ok(change.keeping(REPLICAS));
    }
    if change.differs(REPLICAS) && change.is_autoscaled(cx)? {
        return Ok(change.keeping(REPLICAS).because("Autoscaled", "an autoscaler decides the replicas"));
    }
    Ok(change)
}
