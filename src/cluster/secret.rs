//! The Secret that holds a self-managed certificate. It is a stored format.

use std::collections::BTreeMap;

use berth_certificates::Identity;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;

pub const FORMAT_ANNOTATION: &str = "berth.dev/format";
pub const FORMAT: &str = "1";
const CA: &str = "ca.crt";
const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";

pub fn is_self_managed(secret: &Secret) -> bool {
    secret.annotations().contains_key(FORMAT_ANNOTATION)
}

/// An entry that is missing reads as empty.
pub fn identity(secret: &Secret) -> Identity {
    let entry = |name: &str| match secret.data.as_ref().and_then(|data| data.get(name)) {
        Some(ByteString(bytes)) => String::from_utf8_lossy(bytes).into_owned(),
        None => String::new(),
    };
    Identity {
        ca: entry(CA),
        certificate: entry(CERTIFICATE),
        key: entry(KEY),
    }
}

pub fn data(identity: &Identity) -> BTreeMap<String, ByteString> {
    let entry = |name: &str, text: &str| (name.to_owned(), ByteString(text.into()));
    BTreeMap::from([
        entry(CA, &identity.ca),
        entry(CERTIFICATE, &identity.certificate),
        entry(KEY, &identity.key),
    ])
}
