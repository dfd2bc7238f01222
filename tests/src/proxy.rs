//! A loopback proxy between a host and the API server, which delays, drops and refuses on request.

use crate::{Api, Host, RUNTIME, cluster::write_kubeconfig, eventually, json};
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http::StatusCode;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::watch;

#[derive(Clone, Copy)]
enum Fault {
    Hold,
    Refuse(StatusCode),
    /// With 429, and this many seconds in `Retry-After`.
    Throttle(u32),
    LoseAnswer,
    Delay(Duration),
}

#[derive(Default)]
struct Gate {
    /// The method and a part of the path of the requests to meet with a fault.
    rule: Option<(String, String, Fault)>,
    met: usize,
    /// How many of those pass first.
    spared: usize,
}

/// What becomes of an open watch's events.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Passing,
    Silent,
    Broken,
    Failed(StatusCode),
}

struct Shared {
    api: Api,
    gate: watch::Sender<Gate>,
    /// Every request, as `METHOD URI`, and when it came.
    log: Mutex<Vec<(String, Instant)>>,
    /// By path.
    watches: Mutex<Vec<(String, watch::Sender<Flow>)>>,
}

/// Passes a host's requests on as that host's account. One rule for requests is in force at a time.
pub struct Proxy {
    shared: Arc<Shared>,
    server: tokio::task::JoinHandle<std::io::Result<()>>,
}

