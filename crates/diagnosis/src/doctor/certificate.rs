//! Whether the API server trusts the serving certificate, and for how much longer.

use berth_certificates::{self as pki, Lifetime};
use jiff::Timestamp;

use super::Check;

const WARNING_SECONDS: i64 = 7 * 86_400;

pub struct Served {
    pub chain: Vec<u8>,
    pub host: String,
    /// Whether Berth renews it itself and that is not yet due, however short its life.
    pub looked_after: bool,
}

/// Without `served`, only the bundle can be judged.
pub fn judge(bundle: &str, served: Option<&Served>, now: Timestamp) -> Check {
    let failed = |message: String| Check::failed("certificate", message);
    let authorities = pki::certificates(bundle.as_bytes());
    let lifetimes = authorities.iter().filter_map(|ca| Lifetime::of(ca).ok());
    let Some(ca) = lifetimes.max_by_key(|life| life.not_after) else {
        return failed(
            "caBundle holds no certificate; see whether Berth's pods, or cert-manager's, are running".into(),
        );
    };
    let (what, life) = match served.and_then(|served| Lifetime::of_pem(&served.chain).ok()) {
        Some(leaf) if leaf.not_after <= ca.not_after => ("the serving certificate", leaf),
        _ => ("the CA in caBundle", ca),
    };
    let end = life.not_after;
    // Issuers renew with about a third of the life left.
    let margin = WARNING_SECONDS.min((end - life.not_before) / 5);
    let date = Timestamp::from_second(end)
        .map(|date| date.to_string())
        .unwrap_or_default();
    if end <= now.as_second() {
        return failed(format!("{what} expired at {date}"));
    }
    if let Some(served) = served
        && let Err(cause) = pki::verify(&served.chain, bundle.as_bytes(), &served.host, now)
    {
        return failed(format!(
            "wrong caBundle or name: the API server can't trust the serving certificate ({cause})"
        ));
    }
    if end - now.as_second() < margin && !served.is_some_and(|served| served.looked_after) {
        return failed(format!("{what} is expiring, at {date}; renew it"));
    }
    Check::ok("certificate", format!("{what} is good until {date}"))
}
