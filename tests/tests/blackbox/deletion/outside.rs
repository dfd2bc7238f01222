//! The service outside the cluster that `private-link` talks to. It listens on loopback, and can refuse, fail and stall.

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use trimtab_tests::{RUNTIME, eventually};

pub const TOKEN: &str = "a-token-for-the-outside-service";

#[derive(Clone, Default)]
pub enum Mood {
    #[default]
    Willing,
    /// Answers requests for this collection with this status, and quotes their credentials.
    Answering(&'static str, u16),
    /// Sends every request on to this origin.
    Redirecting(String),
    /// Answers with this many bytes.
    Flooding(usize),
    /// Makes this many more changes. From the last of them on, it answers no request.
    StallingAfter(usize),
}

#[derive(Default)]
pub struct Books {
    /// What was put, by `COLLECTION/ID`.
    pub resources: BTreeMap<String, String>,
    /// The collection of each removed resource, in order.
    pub removed: Vec<String>,
    pub requests: usize,
    pub requests_with_token: usize,
    /// Requests whose senders are still waiting.
    pub stalled: usize,
    mood: Mood,
}

pub struct Outside {
    pub origin: String,
    books: Arc<Mutex<Books>>,
    server: tokio::task::JoinHandle<std::io::Result<()>>,
}

impl Outside {
    pub fn start() -> Self {
        let books = Arc::<Mutex<Books>>::default();
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).expect("listen on loopback");
        let origin = format!("http://{}", listener.local_addr().expect("the service's address"));
        let router = axum::Router::new().fallback(serve).with_state(books.clone());
        Self { origin, books, server: RUNTIME.spawn(axum::serve(listener, router).into_future()) }
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }

    pub fn resources(&self) -> usize {
        self.books().resources.len()
    }

    pub fn turn(&self, mood: Mood) {
        self.books().mood = mood;
    }

    #[track_caller]
    pub fn wait(&self, what: &str, holds: impl Fn(&Books) -> bool) {
        eventually(what, || {
            let books = self.books();
            let seen = || format!("{} requests, {} stalled, {:?}", books.requests, books.stalled, books.resources);
            holds(&books).then_some(()).ok_or_else(seen)
        });
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(
    State(books): State<Arc<Mutex<Books>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let credentials = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let answer = books.lock().unwrap().answer(&method, &uri.path()[1..], credentials, body);
    if let Some(answer) = answer {
        return answer;
    }
    let _stalled = Stalled(books);
    std::future::pending().await
}

/// Dropped when the sender hangs up.
struct Stalled(Arc<Mutex<Books>>);

impl Drop for Stalled {
    fn drop(&mut self) {
        self.0.lock().unwrap().stalled -= 1;
    }
}

impl Books {
    /// None stalls.
    fn answer(&mut self, method: &Method, path: &str, credentials: &str, body: String) -> Option<Response> {
        let has_token = credentials == format!("Bearer {TOKEN}");
        self.requests += 1;
        self.requests_with_token += usize::from(has_token);
        let answer = match self.mood.clone() {
            Mood::Answering(collection, status) if path.starts_with(collection) => {
                (StatusCode::from_u16(status).unwrap(), format!("no luck for {credentials}")).into_response()
            }
            Mood::Redirecting(origin) => Redirect::temporary(&format!("{origin}/{path}")).into_response(),
            Mood::Flooding(bytes) => vec![b'x'; bytes].into_response(),
            Mood::StallingAfter(0) => StatusCode::OK.into_response(),
            _ if !has_token => StatusCode::UNAUTHORIZED.into_response(),
            _ => self.change(method, path, body).into_response(),
        };
        let stalls = matches!(self.mood, Mood::StallingAfter(0));
        self.stalled += usize::from(stalls);
        (!stalls).then_some(answer)
    }

    fn change(&mut self, method: &Method, path: &str, body: String) -> StatusCode {
        let (collection, id) = path.split_once('/').unwrap_or_default();
        if method == Method::PUT {
            self.resources.insert(path.into(), body);
        } else if collection == "security-groups" && self.resources.contains_key(&format!("endpoints/{id}")) {
            return StatusCode::CONFLICT;
        } else if self.resources.remove(path).is_some() {
            self.removed.push(collection.into());
        } else {
            return StatusCode::NOT_FOUND;
        }
        if let Mood::StallingAfter(changes) = &mut self.mood {
            *changes -= 1;
        }
        StatusCode::NO_CONTENT
    }
}
