//! Registries that are stricter or odder than most.

use super::*;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Router, body::Bytes};
use base64::prelude::*;
use std::{collections::BTreeMap, sync::Arc, sync::Mutex};

const LOGIN: &str = "shop:open-sesame";
const REFRESH_TOKEN: &str = "refresh-me";

/// It has a self-signed certificate and a token service, and takes a blob only in one piece.
struct Strict {
    address: String,
    ca: String,
    /// Each password that it was sent.
    logins: Arc<Mutex<Vec<String>>>,
    _server: Server,
}

impl Strict {
    fn start() -> Self {
        let (port, authority) = (free_port(), Authority::self_signed("127.0.0.1"));
        let (stored, logins) = (Arc::new(Mutex::new(BTreeMap::new())), Arc::<Mutex<Vec<String>>>::default());
        let seen = logins.clone();
        let serve = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let credential = headers.get("authorization").map_or("", |it| it.to_str().unwrap());
            let login = credential.strip_prefix("Basic ").map(|it| BASE64_STANDARD.decode(it).unwrap());
            seen.lock().unwrap().extend(login.clone().map(|it| String::from_utf8(it).unwrap()));
            let is_refresh = String::from_utf8_lossy(&body).contains(&format!("refresh_token={REFRESH_TOKEN}"));
            if uri.path() == "/token" && (login == Some(LOGIN.into()) || is_refresh) {
                return axum::Json(json!({"access_token": "pass"})).into_response();
            }
            if credential != "Bearer pass" {
                let challenge = format!(r#"Bearer realm="https://127.0.0.1:{port}/token",service="strict""#);
                return (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response();
            }
            answer(&mut stored.lock().unwrap(), &method, &uri, body)
        };
        let _server = Server::tls(("127.0.0.1", port), &authority, Router::new().fallback(serve));
        Self { address: format!("127.0.0.1:{port}"), ca: authority.pem(), logins, _server }
    }
}

/// Blobs are stored by their digest, and manifests by their tag.
fn answer(stored: &mut BTreeMap<String, Bytes>, method: &Method, uri: &Uri, body: Bytes) -> Response {
    let name = uri.to_string().replace("%3A", ":").rsplit(['/', '=']).next().unwrap().to_owned();
    match *method {
        Method::POST => (StatusCode::ACCEPTED, [("location", "/v2/upload?state=1")]).into_response(),
        Method::PUT => {
            stored.insert(name, body);
            StatusCode::CREATED.into_response()
        }
        Method::GET => stored.get(&name).cloned().ok_or(StatusCode::NOT_FOUND).into_response(),
        _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    }
}

#[test]
fn logins_by_path_token_and_helper_reach_a_self_signed_registry_and_an_index_is_followed() {
    let (ns, registry, folder) = (private_namespace(), Strict::start(), tempfile::tempdir().unwrap());
    let (at, write) = (&registry.address, |name, text: &str| std::fs::write(folder.path().join(name), text).unwrap());
    let auth = |login: &str| json!({"auth": BASE64_STANDARD.encode(login)});
    let by_path = json!({"auths": {
        format!("{at}/other"): auth("other:theirs"), format!("{at}/sho"): auth("sho:theirs"), format!("{at}/shop"): auth(LOGIN),
    }});
    let by_token = json!({"auths": {at: {"identitytoken": REFRESH_TOKEN}}});
    let by_helper = json!({"credHelpers": {at: "vault"}});
    write("ca.crt", &registry.ca);
    write(
        "docker-credential-vault",
        "#!/bin/sh\ncat >/dev/null\necho '{\"Username\": \"shop\", \"Secret\": \"open-sesame\"}'",
    );
    let push = |config: &Value| {
        write("config.json", &config.to_string());
        let command =
            format!("trimtab plugin push '{}' {at}/shop/policy:1 --ca ca.crt", plugin_file("pinned-replicas"));
        shell(folder.path(), &format!("chmod +x docker-*; PATH=$PWD:$PATH DOCKER_CONFIG=. {command}"))
    };
    assert!(push(&json!({})).failure().contains("401 unauthorized"));
    for config in [&by_path, &by_token, &by_helper] {
        assert!(push(config).success().starts_with(&format!("{at}/shop/policy@sha256:")));
    }

    for (name, config) in [("by-path", by_path), ("by-token", by_token)] {
        let _host = with_nothing_pulled(Host::new(&ns)).started();
        ns.apply(object("v1", "Secret", name).with("/stringData/.dockerconfigjson", config.to_string()));
        let login = json!({"namespace": ns.name, "name": name});
        ns.deploy(plugin(
            "policy",
            json!({"oci": format!("{at}/shop/policy:1"), "ca": registry.ca, "pullSecret": login}),
        ));
    }
    assert!(registry.logins.lock().unwrap().iter().all(|login| login == LOGIN));

    let (open, _host) = (Registry::open(&ns.cluster), Host::new(&ns).started());
    let (entry, index) = (open.push("brittle", "policy:entry"), open.reference("policy:index"));
    open.crane(&["index", "append", "--manifest", &entry, "--tag", &index]);
    assert_eq!(ns.deploy(policy_from(&index)).pointer(ACTIVE).unwrap(), &digest_of("brittle"));
}
