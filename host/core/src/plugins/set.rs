//! The plugins at one moment, and the order in which they get an object.

use super::PossibleGuard;
use super::manifest::Controlled;
use super::plugin::Plugin;
use super::rule_claim::RuleClaim;
use super::spec::Scope;
use super::trial::{Candidate, Probation};
use crate::model::{GroupKind, Kind, printable};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Where a plugin comes from. Of two claims that are otherwise equal, the later origin wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// It is part of the host.
    Bundled,
    /// A bundled plugin under its own name, with the operator's settings.
    Configured,
    /// It comes from a file or a Plugin resource.
    Loaded,
}

/// A name with its claims. The claims stand even while the plugin cannot run, so that its kinds wait for it.
#[derive(Clone)]
pub struct Registration {
    /// The plugin's name.
    pub name: String,
    /// Where it comes from.
    pub origin: Origin,
    /// When it first came. The older of two equal claims wins.
    pub since: jiff::Timestamp,
    /// The kinds that it claims as a policy.
    pub policies: Vec<GroupKind>,
    /// The kinds that it claims as a controller.
    pub controllers: Vec<Controlled>,
    /// What it claims as a rule.
    pub rule: RuleClaim,
    /// The objects that it serves.
    pub scope: Scope,
    /// The active version, or why that is unavailable.
    pub plugin: Result<Arc<Plugin>, String>,
    /// Whether its CRDs are created where they are missing, as they are for a plugin from the folder.
    pub installs_crds: bool,
    /// Its next version, if one is on trial.
    pub candidate: Option<Arc<Candidate>>,
    /// What to roll back to, while the active version is new.
    pub probation: Option<Arc<Probation>>,
}

impl Registration {
    /// Registers a plugin that runs, with the claims of its manifest.
    pub fn new(plugin: impl Into<Arc<Plugin>>, origin: Origin, since: jiff::Timestamp) -> Self {
        let plugin = plugin.into();
        Self {
            name: plugin.name.clone(),
            origin,
            since,
            policies: plugin.manifest.policies.clone(),
            controllers: plugin.manifest.controllers.clone(),
            rule: plugin.rule.clone(),
            scope: plugin.scope.clone(),
            plugin: Ok(plugin),
            installs_crds: false,
            candidate: None,
            probation: None,
        }
    }

    /// Whether it has the same claims as another, and the very same versions.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let identity = |registration: &Self| {
            let trials =
                (registration.candidate.as_ref().map(Arc::as_ptr), registration.probation.as_ref().map(Arc::as_ptr));
            (registration.plugin.clone().map(|plugin| Arc::as_ptr(&plugin)), trials, registration.since)
        };
        identity(self) == identity(other)
            && self.rule == other.rule
            && (&self.policies, &self.controllers, &self.scope) == (&other.policies, &other.controllers, &other.scope)
    }

    /// Lists its own claim as a rule, and its candidate's.
    pub fn rule_claims(&self) -> impl Iterator<Item = &RuleClaim> {
        [&self.rule].into_iter().chain(self.candidate.iter().map(|candidate| &candidate.plugin.rule))
    }

    /// Whether it or its candidate may have a say in a plan that involves this kind. A controller has one in any.
    fn concerns(&self, kind: &Kind) -> bool {
        let candidate = self.candidate.iter().map(|it| (&it.plugin.manifest.policies, &it.plugin.manifest.controllers));
        let mut claims = [(&self.policies, &self.controllers)].into_iter().chain(candidate);
        claims.any(|(policies, controllers)| !controllers.is_empty() || policies.iter().any(|it| it.covers(kind)))
            || self.rule_claims().any(|claim| claim.covers(kind))
    }

    fn rank(&self) -> (bool, Origin) {
        (!self.scope.is_everything(), self.origin)
    }
}

/// Every plugin at one moment.
#[derive(Clone, Default)]
pub struct PluginSet {
    /// The plugins, strongest claim first.
    registrations: Vec<Registration>,
    possible_guards: Vec<PossibleGuard>,
}

