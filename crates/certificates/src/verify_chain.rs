//! Whether a client would trust a certificate.

use std::time::Duration;

use jiff::Timestamp;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::{ServerName, UnixTime};

use crate::{PkiError, certificates};

pub fn provider() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}

/// Checks a chain against a CA bundle and a host name, as the API server would.
pub fn verify(chain: &[u8], bundle: &[u8], name: &str, now: Timestamp) -> Result<(), PkiError> {
    let chain = certificates(chain);
    let (leaf, intermediates) = chain.split_first().ok_or(PkiError::NoCertificate)?;
    let name = ServerName::try_from(name)?;
    let now = UnixTime::since_unix_epoch(Duration::from_secs(now.as_second().unsigned_abs()));
    let verifier =
        WebPkiServerVerifier::builder_with_provider(roots(bundle).into(), provider()).build()?;
    let trusted = certificates(bundle);
    match verifier.verify_server_cert(leaf, intermediates, &name, &[], now) {
        // Go trusts a self-signed certificate that is itself in the bundle, even one marked as a CA.
        Err(rustls::Error::InvalidCertificate(rustls::CertificateError::Other(_)))
            if trusted.contains(leaf) =>
        {
            Ok(())
        }
        Err(error) => Err(PkiError::Untrusted(error)),
        Ok(_) => Ok(()),
    }
}

pub fn roots(bundle: &[u8]) -> rustls::RootCertStore {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(certificates(bundle));
    roots
}
