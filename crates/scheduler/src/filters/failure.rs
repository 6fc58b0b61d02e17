//! The filter that a node fails for a pod.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Filter {
    NodeName,
    NodeAffinity,
    NotReady,
    Cordon,
    Taint,
    Os,
    MissingClaim,
    VolumeAffinity,
    VolumeZone,
    ClaimInUse,
    HostPort,
    SpreadKey,
    Spread,
    PodAffinity,
    AntiAffinity,
    OthersAntiAffinity,
    PodCount,
    Resource,
    AttachLimit,
}

impl Filter {
    /// Whether a larger node, or another like it, would do.
    pub fn is_about_capacity(self) -> bool {
        matches!(self, Self::PodCount | Self::Resource | Self::AttachLimit)
    }

    /// As `2 have insufficient cpu`. `about` is the `FilterFailure`'s.
    pub fn worded(self, nodes: usize, about: &str) -> String {
        let (are, have, dont) = if nodes == 1 {
            ("is", "has", "doesn't")
        } else {
            ("are", "have", "don't")
        };
        let predicate = match self {
            Self::NodeName => format!("{dont} match its nodeName ({about})"),
            Self::NodeAffinity => format!("{dont} match its node affinity or selector"),
            Self::NotReady => format!("{are} not ready"),
            Self::Cordon => format!("{are} cordoned"),
            Self::Taint => format!("{have} an untolerated taint ({about})"),
            Self::Os => format!("{dont} run its OS ({about})"),
            Self::MissingClaim => format!("can't be used because its PVC {about} is deleted"),
            Self::VolumeAffinity => {
                format!("{dont} match its volume's node affinity (PVC {about})")
            }
            Self::VolumeZone => format!("{are} outside its volume's zone (PVC {about})"),
            Self::ClaimInUse => format!("can't be used because another pod holds its PVC {about}"),
            Self::HostPort => format!("{dont} have its host port free ({about})"),
            Self::SpreadKey => format!("{dont} have the label of its topology spread ({about})"),
            Self::Spread => format!("{dont} match its topology spread ({about})"),
            Self::PodAffinity => format!("{dont} match its pod affinity ({about})"),
            Self::AntiAffinity => format!("{dont} match its pod anti-affinity ({about})"),
            Self::OthersAntiAffinity => {
                format!("{dont} satisfy another pod's anti-affinity ({about})")
            }
            Self::PodCount => format!("{have} too many pods"),
            Self::Resource => format!("{have} insufficient {about}"),
            Self::AttachLimit => format!("{are} at the limit of attached volumes ({about})"),
        };
        format!("{nodes} {predicate}")
    }

    pub(super) fn about(self, about: &str) -> FilterFailure<'_> {
        FilterFailure {
            filter: self,
            about,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilterFailure<'a> {
    pub filter: Filter,
    /// The taint, resource, claim, port or label in question, if there is one.
    pub about: &'a str,
}

pub(super) type Passed<'a> = Result<(), FilterFailure<'a>>;
