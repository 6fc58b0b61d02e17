//! Issuing and reading certificates.

pub mod rotation;

use std::time::Duration;

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

/// Allows for an API server whose clock is behind.
const BACKDATE_SECONDS: i64 = 3600;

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
}

/// A serving certificate, its key and its CA, as PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    pub ca: String,
    pub certificate: String,
    pub key: String,
}

impl Identity {
    /// A new CA and one certificate from it. The CA's key is dropped, so it can never sign another.
    pub fn issue(names: &[String], now: Timestamp, validity: Duration) -> Result<Self, PkiError> {
        let at = |offset: i64| {
            let latest = rcgen::date_time_ymd(9999, 1, 1);
            time::OffsetDateTime::from_unix_timestamp(now.as_second().saturating_add(offset))
                .unwrap_or(latest)
        };
        let params = |names: &[String], common_name: String| {
            let mut params = CertificateParams::new(names)?;
            params
                .distinguished_name
                .push(DnType::CommonName, common_name);
            params.not_before = at(-BACKDATE_SECONDS);
            params.not_after = at(validity.as_secs().try_into().unwrap_or(i64::MAX));
            Ok::<_, rcgen::Error>(params)
        };
        let mut authority = params(&[], format!("berth-ca@{}", now.as_millisecond()))?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let mut leaf = params(names, "berth".into())?;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok(Self {
            ca: authority.pem(),
            certificate: leaf.signed_by(&key, &authority)?.pem(),
            key: key.serialize_pem(),
        })
    }

    /// The pair to serve, if it is valid now for all of `names`.
    pub fn load(&self, names: &[String], now: Timestamp) -> Result<KeyAndChain, String> {
        names.iter().try_for_each(|name| {
            verify(self.certificate.as_bytes(), self.ca.as_bytes(), name, now)
        })?;
        KeyAndChain::read(self.certificate.as_bytes(), self.key.as_bytes())
            .map_err(|error| error.to_string())
    }

    /// Why this should be replaced, if it should. The last third of its life is the margin.
    pub fn renewal_reason(&self, names: &[String], now: Timestamp) -> Option<String> {
        let life = match self.load(names, now) {
            Ok(pair) => pair.lifetime,
            Err(defect) => return Some(defect),
        };
        let issued = (life.not_before + BACKDATE_SECONDS).min(life.not_after);
        (now.as_second() >= life.not_after - (life.not_after - issued) / 3)
            .then(|| "it is in the last third of its life".into())
    }
}

pub fn provider() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}

pub fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem)
        .filter_map(Result::ok)
        .collect()
}

pub fn to_pem(certificate: &CertificateDer<'_>) -> String {
    use base64::Engine;
    let body = base64::engine::general_purpose::STANDARD.encode(certificate);
    format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n")
}

/// Checks a chain against a CA bundle and a host name, as the API server would.
pub fn verify(chain: &[u8], bundle: &[u8], name: &str, now: Timestamp) -> Result<(), String> {
    use rustls::client::danger::ServerCertVerifier;

    let chain = certificates(chain);
    let (leaf, intermediates) = chain
        .split_first()
        .ok_or_else(|| PkiError::NoCertificate.to_string())?;
    let name = rustls::pki_types::ServerName::try_from(name).map_err(|error| error.to_string())?;
    let now = rustls::pki_types::UnixTime::since_unix_epoch(Duration::from_secs(
        now.as_second().unsigned_abs(),
    ));
    let verifier = rustls::client::WebPkiServerVerifier::builder_with_provider(
        roots(bundle).into(),
        provider(),
    )
    .build()
    .map_err(|e| e.to_string())?;
    let trusted = certificates(bundle);
    match verifier.verify_server_cert(leaf, intermediates, &name, &[], now) {
        // Go trusts a self-signed certificate that is itself in the bundle, even one marked as a CA.
        Err(rustls::Error::InvalidCertificate(rustls::CertificateError::Other(_)))
            if trusted.contains(leaf) =>
        {
            Ok(())
        }
        result => result.map(drop).map_err(|error| error.to_string()),
    }
}

pub fn roots(bundle: &[u8]) -> rustls::RootCertStore {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(certificates(bundle));
    roots
}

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

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);

    #[test]
    fn renews_when_old_misnamed_or_broken() {
        let (names, now) = (
            ["berth.berth.svc".to_owned()],
            Timestamp::from_second(1_800_000_000).unwrap(),
        );
        let identity = Identity::issue(&names, now, DAY * 90).unwrap();
        let other = Identity::issue(&names, now, DAY * 90).unwrap();
        assert_eq!(identity.renewal_reason(&names, now + DAY * 59), None);
        assert!(
            identity
                .renewal_reason(&names, now + DAY * 61)
                .unwrap()
                .contains("last third")
        );
        assert!(
            identity
                .renewal_reason(&["other.svc".into()], now)
                .unwrap()
                .contains("other.svc")
        );
        let wrong_key = Identity {
            key: other.key,
            ..identity.clone()
        };
        assert!(
            wrong_key
                .renewal_reason(&names, now)
                .unwrap()
                .contains("doesn't fit")
        );
        assert!(
            Identity {
                ca: other.ca,
                ..identity
            }
            .renewal_reason(&names, now)
            .is_some()
        );
    }
}
