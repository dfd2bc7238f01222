//! Stands in for the API of a database's three Pods.

use axum::routing::{get, put};
use axum::{Json, Router, http::StatusCode};
use std::sync::{Arc, Mutex};
use trimtab_tests::*;

#[derive(Default)]
pub struct State {
    pub members: [Member; 3],
    pub password: Value,
    /// Each `PUT /role` that changed something: the term, and whom it named.
    pub told: Vec<(u64, String)>,
    /// After this many more of those, they take effect and get no answer.
    pub answers_left: Option<usize>,
    pub is_hanging: bool,
}

#[derive(Default)]
pub struct Member {
    pub is_down: bool,
    pub times_asked: usize,
    pub position: u64,
    pub term: u64,
    pub primary: String,
}

pub struct Members {
    pub state: Arc<Mutex<State>>,
    pub port: u16,
    _servers: [Server; 3],
}

impl Members {
    pub fn serve(ns: &Namespace) -> Self {
        let authority = Authority::for_name(&format!("*.orders-members.{}.svc", ns.name));
        ns.apply(authority.secret("orders-tls"));
        let (state, port) = (Arc::<Mutex<State>>::default(), free_port());
        let serve = |ordinal| Server::mutual_tls((&loopback_address(ordinal), port), &authority, api(&state, ordinal));
        Self { _servers: [0, 1, 2].map(serve), state, port }
    }
}

fn api(state: &Arc<Mutex<State>>, ordinal: usize) -> Router {
    let [for_status, for_role, for_password] = [(); 3].map(|()| state.clone());
    let status = async move || {
        let mut state = for_status.lock().unwrap();
        state.members[ordinal].times_asked += 1;
        let Member { is_down, position, term, primary, .. } = &state.members[ordinal];
        let report = json!({"term": term, "primary": primary, "position": position});
        let report = Json(
            state
                .password
                .get("id")
                .into_iter()
                .fold(report, |it, id| objects::Vary::with(it, "/passwordId", id.clone())),
        );
        if *is_down { Err(StatusCode::SERVICE_UNAVAILABLE) } else { Ok(report) }
    };
    let role = async move |Json(body): Json<Value>| {
        let (code, hangs) = take_role(&mut for_role.lock().unwrap(), ordinal, &body);
        if hangs { std::future::pending().await } else { code }
    };
    let password = async move |Json(body): Json<Value>| for_password.lock().unwrap().password = body;
    Router::new().route("/status", get(status)).route("/role", put(role)).route("/password", put(password))
}

fn take_role(state: &mut State, ordinal: usize, body: &Value) -> (StatusCode, bool) {
    let (term, primary) = (body["term"].as_u64().unwrap(), body["primary"].as_str().unwrap().to_owned());
    let member = &mut state.members[ordinal];
    if term < member.term {
        return (StatusCode::CONFLICT, false);
    }
    (member.term, member.primary) = (term, primary.clone());
    state.told.push((term, primary));
    state.is_hanging = state.answers_left == Some(0);
    state.answers_left = state.answers_left.and_then(|left| left.checked_sub(1));
    (StatusCode::NO_CONTENT, state.is_hanging)
}
