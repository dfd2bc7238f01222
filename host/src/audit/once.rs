//! One audit from start to end, for a command.

use super::kinds::Finder;
use super::{Summary, is_in_reach};
use crate::admission::{Phase, SYSTEM_NAMESPACE, is_asked_about};
use crate::preview::style::{BOLD, DIM, RED, YELLOW};
use async_trait::async_trait;
use futures::StreamExt;
use parking_lot::Mutex;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};
use trimtab_cluster::{Api, ObjectStream};
use trimtab_core::evaluate::{Admitter, Judged, Judgement, Request};
use trimtab_core::model::crd::usual_plural;
use trimtab_core::model::{Found, Kind, KindInfo, Object, ObjectRef, Query, ReadError, printable};
use trimtab_core::plugins::Registration;
use trimtab_core::ports::{Mode, Ports, Reads, Server};

/// How long a run goes before it says how far it is, and then between two such lines.
const PROGRESS: Duration = Duration::from_secs(2);

/// What some rules make of some objects.
#[derive(Default, Serialize)]
pub struct Findings {
    /// The counts, by rule.
    rules: BTreeMap<String, Summary>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    #[serde(flatten)]
    object: ObjectRef,
    rule: String,
    result: Judged,
    message: String,
}

/// Returns the namespaces in which admission does not act: Kubernetes' own, and those of the cluster's hosts, if this user
/// may see their webhooks.
pub async fn exempt_namespaces(api: Option<&Api>) -> Vec<String> {
    let mut exempt = vec![SYSTEM_NAMESPACE.to_owned()];
    let Some(api) = api else { return exempt };
    for configuration in api.list(&Phase::Validate.all()).await.unwrap_or_default() {
        let home = configuration.value()["webhooks"][0]["clientConfig"]["service"]["namespace"].take();
        exempt.extend(home.as_str().map(String::from));
    }
    exempt
}

pub struct Auditor<'a> {
    rules: Vec<&'a Registration>,
    ports: Ports,
    /// The namespaces in which admission does not act.
    exempt: Vec<String>,
    found: Findings,
    last_progress: Instant,
    objects: usize,
}

impl<'a> Auditor<'a> {
    /// Makes an auditor whose rules read from this server.
    pub fn new(rules: Vec<&'a Registration>, server: Arc<dyn Server>, exempt: Vec<String>) -> Self {
        let reads = Arc::new(ReadOnce { server: server.clone(), found: Mutex::default() });
        let ports = Ports { reads, ..Ports::uncached(Mode::Preview, server, Arc::new(jiff::Timestamp::now)) };
        let found = Findings {
            rules: rules.iter().map(|it| (it.name.clone(), Summary::default())).collect(),
            findings: Vec::new(),
        };
        Self { rules, ports, exempt, found, last_progress: Instant::now(), objects: 0 }
    }

    /// Judges the objects that exist, in one namespace or in the whole cluster. Each rule sees them as they are.
    pub async fn existing(mut self, api: &Arc<Api>, namespace: Option<&str>) -> Findings {
        let namespaces = Vec::from_iter(namespace.map(String::from));
        let (mut finder, mut by_target) = (Finder::new(api, &namespaces), BTreeMap::<_, Vec<_>>::new());
        for rule in self.rules.clone() {
            let (targets, unknown) = finder.targets_of(rule).await;
            unknown.into_iter().for_each(|why| self.found.of(rule).add_unlisted(why));
            targets.into_iter().for_each(|target| by_target.entry(target).or_default().push(rule));
        }
        for (target, rules) in by_target {
            let mut stream = ObjectStream::new(api, &target.kind, target.namespace.as_deref());
            while let Some(page) = stream.next_page().await.transpose() {
                match page {
                    Ok(objects) => self.page(objects, &target.plural, &rules).await,
                    Err(error) => {
                        rules.iter().for_each(|it| self.found.of(it).add_unlisted(format!("{}: {error}", target.kind)));
                        break;
                    }
                }
            }
        }
        self.found
    }

    async fn page(&mut self, objects: Vec<Arc<Object>>, plural: &str, rules: &[&Registration]) {
        let (ports, exempt) = (self.ports.clone(), self.exempt.clone());
        let judge = async |object: Arc<Object>| {
            let (request, mut judgements) = (Request::audit(&object, Some(object.clone()), plural), Vec::new());
            for rule in rules {
                judgements.push(Admitter::new(ports.clone(), Arc::default()).judge(rule, &request).await);
            }
            (request.target, judgements)
        };
        let objects = objects.into_iter().filter(|object| is_in_reach(object, &exempt));
        let mut judged = futures::stream::iter(objects).map(judge).buffered(super::AT_ONCE);
        while let Some((object, judgements)) = judged.next().await {
            rules.iter().zip(judgements).for_each(|(rule, judgement)| self.found.add(&object, rule, judgement));
            self.count_object();
        }
    }

