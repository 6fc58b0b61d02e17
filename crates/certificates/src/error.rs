//! Why a certificate is of no use.

#[derive(Debug, thiserror::Error)]
pub enum PkiError {
    #[error("no PEM certificate found")]
    NoCertificate,
    #[error("the certificate can't be read: {0}")]
    Certificate(String),
    #[error("no PEM private key found; it must not be encrypted")]
    NoKey,
    #[error("the key doesn't fit the certificate: {0}")]
    Mismatch(rustls::Error),
    #[error("can't issue a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error(transparent)]
    HostName(#[from] rustls::pki_types::InvalidDnsNameError),
    #[error(transparent)]
    Bundle(#[from] rustls::client::VerifierBuilderError),
    #[error(transparent)]
    Untrusted(rustls::Error),
}
