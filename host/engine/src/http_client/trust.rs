//! The certificates in a `ca_file`: authorities, or a server's own self-signed one.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::credentials;

#[derive(Debug, Clone)]
pub struct Trusted(pub Vec<CertificateDer<'static>>);

/// `openssl req -x509` marks its certificate as an authority, and webpki lets no server show such a one.
#[derive(Debug)]
struct Verifier {
    trusted: Trusted,
    by_authority: Arc<WebPkiServerVerifier>,
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of the time")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

impl Trusted {
    pub async fn read(file: Option<&Path>) -> Result<Option<Self>> {
        let Some(file) = file else { return Ok(None) };
        let read = async {
            let text = credentials::read_file(file).await?;
            let certificates = certificates(text.trim_start_matches('\u{feff}').as_bytes())?;
            ensure!(!certificates.is_empty(), "it holds no certificate in PEM form");
            Ok(Some(Self(certificates)))
        };
        read.await.with_context(|| format!("cannot use {}", file.display()))
    }

    /// `identity` is a client's certificate chain and key, as PEM.
    pub fn config(&self, identity: Option<&[u8]>) -> Result<ClientConfig> {
        let (mut roots, provider) = (RootCertStore::empty(), Arc::new(provider()));
        self.0.iter().try_for_each(|certificate| roots.add(certificate.clone()))?;
        let by_authority = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?.dangerous();
        let builder =
            builder.with_custom_certificate_verifier(Arc::new(Verifier { trusted: self.clone(), by_authority }));
        Ok(match identity {
            Some(pem) => builder.with_client_auth_cert(certificates(pem)?, PrivateKeyDer::from_pem_slice(pem)?)?,
            None => builder.with_no_client_auth(),
        })
    }
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    Ok(CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>()?)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.by_authority.verify_server_cert(shown, intermediates, name, ocsp, now) {
            // webpki has checked the dates before it comes to this fault.
            Err(Error::InvalidCertificate(CertificateError::Other(fault)))
                if fault.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity)
                    && self.trusted.0.iter().any(|listed| listed == shown) =>
            {
                verify_server_name(&ParsedCertificate::try_from(shown)?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_authority.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_authority.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.by_authority.supported_verify_schemes()
    }
}
