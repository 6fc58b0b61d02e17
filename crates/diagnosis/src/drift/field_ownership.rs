//! Field ownership after `sync`. A patch makes Berth the owner of `spec.tolerations`, and the
//! owner's next server-side apply would then fail with a conflict.

use berth_admission::model::metadata::FIELD_MANAGER;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;

/// The managed fields `now`, with the owner of the tolerations as it was `before` Berth's patch.
pub fn restored(
    before: &[ManagedFieldsEntry],
    now: &[ManagedFieldsEntry],
) -> Vec<ManagedFieldsEntry> {
    let owners: Vec<_> = before
        .iter()
        .filter(|entry| owns_tolerations(entry) && !is_berths(entry))
        .cloned()
        .collect();
    let mut restored = owners.clone();
    for entry in now {
        if !is_berths(entry) && !owners.iter().any(|owner| same_manager(owner, entry)) {
            restored.push(entry.clone());
        }
    }
    restored
}

/// Makes the manager of a server-side apply the owner again, where there is no `before` to go by.
pub fn give_back(entries: &mut [ManagedFieldsEntry]) {
    let author = entries
        .iter_mut()
        .find(|entry| entry.operation.as_deref() == Some("Apply") && entry.subresource.is_none());
    let spec = author.and_then(|entry| {
        entry
            .fields_v1
            .as_mut()?
            .0
            .get_mut("f:spec")?
            .as_object_mut()
    });
    if let Some(spec) = spec {
        spec.insert("f:tolerations".into(), serde_json::json!({}));
    }
}

fn is_berths(entry: &ManagedFieldsEntry) -> bool {
    entry.manager.as_deref() == Some(FIELD_MANAGER)
}

fn owns_tolerations(entry: &ManagedFieldsEntry) -> bool {
    let fields = entry.fields_v1.as_ref();
    fields.is_some_and(|fields| fields.0["f:spec"].get("f:tolerations").is_some())
}

fn same_manager(a: &ManagedFieldsEntry, b: &ManagedFieldsEntry) -> bool {
    a.manager == b.manager && a.operation == b.operation && a.subresource == b.subresource
}
