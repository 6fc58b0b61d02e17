//! Berth's own certificate: issuing it, and telling when to do so again.

use std::time::Duration;

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};

use crate::{KeyAndChain, PkiError, verify};

/// Allows for an API server whose clock is behind.
const BACKDATE_SECONDS: i64 = 3600;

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
    pub fn load(&self, names: &[String], now: Timestamp) -> Result<KeyAndChain, PkiError> {
        for name in names {
            verify(self.certificate.as_bytes(), self.ca.as_bytes(), name, now)?;
        }
        KeyAndChain::read(self.certificate.as_bytes(), self.key.as_bytes())
    }

    /// Why this should be replaced, if it should. The last third of its life is the margin.
    pub fn renewal_reason(&self, names: &[String], now: Timestamp) -> Option<String> {
        let life = match self.load(names, now) {
            Ok(pair) => pair.lifetime,
            Err(defect) => return Some(defect.to_string()),
        };
        let issued = (life.not_before + BACKDATE_SECONDS).min(life.not_after);
        let last_third = life.not_after - (life.not_after - issued) / 3;
        if now.as_second() < last_third {
            return None;
        }
        Some("it is in the last third of its life".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);

    #[test]
    fn renews_when_old_misnamed_or_broken() {
        let names = ["berth.berth.svc".to_owned()];
        let now = Timestamp::from_second(1_800_000_000).unwrap();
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
