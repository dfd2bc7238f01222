//! One change to one object: what the planner asks for, and the writer sends.

use super::object::Object;
use super::reason::Reason;
use super::reference::ObjectRef;
use serde::Serialize;
use serde_json::Value;
use std::sync::Arc;

/// One change to one object.
#[derive(Clone, Debug)]
pub struct Write {
    /// What it is for.
    pub action: Action,
    /// The object to change.
    pub target: ObjectRef,
    /// What the decision saw. Its UID and resourceVersion are the write's preconditions, and None means absent.
    pub before: Option<Arc<Object>>,
    /// The request to send.
    pub op: Op,
    /// The field manager to send it as.
    pub manager: String,
    /// The user to impersonate.
    pub account: Option<String>,
    /// The plugin that decided.
    pub plugin: String,
    /// Why the plugin decided so, if it said.
    pub reason: Option<Reason>,
    /// Whether it could be one round of a fight with another program, which a first create or a status cannot.
    pub is_repeatable: bool,
    /// What the rules made of it, if any was asked.
    pub review: Option<Review>,
}

/// What rules made of an object, in a form that shows when their answer keeps changing.
#[derive(Clone, Debug)]
pub struct Review {
    /// The names of the rules that amended it, or else of all that were asked.
    pub rules: String,
    /// A hash of the manifest and of the rules' versions.
    pub question: u64,
    /// A hash of the amended object.
    pub answer: u64,
}

/// What a write is for, in the words of logs, plans and metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// The first write of a child.
    Create,
    /// An update to a new intent.
    Update,
    /// An update back to an unchanged intent.
    Repair,
    /// Makes a child of an object that exists already.
    Adopt,
    /// Deletes a child so that it can be created anew.
    Recreate,
    /// Deletes a child, or the target of a step.
    Delete,
    /// Takes the marks off a child, and leaves it running.
    Release,
    /// Changes some fields, as a step does.
    Patch,
    /// Evicts a Pod.
    Evict,
    /// Stores the parent's inventory, finalizer and own fields.
    Record,
    /// Puts a finalizer on an object that a parent needs.
    Hold,
    /// Takes that finalizer off.
    Unhold,
    /// Stores a status.
    Status,
}

impl Action {
    /// Returns the action in lower case.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// The request that a write takes.
#[derive(Clone, Debug)]
pub enum Op {
    /// A server-side apply, after setting managedFields if there are earlier managers to take over from.
    Apply {
        /// The intent.
        object: Value,
        /// The managedFields to set first, if they have to change.
        managed_fields: Option<Value>,
        /// Whether the kind is not a custom resource.
        is_built_in: bool,
    },
    /// A JSON merge patch.
    Patch(Value),
    /// A delete, if a dry run accepts the replacement.
    Recreate {
        /// The object that a later round will create.
        replacement: Value,
        /// What happens to the old object's dependents.
        propagation: Propagation,
    },
    /// A delete.
    Delete(Propagation),
    /// An eviction, which respects PodDisruptionBudgets.
    Evict,
}

/// What happens to the dependents of a deleted object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Propagation {
    /// They are deleted after it.
    Background,
    /// They are deleted before it.
    Foreground,
    /// They stay.
    Orphan,
}

impl Op {
    /// Whether the object is gone afterwards.
    pub fn deletes(&self) -> bool {
        match self {
            Self::Recreate { .. } | Self::Delete(_) | Self::Evict => true,
            Self::Apply { .. } | Self::Patch(_) => false,
        }
    }
}

impl Write {
    /// Makes a merge patch that the host sends in its own name.
    pub fn patch(action: Action, before: &Arc<Object>, patch: Value, manager: String, plugin: &str) -> Self {
        Self::new(action, before, Op::Patch(patch), manager, plugin)
    }

    /// Makes a write to an existing object, which the host sends in its own name.
    pub fn new(action: Action, before: &Arc<Object>, op: Op, manager: String, plugin: &str) -> Self {
        Self {
            action,
            target: before.reference.clone(),
            before: Some(before.clone()),
            op,
            manager,
            account: None,
            plugin: plugin.into(),
            reason: None,
            is_repeatable: action == Action::Hold,
            review: None,
        }
    }

    /// Returns the object that the decision saw, or null if there was none.
    pub fn before_value(&self) -> Value {
        self.before.as_ref().map_or(Value::Null, |before| before.value())
    }
}
