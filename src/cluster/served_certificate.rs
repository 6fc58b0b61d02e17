//! The certificate of a webhook that is configured by URL, where no Secret shows it.

use std::sync::Arc;
use std::time::Duration;

use berth_certificates as pki;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, Error, SignatureScheme};

const DEADLINE: Duration = Duration::from_secs(5);

/// Keeps the chain and ends the handshake, so nothing is ever sent to an unverified peer.
#[derive(Debug, Default)]
struct Recorder(std::sync::OnceLock<String>);

impl ServerCertVerifier for Recorder {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.0.get_or_init(|| {
            [leaf]
                .into_iter()
                .chain(intermediates)
                .map(pki::to_pem)
                .collect()
        });
        Err(Error::HandshakeNotComplete)
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::HandshakeNotComplete)
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::HandshakeNotComplete)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        pki::provider()
            .signature_verification_algorithms
            .supported_schemes()
    }
}

pub struct Shown {
    pub host: String,
    /// As PEM.
    pub chain: String,
}

pub async fn chain_at(url: &str) -> anyhow::Result<Shown> {
    let uri: hyper::Uri = url.parse()?;
    let host = uri
        .host()
        .unwrap_or_default()
        .trim_matches(['[', ']'])
        .to_owned();
    let port = uri.port_u16().unwrap_or(443);
    let recorder = Arc::new(Recorder::default());
    let config = rustls::ClientConfig::builder_with_provider(pki::provider())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(recorder.clone())
        .with_no_client_auth();
    let name = ServerName::try_from(host.clone())?;
    let handshake = async {
        let stream = tokio::net::TcpStream::connect((host.as_str(), port)).await?;
        tokio_rustls::TlsConnector::from(Arc::new(config))
            .connect(name, stream)
            .await
    };
    let ended = tokio::time::timeout(DEADLINE, handshake).await?;
    if let Some(chain) = recorder.0.get().cloned() {
        return Ok(Shown { host, chain });
    }
    ended?;
    anyhow::bail!("it showed no certificate")
}
