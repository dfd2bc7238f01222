//! How an operator sets a plugin up: a Plugin's spec, or `NAME.yaml` in the plugin folder.

use super::Grant;
use crate::model::limits;
use crate::sandbox::Limits;
use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    pub source: Option<Source>,
    pub config: Option<Value>,
    pub scope: Option<ScopeSpec>,
    /// None grants whatever the plugin asks for.
    pub grants: Option<Vec<Grant>>,
    pub limits: LimitsSpec,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Bundled(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ScopeSpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace_selector: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    selector: Option<Value>,
}

/// The objects that a plugin serves: children for a policy, parents for a controller.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub namespaces: Selector,
    pub objects: Selector,
}

impl Scope {
    pub fn parse(spec: Option<&ScopeSpec>) -> Result<Self> {
        let Some(spec) = spec else { return Ok(Self::default()) };
        Ok(Self {
            namespaces: selector(spec.namespace_selector.as_ref()).context("scope.namespaceSelector")?,
            objects: selector(spec.selector.as_ref()).context("scope.selector")?,
        })
    }

    pub fn is_everything(&self) -> bool {
        self.namespaces.selects_all() && self.objects.selects_all()
    }
}

fn selector(spec: Option<&Value>) -> Result<Selector> {
    let Some(spec) = spec else { return Ok(Selector::default()) };
    // LabelSelector ignores unknown fields, so a slip would select everything.
    for field in spec.as_object().into_iter().flat_map(|fields| fields.keys()) {
        ensure!(
            field == "matchLabels" || field == "matchExpressions",
            "{field:?} is neither matchLabels nor matchExpressions"
        );
    }
    Ok(LabelSelector::deserialize(spec)?.try_into()?)
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsSpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout: Option<String>,
}

impl LimitsSpec {
    /// These limits, then the ones that the plugin asks for, then the defaults.
    pub fn resolve(&self, asked: &Self) -> Result<Limits> {
        let mut resolved = Limits { memory: limits::DEFAULT_MEMORY, timeout: limits::DEFAULT_TIMEOUT };
        if let Some(text) = self.memory.as_ref().or(asked.memory.as_ref()) {
            let bytes = parse_size::parse_size(text)
                .map_err(|_| anyhow!("limits.memory: {text:?} is not a size such as 64Mi"))?;
            resolved.memory = bytes.try_into()?;
            let most = limits::MAX_MEMORY / limits::MIB;
            ensure!(resolved.memory <= limits::MAX_MEMORY, "limits.memory: {text} is over the limit of {most}Mi");
        }
        if let Some(text) = self.timeout.as_ref().or(asked.timeout.as_ref()) {
            let time = text.parse::<jiff::SignedDuration>().ok().filter(|time| time.is_positive());
            resolved.timeout =
                time.with_context(|| format!("limits.timeout: {text:?} is not a time such as 2s"))?.unsigned_abs();
            ensure!(
                resolved.timeout <= limits::MAX_TIMEOUT,
                "limits.timeout: {text} is over the limit of {:?}",
                limits::MAX_TIMEOUT
            );
        }
        Ok(resolved)
    }
}
