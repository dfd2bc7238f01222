//! A loopback proxy between a host and the API server, for making a race come out one way.

use crate::{Api, Host, RUNTIME, cluster::write_kubeconfig, eventually, json};
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use http::StatusCode;
use std::sync::Arc;
use tokio::sync::watch;

#[derive(Default)]
struct Gate {
    /// The method, and a part of the path, of the requests to hold back.
    closed_to: Option<(String, String)>,
    held: usize,
}

/// Passes a host's requests on as that host's account, and can hold some back.
pub struct Proxy {
    gate: Arc<watch::Sender<Gate>>,
    server: tokio::task::JoinHandle<std::io::Result<()>>,
}

impl Proxy {
    /// Routes a host that has not started yet through a new proxy.
    pub fn before(host: &mut Host) -> Self {
        let gate = Arc::new(watch::Sender::new(Gate::default()));
        let state = (Api::new(&host.account.kubeconfig), gate.clone());
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).expect("listen on loopback");
        let server = format!("http://{}", listener.local_addr().expect("the proxy's address"));
        host.account.kubeconfig.set_extension("proxied");
        write_kubeconfig(&host.account.kubeconfig, json!({"server": server}), json!({}));
        let router = axum::Router::new().fallback(forward).with_state(state);
        Self { gate, server: RUNTIME.spawn(axum::serve(listener, router).into_future()) }
    }

    /// Holds back requests with this method whose path contains `part`, until [`Self::release`].
    /// `WATCH` holds new watches and lets lists pass, which leaves a cache behind.
    pub fn hold(&self, method: &str, part: &str) {
        self.gate.send_replace(Gate { closed_to: Some((method.into(), part.into())), held: 0 });
    }

    /// Waits until a request is being held.
    #[track_caller]
    pub fn wait_held(&self) {
        eventually("a request to hold", || (self.gate.borrow().held > 0).then_some(()).ok_or("none".into()));
    }

    pub fn release(&self) {
        self.gate.send_replace(Gate::default());
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn forward(
    State((api, gate)): State<(Api, Arc<watch::Sender<Gate>>)>,
    request: Request,
) -> Result<Response, StatusCode> {
    let (mut head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, 16 << 20).await.map_err(|_| StatusCode::BAD_REQUEST)?;
    let is_watch = head.uri.query().is_some_and(|query| query.contains("watch=true"));
    let has_method = |method: &str| head.method == method || (method == "WATCH" && is_watch);
    let stops = |gate: &Gate| {
        gate.closed_to.as_ref().is_some_and(|(method, part)| has_method(method) && head.uri.path().contains(part))
    };
    if stops(&gate.borrow()) {
        gate.send_modify(|gate| gate.held += 1);
        let _ = gate.subscribe().wait_for(|gate| !stops(gate)).await;
    }
    head.headers.remove(http::header::HOST);
    let response = api.client.send(http::Request::from_parts(head, body.into())).await;
    Ok(response.map_err(|_| StatusCode::BAD_GATEWAY)?.map(Body::new))
}
