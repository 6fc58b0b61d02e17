//! Namespace annotations by which the API server's own admission plugins place pods.

/// PodNodeSelector's.
pub const NODE_SELECTOR: &str = "scheduler.alpha.kubernetes.io/node-selector";
pub const OPENSHIFT_NODE_SELECTOR: &str = "openshift.io/node-selector";
/// PodTolerationRestriction's two.
pub const DEFAULT_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";
pub const ALLOWED_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/tolerationsWhitelist";
