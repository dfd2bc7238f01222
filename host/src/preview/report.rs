//! A plan as people read it.

use super::style::{ALARM, BOLD, DIM, GREEN, RED, YELLOW};
use crate::model::{Action, manifests, printable};
use crate::planner::report::{Planned, Problem, Report, Ruled};
use anstyle::Style;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{BOLD}{}{BOLD:#} {DIM}(controller {}){DIM:#}", self.parent, self.controller)?;
        let ruled = self.children.iter().filter(|child| child.rules.iter().any(|ruled| !ruled.changes.is_empty()));
        let ruled: BTreeMap<_, _> = ruled.map(|child| (&child.target, &child.rules)).collect();
        let write_rules = |f: &mut fmt::Formatter<'_>, target| {
            let mut lines = ruled.get(target).into_iter().copied().flatten().flat_map(Ruled::lines);
            lines.try_for_each(|line| writeln!(f, "    {DIM}rule{DIM:#} {}", printable(&line, 500)))
        };
        for write in &self.writes {
            write.fmt(f)?;
            write_rules(f, &write.target)?;
        }
        let mut unchanged = 0;
        let failed = self.problems.iter().filter(|problem| problem.is_error).flat_map(|problem| &problem.object);
        let listed: BTreeSet<_> = self.writes.iter().map(|write| &write.target).chain(failed).collect();
        for child in self.children.iter().filter(|child| !listed.contains(&child.target)) {
            unchanged += 1;
            if let Some((plugin, reason)) = child.plugin.as_ref().zip(child.reason.as_ref()) {
                writeln!(f, "  {DIM}unchanged{DIM:#} {} {DIM}({plugin}: {}){DIM:#}", child.target, reason.message)?;
            } else if ruled.contains_key(&child.target) {
                writeln!(f, "  {DIM}unchanged{DIM:#} {}", child.target)?;
            }
            write_rules(f, &child.target)?;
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
            writeln!(f, "    {style}{sign} {}{style:#}", printable(change.value(), 4096))?;
        }
    }
    Ok(())
}
