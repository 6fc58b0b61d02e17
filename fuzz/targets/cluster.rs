//! The targets for what Berth reads of a cluster, and for the CEL that it writes there.

use std::sync::LazyLock;

use berth_admission::enroll::{self, EnrollmentTime};
use berth_admission::model::Node;
use berth_admission::model::node::NodeView;
use berth_admission::policy::Mode;
use berth_admission::reserve::{self, AdmissionPolicy, ReservationRecord};
use berth_drain::cordon_owner::{self, DesiredCordon, HoldingPool};
use berth_drain::eviction_mark::{self, Marker};
use berth_drain::room_claim;
use berth_drain::surge::record::SurgeRecord;
use berth_forecast::fence::{self, FenceRecord};
use berth_scheduler::probe_report;
use berth_scheduler::resource_list::{ResourceList, written};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::input::POLICIES;
use super::literal::unquoted;

static NODE: LazyLock<Value> = LazyLock::new(|| {
    let mut review: Value =
        serde_json::from_slice(include_bytes!("../seeds/review/node.json")).unwrap();
    review["request"]["object"].take()
});

/// What Berth advises in place of an amount reads back as at least that much.
pub fn quantity(input: &[u8]) {
    let read = |resource: &str, text: &str| {
        let amounts: ResourceList =
            serde_json::from_str(&json!({resource: text}).to_string()).ok()?;
        Some(amounts.get(resource))
    };
    for resource in ["cpu", "memory"] {
        // Above this, a float no longer holds every thousandth.
        if let Some(amount @ 0..=1_000_000_000_000) =
            read(resource, &String::from_utf8_lossy(input))
        {
            assert!(read(resource, &written(resource, amount)) >= Some(amount));
        }
    }
}

pub fn annotation(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Some(record) = SurgeRecord::parse(&text) {
        assert_eq!(SurgeRecord::parse(&record.encode()), Some(record));
    }
    if let Some(count) = probe_report::read(&text) {
        assert_eq!(probe_report::read(&probe_report::write(count)), Some(count));
    }

    let annotations = json!({
        "berth.dev/reserved": text, "berth.dev/enrolled": text, cordon_owner::ANNOTATION: text,
        fence::ANNOTATION: text, eviction_mark::ANNOTATION: text, room_claim::ANNOTATION: text,
    });
    let mut node = NODE.clone();
    node["metadata"]["annotations"] = annotations;
    if let Some(record) = ReservationRecord::of(&node) {
        let nodes = [Node::parse(&NODE.to_string()).unwrap()];
        for mode in [Mode::Enforce, Mode::Audit] {
            AdmissionPolicy::compile(&record, mode, &nodes, "berth", None);
        }
    }

    if FenceRecord::of(&Node::parse(&node.to_string()).unwrap()).is_some() {
        assert!(text.contains('1'), "a record of another version was read");
    }

    // Each patch applies, and a hold needs no second one.
    let json = node.to_string();
    let view: NodeView<'_> = serde_json::from_str(&json).unwrap();
    let enrollment = enroll::plan(&Node::from(&view), &POLICIES, EnrollmentTime::Watch(&[]));
    let marker = Marker {
        id: "me".into(),
        now: Timestamp::UNIX_EPOCH,
    };
    for patch in [
        marker.patch(&view, &["uid".into()].into()),
        marker.patch(&view, &[].into()),
        room_claim::claim(&view, "me", marker.now),
        room_claim::release(&view, "me"),
        enrollment.patch(&view),
        cordon_owner::save_record(&view, "old", &Default::default()),
    ] {
        patch.apply_to(&mut node.clone()).unwrap();
    }
    let wishes = DesiredCordon {
        holding: vec![HoldingPool {
            name: "old",
            uid: "u",
            is_draining: true,
        }],
        releasing: vec!["other"],
    };
    wishes
        .patch(&view, Timestamp::UNIX_EPOCH)
        .apply_to(&mut node)
        .unwrap();
    assert!(!wishes.changes(
        &Node::parse(&node.to_string()).unwrap(),
        Timestamp::UNIX_EPOCH
    ));
}

pub fn cel(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    assert_eq!(
        unquoted(&reserve::cel::quoted(&text)).as_deref(),
        Some(&*text)
    );
}
