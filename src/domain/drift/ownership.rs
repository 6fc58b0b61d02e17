//! Field ownership after `sync`. A patch makes Berth the owner of `spec.tolerations`, and the
//! author's next server-side apply would then fail with a conflict.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;

use crate::domain::model::metadata::FIELD_MANAGER;

/// The managed fields `now`, with the owner of the tolerations as it was `before` Berth's patch.
pub fn restored(
    before: &[ManagedFieldsEntry],
    now: &[ManagedFieldsEntry],
) -> Vec<ManagedFieldsEntry> {
    let owners: Vec<_> = before
        .iter()
        .filter(|entry| owns_tolerations(entry))
        .cloned()
        .collect();
    let mut restored = owners.clone();
    for entry in now {
        let is_berths = entry.manager.as_deref() == Some(FIELD_MANAGER);
        if !is_berths && !owners.iter().any(|owner| same_manager(owner, entry)) {
            restored.push(entry.clone());
        }
    }
    restored
}

fn owns_tolerations(entry: &ManagedFieldsEntry) -> bool {
    let fields = entry.fields_v1.as_ref();
    fields.is_some_and(|fields| fields.0["f:spec"].get("f:tolerations").is_some())
}

fn same_manager(a: &ManagedFieldsEntry, b: &ManagedFieldsEntry) -> bool {
    a.manager == b.manager && a.operation == b.operation && a.subresource == b.subresource
}