impl PluginSet {
    /// Ranks registrations by their claims. Of those with one name, the last counts. A bundled policy stays for
    /// whatever its replacement leaves unclaimed.
    pub fn new(registrations: impl IntoIterator<Item = Registration>) -> Self {
        let mut kept: Vec<Registration> = Vec::new();
        for registration in registrations {
            kept.retain(|earlier| earlier.name != registration.name || earlier.origin == Origin::Bundled);
            kept.iter_mut()
                .filter(|earlier| earlier.name == registration.name)
                .for_each(|earlier| earlier.controllers.clear());
            kept.push(registration);
        }
        kept.sort_by(|a, b| (Reverse(a.rank()), a.since, &a.name).cmp(&(Reverse(b.rank()), b.since, &b.name)));
        Self { registrations: kept, possible_guards: Vec::new() }
    }

    /// Adds plugins that exist and cannot be asked.
    pub fn doubting(mut self, possible_guards: impl IntoIterator<Item = PossibleGuard>) -> Self {
        self.possible_guards.extend(possible_guards.into_iter().filter(|it| !it.only_warns));
        self
    }

    /// Lists the plugins that exist and cannot be asked.
    pub(crate) fn possible_guards(&self) -> &[PossibleGuard] {
        &self.possible_guards
    }

    /// Whether a plan that involves only these kinds comes out the same with another set.
    pub(crate) fn is_same_for(&self, other: &Self, kinds: &BTreeSet<Kind>) -> bool {
        let [own, theirs] = [self, other].map(|set| {
            Vec::from_iter(set.registrations.iter().filter(|it| kinds.iter().any(|kind| it.concerns(kind))))
        });
        self.possible_guards == other.possible_guards
            && own.len() == theirs.len()
            && own.iter().zip(theirs).all(|(one, other)| one.name == other.name && one.is_same(other))
    }

    /// Whether any plugin has a say in removals, or may have.
    pub(crate) fn may_have_guards(&self) -> bool {
        let mut claims = self.registrations.iter().flat_map(Registration::rule_claims);
        !self.possible_guards.is_empty() || claims.any(|claim| claim.is_guard() && !claim.kinds.is_empty())
    }

    /// Returns the plugin set in which another version has taken the registration of its name.
    pub(crate) fn with(&self, version: &Arc<Plugin>) -> Self {
        let is_replaced =
            |registration: &Registration| registration.name == version.name && registration.origin != Origin::Bundled;
        let registration = |registration: &Registration| {
            if is_replaced(registration) {
                Registration::new(version.clone(), registration.origin, registration.since)
            } else {
                registration.clone()
            }
        };
        Self {
            registrations: self.registrations.iter().map(registration).collect(),
            possible_guards: self.possible_guards.clone(),
        }
    }

    /// Returns the set that [`Self::with`] does, but the version gets its kinds even where an equal claim is older, so
    /// that it can be judged.
    pub(crate) fn favouring(&self, version: &Arc<Plugin>) -> Self {
        let mut set = self.with(version);
        let is_it = |it: &Registration| it.plugin.as_ref().is_ok_and(|plugin| Arc::ptr_eq(plugin, version));
        set.registrations.iter_mut().filter(|it| is_it(it)).for_each(|it| it.origin = Origin::Loaded);
        set.registrations.sort_by_key(|it| (Reverse(it.rank()), !is_it(it)));
        set
    }

    /// Returns the plugin set as it would be without the Plugin of this name.
    pub(crate) fn without(&self, name: &str) -> Self {
        let others = self.registrations.iter().filter(|it| it.name != name || it.origin == Origin::Bundled);
        Self { registrations: others.cloned().collect(), possible_guards: self.possible_guards.clone() }
    }

    /// Returns the registrations of the bundled plugins.
    pub fn bundled(&self) -> Vec<Registration> {
        self.registrations.iter().filter(|registration| registration.origin == Origin::Bundled).cloned().collect()
    }

    /// Returns every registration, strongest claim first.
    pub fn registrations(&self) -> &[Registration] {
        &self.registrations
    }

    /// Lists the policies that claim a kind, strongest first. The first whose scope matches a child serves it.
    pub fn policies(&self, kind: &Kind) -> impl Iterator<Item = &Registration> {
        let claiming = move |claims: fn(&GroupKind, &Kind) -> bool| {
            self.registrations
                .iter()
                .filter(move |registration| registration.policies.iter().any(|served| claims(served, kind)))
        };
        claiming(|served, kind| kind.is(&served.group, &served.kind))
            .chain(claiming(|served, kind| served.kind == "*" && (served.group == "*" || served.group == kind.group())))
    }

    /// Lists every rule, in the order in which they run.
    pub fn rules(&self) -> Vec<&Registration> {
        let mut rules = Vec::from_iter(self.registrations.iter().filter(|it| !it.rule.kinds.is_empty()));
        rules.sort_by_key(|registration| (registration.rule.order, &registration.name));
        rules
    }