impl Proxy {
    /// Routes a host that has not started yet through a new proxy.
    pub fn before(host: &mut Host) -> Self {
        let api = Api::new(&host.account.kubeconfig);
        let shared =
            Arc::new(Shared { api, gate: watch::Sender::default(), log: Mutex::default(), watches: Mutex::default() });
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).expect("listen on loopback");
        let server = format!("http://{}", listener.local_addr().expect("the proxy's address"));
        host.account.kubeconfig.set_extension("proxied");
        write_kubeconfig(&host.account.kubeconfig, json!({"server": server}), json!({}));
        let router = axum::Router::new().fallback(forward).with_state(shared.clone());
        Self { shared, server: RUNTIME.spawn(axum::serve(listener, router).into_future()) }
    }

    /// Holds back requests with this method whose path contains `part`, until [`Self::release`].
    /// `WATCH` holds new watches and lets lists pass, which leaves a cache behind.
    /// `BY-NAME` holds the lists and watches of one name, and `LIST` all lists.
    pub fn hold(&self, method: &str, part: &str) {
        self.set_rule(method, part, Fault::Hold);
    }

    /// Lets this many writes pass, and holds the rest.
    pub fn hold_writes_after(&self, spared: usize) {
        self.shared.gate.send_replace(Gate { rule: Some(("WRITE".into(), "/".into(), Fault::Hold)), met: 0, spared });
    }

    /// As [`Self::hold`], but answers them with this status.
    pub fn refuse(&self, method: &str, part: &str, code: u16) {
        self.set_rule(method, part, Fault::Refuse(status(code)));
    }

    /// As [`Self::refuse`] with 429, and asks for a pause of this many seconds.
    pub fn throttle(&self, method: &str, part: &str, seconds: u32) {
        self.set_rule(method, part, Fault::Throttle(seconds));
    }

    /// As [`Self::hold`], but lets the API server carry them out, and breaks the connection in place of the answer.
    pub fn lose_answers(&self, method: &str, part: &str) {
        self.set_rule(method, part, Fault::LoseAnswer);
    }

    /// Delays every request by this long, until [`Self::release`].
    pub fn delay_all(&self, delay: Duration) {
        self.set_rule("ANY", "/", Fault::Delay(delay));
    }

    /// Waits until a request has met the rule.
    #[track_caller]
    pub fn wait_held(&self) {
        let is_met = || self.shared.gate.borrow().met > 0;
        eventually("a request to meet the proxy's rule", || is_met().then_some(()).ok_or("none".into()));
    }

    /// How many requests have met the rule.
    pub fn held(&self) -> usize {
        self.shared.gate.borrow().met
    }

    /// When each request came whose `METHOD URI` has all these parts. Unlike the audit log, this has discovery too.
    pub fn arrivals(&self, parts: &[&str]) -> Vec<Instant> {
        let log = self.shared.log.lock().unwrap();
        log.iter().filter(|(line, _)| parts.iter().all(|part| line.contains(part))).map(|(_, time)| *time).collect()
    }

    /// Breaks the connections of the open watches whose path contains `part`.
    #[track_caller]
    pub fn break_watches(&self, part: &str) {
        self.set_flow(part, Flow::Broken);
    }

    pub fn release(&self) {
        self.shared.gate.send_replace(Gate::default());
    }

    /// The open watches whose path contains `part` deliver nothing more, and never end. New ones work.
    #[track_caller]
    pub fn silence_watches(&self, part: &str) {
        self.set_flow(part, Flow::Silent);
    }

    /// Ends the open watches whose path contains `part` with an error event, as the API server does.
    #[track_caller]
    pub fn fail_watches(&self, part: &str, code: u16) {
        self.set_flow(part, Flow::Failed(status(code)));
    }

    fn set_rule(&self, method: &str, part: &str, fault: Fault) {
        self.shared.gate.send_replace(Gate { rule: Some((method.into(), part.into(), fault)), ..Gate::default() });
    }

    #[track_caller]
    fn set_flow(&self, part: &str, flow: Flow) {
        eventually(&format!("a watch of {part}"), || {
            let watches = self.shared.watches.lock().unwrap();
            let reached = watches.iter().filter(|(path, watch)| path.contains(part) && watch.send(flow).is_ok());
            (reached.count() > 0).then_some(()).ok_or("none is open".into())
        });
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn forward(State(shared): State<Arc<Shared>>, request: Request) -> Result<Response, StatusCode> {
    let (mut head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, 16 << 20).await.map_err(|_| StatusCode::BAD_REQUEST)?;
    let path = head.uri.path().to_owned();
    shared.log.lock().unwrap().push((format!("{} {}", head.method, head.uri), Instant::now()));
    let asks_for = |part| head.uri.query().is_some_and(|query| query.contains(part));
    let (is_watch, is_by_name) = (asks_for("watch=true"), asks_for("fieldSelector="));
    let has_method = |method: &str| match method {
        "ANY" => true,
        "WATCH" => is_watch,
        "BY-NAME" => is_by_name,
        "LIST" => asks_for("limit="),
        "WRITE" => head.method != "GET",
        _ => head.method == method,
    };
    let fault_at = |gate: &Gate| {
        let (method, part, fault) = gate.rule.as_ref()?;
        (has_method(method) && path.contains(part)).then_some(*fault)
    };
    let mut fault = None;
    shared.gate.send_if_modified(|gate| {
        match (fault_at(gate), gate.spared) {
            (Some(met), 0) => (fault, gate.met) = (Some(met), gate.met + 1),
            (Some(_), _) => gate.spared -= 1,
            (None, _) => {}
        }
        fault.is_some()
    });
    match fault {
        Some(Fault::Hold) => drop(shared.gate.subscribe().wait_for(|gate| fault_at(gate).is_none()).await),
        Some(Fault::Refuse(code)) => return Ok((code, failure(code).to_string()).into_response()),
        Some(Fault::Throttle(seconds)) => {
            let code = StatusCode::TOO_MANY_REQUESTS;
            return Ok((code, [("retry-after", seconds.to_string())], failure(code).to_string()).into_response());
        }
        Some(Fault::Delay(delay)) => tokio::time::sleep(delay).await,
        Some(Fault::LoseAnswer) | None => {}
    }

    head.headers.remove(http::header::HOST);
    let response = shared.api.client.send(http::Request::from_parts(head, body.into())).await;
    let response = response.map_err(|_| StatusCode::BAD_GATEWAY)?.map(Body::new);
    if matches!(fault, Some(Fault::LoseAnswer)) {
        let broken = stream::iter([Err::<Bytes, _>(std::io::Error::other("the answer is lost"))]);
        return Ok(Response::new(Body::from_stream(broken)));
    }
    if !is_watch {
        return Ok(response);
    }
    let (sender, flow) = watch::channel(Flow::Passing);
    shared.watches.lock().unwrap().push((path, sender));
    Ok(response.map(|events| steered(events, flow)))
}

/// A watch's events for as long as they may pass, and then silence or an error.
fn steered(events: Body, flow: watch::Receiver<Flow>) -> Body {
    let mut until = flow.clone();
    let interrupted = async move { drop(until.wait_for(|flow| *flow != Flow::Passing).await) };
    let last_event =
        async |mut flow: watch::Receiver<Flow>| match *flow.wait_for(|flow| *flow != Flow::Silent).await.ok()? {
            Flow::Failed(code) => {
                Some(Ok(Bytes::from(format!("{}\n", json!({"type": "ERROR", "object": failure(code)})))))
            }
            Flow::Broken => Some(Err(axum::Error::new("the connection is broken"))),
            Flow::Passing | Flow::Silent => None,
        };
    let ending = stream::once(last_event(flow)).filter_map(std::future::ready);
    Body::from_stream(events.into_data_stream().take_until(interrupted).chain(ending))
}

fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).expect("an HTTP status")
}

fn failure(code: StatusCode) -> crate::Value {
    let message = format!("the proxy says {code}");
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "message": message})
}
