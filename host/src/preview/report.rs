//! A plan as people and scripts read it. Secret values are masked.

use super::style::{ALARM, BOLD, DIM, GREEN, RED, YELLOW};
use crate::model::{Object, ObjectRef, Reason, diff::Diff, manifests, secrets::Redactor};
use crate::planner::{Action, Finding, Op, Plan, Verdict, Write};
use crate::sandbox::wit::Propagation::Orphan;
use anstyle::Style;
use serde::Serialize;
use serde_json::{Value, json};
use std::fmt;

/// What one controller would do about one parent.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub parent: ObjectRef,
    pub controller: String,
    pub writes: Vec<Planned>,
    pub children: Vec<Child>,
    /// Why the parent would not be ready, apart from the writes.
    pub problems: Vec<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Planned {
    pub action: Action,
    #[serde(flatten)]
    pub target: ObjectRef,
    pub plugin: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// A deleted object's dependents stay.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub orphans: bool,
    /// It waits for the other writes, or for an earlier wave.
    pub later: bool,
    #[serde(flatten, serialize_with = "changes_and_object")]
    pub diff: Diff,
}

#[derive(Serialize)]
pub struct Child {
    #[serde(flatten)]
    pub target: ObjectRef,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
}

#[derive(PartialEq, Serialize)]
pub struct Problem {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectRef>,
    #[serde(flatten)]
    pub reason: Reason,
    pub stalled: bool,
    /// Something could not be decided, as opposed to a child that is unhealthy.
    #[serde(skip)]
    pub is_error: bool,
}

fn changes_and_object<S: serde::Serializer>(diff: &Diff, to: S) -> Result<S::Ok, S::Error> {
    json!({"changes": diff.changes(), "object": diff.after}).serialize(to)
}

impl Report {
    pub fn new(controller: &str, parent: &Object, plan: Plan, redactor: &Redactor) -> Self {
        let planned = |(write, later): (Write, bool)| {
            let diff = Diff::new(write.before_value(), write.predicted(), redactor);
            Planned {
                action: write.action,
                target: write.target,
                plugin: write.plugin,
                reason: write.reason,
                orphans: matches!(write.op, Op::Delete(Orphan) | Op::Recreate { propagation: Orphan, .. }),
                later,
                diff,
            }
        };
        let now = plan.writes.into_iter().map(|write| (write, false));
        let writes: Vec<Planned> = now.chain(plan.later.into_iter().map(|write| (write, true))).map(planned).collect();
        let child = |Verdict { target, plugin, decision, reason, .. }| Child { target, plugin, decision, reason };
        let is_pending =
            |finding: &Finding| writes.iter().any(|write| finding.subject.as_deref() == Some(&write.target));
        let problem = |finding: Finding| Problem {
            object: finding.subject.map(|subject| *subject),
            reason: finding.reason,
            stalled: finding.is_stalled,
            is_error: finding.is_error,
        };
        Self {
            parent: parent.reference.clone(),
            controller: controller.into(),
            children: plan.verdicts.into_iter().map(child).collect(),
            problems: plan.findings.into_iter().filter(|finding| !is_pending(finding)).map(problem).collect(),
            status: plan.status.filter(|status| *status != json!({})),
            writes,
        }
    }

    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(|problem| problem.is_error)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{BOLD}{}{BOLD:#} {DIM}(controller {}){DIM:#}", self.parent, self.controller)?;
        self.writes.iter().try_for_each(|write| write.fmt(f))?;
        let mut unchanged = 0;
        for child in &self.children {
            let is_listed = self.writes.iter().any(|write| write.target == child.target);
            if is_listed
                || self
                    .problems
                    .iter()
                    .any(|problem| problem.is_error && problem.object.as_ref() == Some(&child.target))
            {
                continue;
            }
            unchanged += 1;
            if let Some((plugin, reason)) = child.plugin.as_ref().zip(child.reason.as_ref()) {
                writeln!(f, "  {DIM}unchanged{DIM:#} {} {DIM}({plugin}: {}){DIM:#}", child.target, reason.message)?;
            }
        }
        for Problem { object, reason, stalled, .. } in &self.problems {
            let (style, word) = if *stalled { (RED.bold(), "stalled") } else { (YELLOW, "waiting") };
            let object = object.as_ref().map(|object| format!("{object}: ")).unwrap_or_default();
            writeln!(f, "  {style}{word}{style:#} {object}{} {DIM}({}){DIM:#}", reason.message, reason.code)?;
        }
        let mut counts: Vec<(Action, usize)> = Vec::new();
        for write in self.writes.iter().filter(|write| write.is_shown()) {
            match counts.iter_mut().find(|(action, _)| *action == write.action) {
                Some((_, count)) => *count += 1,
                None => counts.push((write.action, 1)),
            }
        }
        let counts: String = counts.iter().map(|(action, count)| format!("{count} to {}, ", action.name())).collect();
        writeln!(f, "  {counts}{unchanged} unchanged")
    }
}

impl Planned {
    /// A change to nothing but the inventory goes without saying.
    pub fn is_shown(&self) -> bool {
        self.action != Action::Record || !self.sides().is_ok_and(|[before, after]| before == after)
    }

    /// Words to go after the action.
    pub fn manner(&self) -> String {
        [(self.orphans, ", leaving its dependents"), (self.later, ", later")]
            .iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, words)| *words)
            .collect()
    }

    fn sides(&self) -> anyhow::Result<[String; 2]> {
        let side = |object: &Value| match crate::planner::without_marks(object.clone()) {
            Value::Null => Ok(String::new()),
            object => manifests::to_yaml(&object),
        };
        Ok([side(&self.diff.before)?, side(&self.diff.after)?])
    }
}

impl fmt::Display for Planned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_shown() {
            return Ok(());
        }
        let (style, word) = match self.action {
            Action::Delete | Action::Recreate | Action::Evict => (ALARM, self.action.name().to_uppercase()),
            Action::Create => (GREEN.bold(), self.action.name()),
            _ => (YELLOW.bold(), self.action.name()),
        };
        let why = self.reason.as_ref().map(|reason| format!(": {}", reason.message)).unwrap_or_default();
        writeln!(f, "  {style}{word}{style:#} {} {DIM}({}{why}){}{DIM:#}", self.target, self.plugin, self.manner())?;
        if self.diff.after.is_null() {
            return Ok(());
        }
        let [before, after] = self.sides().map_err(|_| fmt::Error)?;
        write_diff(f, &before, &after)
    }
}

/// A unified diff, indented.
pub fn write_diff(f: &mut impl fmt::Write, before: &str, after: &str) -> fmt::Result {
    let diff = similar::TextDiff::from_lines(before, after);
    for (index, hunk) in diff.grouped_ops(3).iter().enumerate() {
        if index > 0 {
            writeln!(f, "      {DIM}...{DIM:#}")?;
        }
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let (style, sign) = match change.tag() {
                similar::ChangeTag::Equal => (Style::new(), ' '),
                similar::ChangeTag::Delete => (RED, '-'),
                similar::ChangeTag::Insert => (GREEN, '+'),
            };
            writeln!(f, "    {style}{sign} {}{style:#}", crate::model::printable(change.value(), 4096))?;
        }
    }
    Ok(())
}
