//! Declares a struct of metrics. Each has its field's name, and its doc comment as its help.

use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

/// A metric with `N` labels, whose values are fixed in the code.
pub(super) type Labelled<M, const N: usize> = Family<[(&'static str, &'static str); N], M>;

macro_rules! metrics {
    (@new) => { Default::default() };
    (@new $new:expr) => { $new };
    (pub struct $name:ident {
        $(#[doc = $help:literal] $vis:vis $field:ident: $kind:ty $(= $new:expr)?,)*
    }) => {
        pub struct $name {
            $(#[doc = $help] $vis $field: $kind,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: metrics!(@new $($new)?),)* }
            }
        }

        impl $name {
            fn registry(&self) -> prometheus_client::registry::Registry {
                let mut registry = prometheus_client::registry::Registry::with_prefix("berth");
                $(registry.register(stringify!($field), $help.trim(), self.$field.clone());)*
                registry
            }
        }
    };
}
pub(super) use metrics;

/// In the OpenMetrics text format.
pub(super) fn encode(registry: &Registry) -> String {
    let mut text = String::new();
    // Writing to a string can't fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, registry);
    text
}
