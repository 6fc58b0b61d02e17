//! Whether the API server trusts the serving certificate, and for how much longer.

use jiff::Timestamp;

use super::Check;
use crate::domain::pki::{self, Lifetime};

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
    let Some(ca_end) = authorities
        .iter()
        .filter_map(|ca| Some(Lifetime::of(ca).ok()?.not_after))
        .max()
    else {
        return failed(
            "caBundle holds no certificate; see whether Berth's pods, or cert-manager's, are running".into(),
        );
    };
    let leaf_end = served
        .and_then(|served| Lifetime::of_pem(&served.chain).ok())
        .map(|life| life.not_after);
    let (what, end) = match leaf_end {
        Some(leaf_end) if leaf_end <= ca_end => ("the serving certificate", leaf_end),
        _ => ("the CA in caBundle", ca_end),
    };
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
    if end - now.as_second() < WARNING_SECONDS && !served.is_some_and(|served| served.looked_after)
    {
        return failed(format!("{what} is expiring, at {date}; renew it"));
    }
    Check::ok("certificate", format!("{what} is good until {date}"))
}