    /// Whether a component is a bundled one, under whatever name it runs.
    pub(crate) fn is_standard(&self, digest: &str) -> bool {
        let bundled = self.registrations.iter().filter(|registration| registration.origin == Origin::Bundled);
        bundled.flat_map(|registration| &registration.plugin).any(|plugin| plugin.digest == digest)
    }

    /// Returns a warning if a policy takes the place of a standard one, since its author may only have meant to add one
    /// thing.
    pub fn displacement(&self, policies: &[GroupKind], digest: &str) -> Option<String> {
        let standard = |registration: &&Registration| registration.origin == Origin::Bundled;
        if self.is_standard(digest) {
            return None;
        }
        let displaced = |served: &GroupKind| {
            let kind = served.at_v1();
            Some(format!("{} for {}", self.policies(&kind).find(standard)?.name, printable(&served.kind, 100)))
        };
        let displaced = Vec::from_iter(policies.iter().filter_map(displaced)).join(", ");
        let advice = "to change one thing and keep the rest, write a rule: trimtab plugin new NAME --role rule";
        (!displaced.is_empty()).then(|| format!("it takes the place of the standard policy {displaced}; {advice}"))
    }

    /// Lists the controllers of a kind, oldest first. The first that wants to and whose scope matches writes the
    /// status.
    pub fn controllers(&self, kind: &Kind) -> Vec<(&Registration, &Controlled)> {
        let mut found: Vec<_> =
            self.all_controllers().filter(|(_, controlled)| controlled.kind.is(kind.group(), &kind.name)).collect();
        found.sort_by_key(|(registration, _)| (registration.since, &registration.name));
        found
    }

    /// Lists each controller with each kind that it watches.
    pub fn all_controllers(&self) -> impl Iterator<Item = (&Registration, &Controlled)> {
        self.registrations
            .iter()
            .flat_map(|registration| registration.controllers.iter().map(move |controlled| (registration, controlled)))
    }

    /// Lists each plugin that an older one with an equal claim keeps from a kind, with a message that says so.
    pub fn conflicts(&self) -> Vec<(&str, String)> {
        let mut conflicts = Vec::new();
        for (index, registration) in self.registrations.iter().enumerate() {
            let equals = self.registrations[..index]
                .iter()
                .filter(|older| older.rank() == registration.rank() && older.scope == registration.scope);
            for older in equals {
                let shared = registration.policies.iter().filter(|served| older.policies.contains(served));
                conflicts.extend(shared.map(|served| {
                    (
                        &*registration.name,
                        format!("the older plugin {} stays the policy for {}", older.name, served.kind),
                    )
                }));
            }
        }
        conflicts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn registration(name: &str, origin: Origin, since: i64, group: &str, kind: &str) -> Registration {
        Registration {
            name: name.into(),
            origin,
            since: jiff::Timestamp::from_second(since).unwrap(),
            policies: vec![GroupKind { group: group.into(), kind: kind.into() }],
            controllers: Vec::new(),
            rule: RuleClaim::default(),
            scope: Scope::default(),
            plugin: Err("unavailable".into()),
            installs_crds: false,
            candidate: None,
            probation: None,
        }
    }

    #[test]
    fn scoped_beats_unscoped_beats_bundled_beats_generic_and_a_tie_goes_to_the_older() {
        let mut scoped = registration("scoped", Origin::Loaded, 9, "apps", "Deployment");
        scoped.scope.objects = crate::model::selector::parse("team=a").unwrap();
        let plugins = PluginSet::new([
            registration("generic", Origin::Bundled, 0, "*", "*"),
            registration("bundled", Origin::Bundled, 0, "apps", "Deployment"),
            registration("newer", Origin::Loaded, 2, "apps", "Deployment"),
            registration("older", Origin::Loaded, 1, "apps", "Deployment"),
            registration("other", Origin::Loaded, 1, "", "Service"),
            scoped,
        ]);
        let kind = Kind::new("apps/v1", "Deployment");
        let order: Vec<_> = plugins.policies(&kind).map(|registration| &registration.name).collect();
        assert_eq!(order, ["scoped", "older", "newer", "bundled", "generic"]);
        assert_eq!(plugins.conflicts(), [("newer", "the older plugin older stays the policy for Deployment".into())]);
    }
}
