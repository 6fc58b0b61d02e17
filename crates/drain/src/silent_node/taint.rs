//! The writes of the taint that keeps replacements off a silent node.

use berth_admission::model::node::NodeView;
use berth_admission::model::taint::SILENT;
use berth_admission::model::{Patch, Taint};
use jiff::Timestamp;

/// Empty if the node is so already. `api_time` is by the API server's clock.
pub fn patch(view: &NodeView<'_>, is_wanted: bool, api_time: Timestamp) -> Patch {
    let mut taints = view.spec.iter().flat_map(|spec| spec.taints.iter());
    let mut patch = Patch::default();
    match taints.position(|taint| taint.key == SILENT) {
        None if is_wanted => view.add_taints(&mut patch, &[Taint::silent().added_at(api_time)]),
        Some(index) if !is_wanted => patch.remove(&["spec", "taints", &index.to_string()]),
        _ => {}
    }
    patch
}
