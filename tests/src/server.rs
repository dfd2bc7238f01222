//! Servers on loopback, for a host or the API server to call.

use crate::objects::{Vary, object};
use crate::{RUNTIME, Value, json};
use axum::Router;
use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use std::{net::SocketAddr, sync::Arc};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls::server::{WebPkiClientVerifier, danger::ClientCertVerifier};
use tokio_rustls::rustls::{RootCertStore, ServerConfig, crypto::ring, pki_types::PrivatePkcs8KeyDer};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

/// A certificate authority, and one certificate from it that serves a server and its clients.
pub struct Authority {
    root: Certificate,
    certificate: Certificate,
    key: KeyPair,
}

impl Authority {
    pub fn for_name(name: &str) -> Self {
        let [root_key, key] = [(); 2].map(|()| KeyPair::generate().expect("make a key"));
        let mut root = CertificateParams::default();
        root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        root.distinguished_name.push(DnType::CommonName, "test authority");
        let root = CertifiedIssuer::self_signed(root, root_key).expect("make an authority");
        let certificate = CertificateParams::new([name.to_owned()]).and_then(|it| it.signed_by(&key, &root));
        Self { certificate: certificate.expect("make a certificate"), root: root.as_ref().clone(), key }
    }

    /// As `openssl req -x509` makes it: the server shows the authority's own certificate.
    pub fn self_signed(name: &str) -> Self {
        let key = KeyPair::generate().expect("make a key");
        let mut params = CertificateParams::new([name.to_owned()]).expect("a name");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let root = params.self_signed(&key).expect("make a certificate");
        Self { certificate: root.clone(), root, key }
    }

    pub fn pem(&self) -> String {
        self.root.pem()
    }

    /// As cert-manager would write it.
    pub fn secret(&self, name: &str) -> Value {
        let data =
            json!({"ca.crt": self.pem(), "tls.crt": self.certificate.pem(), "tls.key": self.key.serialize_pem()});
        object("v1", "Secret", name).with("/stringData", data)
    }
}

/// It serves until it is dropped.
pub struct Server(tokio::task::JoinHandle<std::io::Result<()>>);

impl Server {
    pub fn plain(address: (&str, u16), router: Router) -> Self {
        Self(RUNTIME.spawn(axum::serve(bind(address), router).into_future()))
    }

    pub fn tls(address: (&str, u16), authority: &Authority, router: Router) -> Self {
        Self::verifying(address, authority, WebPkiClientVerifier::no_client_auth(), router)
    }

    /// It takes only clients with a certificate from the same authority.
    pub fn mutual_tls(address: (&str, u16), authority: &Authority, router: Router) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(authority.root.der().clone()).expect("trust the authority");
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider());
        Self::verifying(address, authority, clients.build().expect("set TLS up"), router)
    }

    fn verifying(address: (&str, u16), by: &Authority, clients: Arc<dyn ClientCertVerifier>, router: Router) -> Self {
        let (chain, key) = (vec![by.certificate.der().clone()], PrivatePkcs8KeyDer::from(by.key.serialize_der()));
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|it| it.with_client_cert_verifier(clients).with_single_cert(chain, key.into()))
            .expect("set TLS up");
        let listener = TlsListener { tcp: bind(address), tls: Arc::new(config).into() };
        Self(RUNTIME.spawn(axum::serve(listener, router).into_future()))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// As in the host: the other provider takes a C++ toolchain.
#[allow(deprecated)]
fn provider() -> Arc<tokio_rustls::rustls::crypto::CryptoProvider> {
    ring::default_provider().into()
}

fn bind(address: (&str, u16)) -> TcpListener {
    assert!(address.0.starts_with("127."), "{address:?} is not on loopback");
    RUNTIME.block_on(TcpListener::bind(address)).expect("listen on loopback")
}

struct TlsListener {
    tcp: TcpListener,
    tls: TlsAcceptor,
}

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            let (stream, address) = axum::serve::Listener::accept(&mut self.tcp).await;
            if let Ok(stream) = self.tls.accept(stream).await {
                return (stream, address);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        self.tcp.local_addr()
    }
}