    /// Judges objects that are about to be written, each with its stored version if it has one. As in admission, the
    /// rules that amend go first, and each sees the one before's result.
    pub async fn coming(mut self, objects: Vec<(Arc<Object>, Option<Arc<Object>>)>) -> Findings {
        self.rules.sort_by_key(|rule| rule.rule.only_warns || !rule.rule.filter.on_write.may_amend());
        let exempt = self.exempt.clone();
        for (object, old) in objects.into_iter().filter(|(it, _)| is_in_reach(it, &exempt)) {
            let (kind, plural) = (&object.reference.kind, usual_plural(&object.reference.kind.name));
            let mut request = Request::audit(&object, old, &plural);
            for rule in &self.rules {
                let mut named = rule.rule.kinds.iter().map(|it| &it.kind).filter(|it| it.covers(kind));
                if named.any(|named| is_asked_about(kind.group(), &plural, named)) {
                    let judgement = Admitter::new(self.ports.clone(), Arc::default()).judge(rule, &request).await;
                    let amended =
                        judgement.as_ref().and_then(|it| it.amended.clone()).filter(|_| !rule.rule.only_warns);
                    request.object = amended.or(request.object);
                    self.found.add(&request.target, rule, judgement);
                }
            }
            self.count_object();
        }
        self.found
    }

    fn count_object(&mut self) {
        self.objects += 1;
        if self.last_progress.elapsed() >= PROGRESS {
            self.last_progress = Instant::now();
            eprintln!("judged {} objects so far, with {} findings", self.objects, self.found.findings.len());
        }
    }
}

impl Findings {
    fn of(&mut self, rule: &Registration) -> &mut Summary {
        self.rules.entry(rule.name.clone()).or_default()
    }

    fn add(&mut self, object: &ObjectRef, rule: &Registration, judgement: Option<Judgement>) {
        let Some(Judgement { result, message, .. }) = judgement else { return };
        self.of(rule).add(object, result, &message);
        if result != Judged::Passed {
            self.findings.push(Finding { object: object.clone(), rule: rule.name.clone(), result, message });
        }
    }

    /// Lists the rules that had no object to judge.
    pub fn idle_rules(&self) -> impl Iterator<Item = &String> {
        self.rules.iter().filter(|(_, it)| it.total == 0 && it.unlisted.is_empty()).map(|(name, _)| name)
    }

    /// Returns 0 for nothing, 1 for a refusal or an amendment, and 2 if anything could not be judged.
    pub fn exit_code(&self) -> u8 {
        let is_incomplete = self.rules.values().any(|it| it.failed > 0 || !it.unlisted.is_empty());
        if is_incomplete { 2 } else { u8::from(!self.findings.is_empty()) }
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding { object, rule, result, message } in &self.findings {
            let style = if *result == Judged::Amended { YELLOW } else { RED };
            writeln!(f, "{style}{:7}{style:#} {BOLD}{object}{BOLD:#}  {DIM}{rule}:{DIM:#} {message}", result.name())?;
        }
        for (rule, Summary { total, refused, amended, failed, unlisted, .. }) in &self.rules {
            unlisted.iter().try_for_each(|why| writeln!(f, "{RED}not listed{RED:#} {}", printable(why, 1024)))?;
            writeln!(f, "rule {rule}: {total} judged, {refused} refused, {amended} amended, {failed} failed")?;
        }
        Ok(())
    }
}

type Read = Result<Vec<Arc<Object>>, ReadError>;

/// Reads each thing from the server once, however many objects' rules ask for it.
struct ReadOnce {
    server: Arc<dyn Server>,
    found: Mutex<HashMap<String, Read>>,
}

impl ReadOnce {
    async fn read(&self, key: String, read: impl Future<Output = Read>) -> Read {
        if let Some(found) = self.found.lock().get(&key) {
            return found.clone();
        }
        let found = read.await;
        self.found.lock().insert(key, found.clone());
        found
    }
}

#[async_trait]
impl Reads for ReadOnce {
    async fn kind_info(&self, kind: &Kind) -> Result<KindInfo, ReadError> {
        self.server.kind_info(kind).await
    }

    async fn get(&self, target: &ObjectRef) -> Found {
        let read = async { self.server.get(target, None).await.map(Vec::from_iter) };
        Ok(self.read(format!("{target:?}"), read).await?.pop())
    }

    async fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, ReadError> {
        self.read(format!("{query:?}"), self.server.list(query)).await
    }

    async fn child(&self, target: &ObjectRef) -> Found {
        self.get(target).await
    }

    async fn confirm(&self, target: &ObjectRef, _account: Option<&str>) -> Found {
        self.get(target).await
    }
}
