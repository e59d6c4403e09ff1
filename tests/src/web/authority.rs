use std::net::Ipv4Addr;
use std::sync::Arc;

use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig};

/// A private certificate authority.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Default for Authority {
    fn default() -> Self {
        Self::new()
    }
}

impl Authority {
    pub fn new() -> Self {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(DnType::CommonName, "Test authority");
        Self(CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap())
    }

    /// Its own certificate, for a client to trust.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate that is valid for loopback, as a server or a client, and its key.
    pub fn issue(&self, subject: &[(DnType, &str)]) -> (Certificate, KeyPair) {
        self.issue_at(Ipv4Addr::LOCALHOST, subject)
    }

    pub fn issue_at(&self, address: Ipv4Addr, subject: &[(DnType, &str)]) -> (Certificate, KeyPair) {
        let mut parameters = CertificateParams::new([address.to_string(), "localhost".into()]).unwrap();
        for (part, name) in subject {
            parameters.distinguished_name.push(part.clone(), *name);
        }
        let key = KeyPair::generate().unwrap();
        (parameters.signed_by(&key, &self.0).unwrap(), key)
    }

    /// A client's certificate and key, in one PEM text.
    pub fn client_pem(&self) -> String {
        let (certificate, key) = self.issue(&[(DnType::CommonName, "client")]);
        certificate.pem() + &key.serialize_pem()
    }

    /// A server that shows its own certificate, as one made by `openssl req -x509` does. Gives that as PEM too.
    pub fn self_signed_server(name: &str, has_expired: bool) -> (ServerConfig, String) {
        let (mut parameters, key) = (CertificateParams::new([name.into()]).unwrap(), KeyPair::generate().unwrap());
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        if has_expired {
            parameters.not_after = rcgen::date_time_ymd(2001, 1, 1);
        }
        let certificate = parameters.self_signed(&key).unwrap();
        (config(WebPkiClientVerifier::no_client_auth(), &certificate, &key), certificate.pem())
    }

    pub fn server(&self) -> ServerConfig {
        self.server_with(WebPkiClientVerifier::no_client_auth())
    }

    /// A server that admits only clients with a certificate from this authority.
    pub fn server_for_known_clients(&self) -> ServerConfig {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        self.server_with(WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build().unwrap())
    }

    fn server_with(&self, clients: Arc<dyn ClientCertVerifier>) -> ServerConfig {
        let (certificate, key) = self.issue(&[(DnType::CommonName, "server")]);
        config(clients, &certificate, &key)
    }
}

fn config(clients: Arc<dyn ClientCertVerifier>, certificate: &Certificate, key: &KeyPair) -> ServerConfig {
    ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients)
        .with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())
        .unwrap()
}

#[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
