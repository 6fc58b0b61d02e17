//! A certificate with its key, and how long it lasts.

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::{PkiError, certificates, provider};

/// In Unix seconds.
#[derive(Clone, Copy, Debug)]
pub struct Lifetime {
    pub not_before: i64,
    pub not_after: i64,
}

impl Lifetime {
    pub fn of(certificate: &CertificateDer<'_>) -> Result<Self, PkiError> {
        let (_, parsed) = x509_parser::parse_x509_certificate(certificate)
            .map_err(|error| PkiError::Certificate(error.to_string()))?;
        Ok(Self {
            not_before: parsed.validity().not_before.timestamp(),
            not_after: parsed.validity().not_after.timestamp(),
        })
    }

    pub fn of_pem(pem: &[u8]) -> Result<Self, PkiError> {
        Self::of(certificates(pem).first().ok_or(PkiError::NoCertificate)?)
    }
}

/// A certificate and key that belong together, ready to serve.
pub struct KeyAndChain {
    pub certified: CertifiedKey,
    pub lifetime: Lifetime,
}

impl KeyAndChain {
    pub fn read(certificate: &[u8], key: &[u8]) -> Result<Self, PkiError> {
        let lifetime = Lifetime::of_pem(certificate)?;
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| PkiError::NoKey)?;
        let certified = CertifiedKey::from_der(certificates(certificate), key, &provider())
            .map_err(PkiError::Mismatch)?;
        Ok(Self {
            certified,
            lifetime,
        })
    }
}
