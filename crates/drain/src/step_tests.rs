//! Who is evicted, who surges and who waits. The nodes `old` and `old2` are drained, and `new` has 4 cores.

use std::time::Duration;

use berth_admission::fixtures::{
    asking, bound_volume, map, merged, node_object, now, owned_by, pod, pod_of,
};
use berth_admission::policy::{Downtime, DrainSettings, WhenNoRoom};
use jiff::Timestamp;
use serde_json::Value;

use crate::*;

const UNREADY: &str = "status: {conditions: []}";
const PENDING: &str =
    "status: {conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}";
const REFUSED: &str =
    "status: {conditions: [{type: ReplicaFailure, status: 'True', message: forbidden}]}";
const TERMINATING: &str = "metadata: {deletionTimestamp: '2030-01-01T12:00:10Z'}";
const JUST_READY: &str = "status: {conditions: [{type: Ready, status: 'True', lastTransitionTime: '2030-01-01T11:59:55Z'}]}";
const SURGED: &str = r#"metadata: {labels: {pod-template-hash: null}, annotations: {berth.dev/surged: '{"v":1,"hash":"h","known":["web-0","web-1"],"since":1893499190}'},
    ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]}"#;

#[derive(Clone)]
struct Case {
    kind: &'static str,
    objects: Vec<Value>,
    options: EvictionOptions,
    requester: Requester,
    /// How long the drain has run, and has held the workload's pods.
    drained_for: i64,
    held_for: Option<i64>,
    record: DrainRecord,
}

/// The workload `web`, with a ready pod on each of `nodes`, under the default options but with no surge.
fn case(kind: &'static str, replicas: usize, nodes: &[&str]) -> Case {
    let cordoned = "spec: {unschedulable: true}";
    let mut case = Case {
        kind,
        objects: vec![
            map(&format!(
                "kind: {kind}, metadata: {{name: web, namespace: shop, generation: 1}}, \
                 spec: {{replicas: {replicas}, template: {{metadata: {{labels: {{app: web}}}}}}}}"
            )),
            node_object("old", cordoned),
            node_object("old2", cordoned),
            node_object("new", ""),
        ],
        options: EvictionOptions {
            surge: false,
            ..EvictionOptions::from(&DrainSettings::default())
        },
        requester: Requester::Pool { generation: 1 },
        drained_for: 0,
        held_for: None,
        record: DrainRecord::default(),
    };
    for (index, node) in nodes.iter().enumerate() {
        case = case.with_pod(&format!("web-{index}"), node, "");
    }
    case
}

fn ago(seconds: i64) -> Timestamp {
    Timestamp::from_second(now().as_second() - seconds).unwrap()
}

impl Case {
    fn with_pod(self, name: &str, node: &str, fields: &str) -> Self {
        let owner = match self.kind {
            "Deployment" => String::new(),
            kind => owned_by(kind, "web"),
        };
        let named =
            format!("metadata: {{name: {name}, uid: {name}}}, spec: {{nodeName: '{node}'}}");
        self.with([merged(merged(pod(&owner), &named), fields)])
    }

    fn with(mut self, objects: impl IntoIterator<Item = Value>) -> Self {
        self.objects.extend(objects);
        self
    }

    /// Edits each object whose name begins with `name`, or with "web" the workload alone.
    fn edit(mut self, name: &str, fields: &str) -> Self {
        for object in &mut self.objects {
            let own = object["metadata"]["name"].as_str().unwrap();
            if own == name || (name.ends_with('-') && own.starts_with(name)) {
                *object = merged(object.take(), fields);
            }
        }
        self
    }

    fn min_ready(self, value: &str) -> Self {
        self.edit(
            "web",
            &format!("metadata: {{annotations: {{berth.dev/min-ready: '{value}'}}}}"),
        )
    }

    fn asking(self, cpu: &str) -> Self {
        self.edit("web-", &format!("spec: {{{}}}", asking(cpu)))
    }

    fn budget(self, desired: usize, healthy: usize, expected: usize) -> Self {
        self.with([map(&format!(
            "kind: PodDisruptionBudget, metadata: {{name: b, namespace: shop, resourceVersion: '1'}}, \
             spec: {{selector: {{matchLabels: {{app: web}}}}}}, \
             status: {{desiredHealthy: {desired}, currentHealthy: {healthy}, expectedPods: {expected}}}"
        ))])
    }

    fn set(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn downtime(self, downtime: Downtime) -> Self {
        self.set(|case| case.options.downtime = downtime)
    }

    fn surging(self) -> Self {
        self.set(|case| case.options.surge = true)
    }

    fn evicting(self) -> Self {
        self.set(|case| case.options.when_no_room = WhenNoRoom::Evict)
    }

    fn held(self, seconds: i64) -> Self {
        self.set(|case| (case.drained_for, case.held_for) = (seconds, Some(seconds)))
    }

    fn run<R>(&self, recent: &RecentActions, run: fn(DrainView, &DrainContext<'_>) -> R) -> R {
        let mut records = fixtures::records(&self.objects, ago(self.drained_for));
        for record in records.values_mut() {
            record.replicas.clone_from(&self.record.replicas);
            record.evictions.clone_from(&self.record.evictions);
            let hold = |seconds| (format!("{} shop/web", self.kind), ago(seconds).as_second());
            record.held_since.extend(self.held_for.map(hold));
        }
        let context = DrainContext {
            options: &self.options,
            requester: self.requester,
            records: &records,
            recent,
            now: now(),
        };
        run(fixtures::view(&self.objects, now()), &context)
    }

    fn step(&self) -> DrainStep {
        self.run(&RecentActions::new(now()), decide)
    }
}

fn variant(value: impl std::fmt::Debug) -> String {
    let text = format!("{value:?}");
    text.split(|c: char| !c.is_alphabetic())
        .next()
        .unwrap()
        .into()
}

/// What becomes of each pod, in the order of their names.
fn brief(step: &DrainStep) -> String {
    let mut fates: Vec<(String, String)> = Vec::new();
    for action in &step.actions {
        let fate = match &action.kind {
            ActionKind::Evict {
                downtime: Some(_), ..
            } => "Down".into(),
            ActionKind::UndoSurge(reason) => format!("Undo{}", variant(reason)),
            other => variant(other),
        };
        fates.push((action.pod.title(), fate));
    }
    fates.extend(
        step.waiting
            .iter()
            .map(|entry| (entry.pod.clone(), variant(&entry.reason))),
    );
    fates.sort();
    Vec::from_iter(fates.into_iter().map(|(_, fate)| fate)).join(" ")
}

#[track_caller]
fn check(rows: impl IntoIterator<Item = (&'static str, Case, &'static str)>) {
    let mut wrong = Vec::new();
    for (name, case, expected) in rows {
        let found = brief(&case.step());
        if found != expected {
            wrong.push(format!("{name}: {found}, and not {expected}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_workload_keeps_its_min_ready() {
    let three = |kind| case(kind, 3, &["old"; 3]);
    let single = || case("StatefulSet", 1, &["old"]);
    let pair = || case("Deployment", 2, &["old", "new"]);
    let starting = || pair().edit("web-1", UNREADY);
    check([
        (
            "a Deployment keeps one",
            three("Deployment"),
            "Evict Evict MinReady",
        ),
        (
            "or a majority",
            three("Deployment").min_ready("majority"),
            "Evict MinReady MinReady",
        ),
        (
            "with none to spare, one at a time",
            three("Deployment").min_ready("100%"),
            "Down MinReady MinReady",
        ),
        (
            "an invalid value is the strictest",
            three("Deployment").min_ready("most"),
            "Down MinReady MinReady",
        ),
        (
            "the template may say it",
            three("Deployment").edit(
                "web",
                "spec: {template: {metadata: {annotations: {berth.dev/min-ready: '2'}}}}",
            ),
            "Evict MinReady MinReady",
        ),
        (
            "and the workload's wins",
            three("Deployment").min_ready("1").edit(
                "web-",
                "metadata: {annotations: {berth.dev/min-ready: '2'}}",
            ),
            "Evict Evict MinReady",
        ),
        (
            "Allow holds nothing",
            three("Deployment").downtime(Downtime::Allow),
            "Evict Evict Down",
        ),
        ("a sibling elsewhere is enough", pair(), "Evict"),
        ("unless it is starting", starting(), "MinReady"),
        (
            "or Terminating",
            pair().edit("web-1", TERMINATING),
            "MinReady",
        ),
        (
            "or on a dead node",
            pair()
                .with([node_object("dead", UNREADY)])
                .edit("web-1", "spec: {nodeName: dead}"),
            "MinReady",
        ),
        (
            "or Ready for less than minReadySeconds",
            pair()
                .edit("web", "spec: {minReadySeconds: 6}")
                .edit("web-1", JUST_READY),
            "MinReady",
        ),
        (
            "Ready for long enough",
            pair()
                .edit("web", "spec: {minReadySeconds: 5}")
                .edit("web-1", JUST_READY),
            "Evict",
        ),
        (
            "an unready pod keeps nothing up",
            starting().edit("web-0", UNREADY),
            "Evict",
        ),
        (
            "a Ready one does, whatever its node says",
            starting().edit("old", UNREADY),
            "MinReady",
        ),
        (
            "a run-once pod has no min-ready",
            three("Workflow").edit("web-", "spec: {restartPolicy: Never}"),
            "Evict Evict Evict",
        ),
        ("an only pod goes at once, and it says so", single(), "Down"),
        (
            "but stays under Never",
            single().downtime(Downtime::Never),
            "WouldBeDown",
        ),
        (
            "a rollout's new pod is worth waiting for",
            case("Deployment", 1, &["old", "new"]).edit("web-1", UNREADY),
            "MinReady",
        ),
    ]);
}

#[test]
fn stateful_pods_go_one_at_a_time() {
    let parallel = |case: Case| case.edit("web", "spec: {podManagementPolicy: Parallel}");
    let last = |kind| parallel(case(kind, 3, &["old", "new", "new"]));
    let seen_three = |case: &mut Case| case.record.replicas = [("Redis shop/web".into(), 3)].into();
    check([
        (
            "a StatefulSet",
            case("StatefulSet", 3, &["old"; 3]),
            "Evict Sibling Sibling",
        ),
        (
            "an operator's",
            case("Redis", 3, &["old"; 3]),
            "Evict Sibling Sibling",
        ),
        (
            "a budget sets the pace instead",
            case("StatefulSet", 3, &["old"; 3]).budget(1, 3, 3),
            "Evict Evict MinReady",
        ),
        ("all siblings are available", last("StatefulSet"), "Evict"),
        (
            "one is starting",
            last("StatefulSet").edit("web-2", UNREADY),
            "Sibling",
        ),
        (
            "one is Terminating",
            last("Redis").edit("web-2", TERMINATING),
            "Sibling",
        ),
        (
            "one is missing",
            last("StatefulSet").edit("web", "spec: {replicas: 4}"),
            "Sibling",
        ),
        (
            "an operator's is missing, by the record",
            case("Redis", 3, &["old", "new"]).set(seen_three),
            "Sibling",
        ),
    ]);
}

#[test]
fn pods_whose_owner_cannot_be_read_go_one_at_a_time() {
    let case = case("Deployment", 3, &["old", "old", "new"]);
    assert_eq!(case.step().actions.len(), 2);
    let step = case.run(&RecentActions::new(ago(5000)), |mut view, context| {
        let objects = &mut view.snapshot.objects;
        objects.workloads.clear();
        objects
            .missing
            .insert(berth_scheduler::ObjectKind::Workloads, "forbidden".into());
        decide(view, context)
    });
    assert_eq!(step.actions.len(), 1);
}

#[test]
fn avoid_always_ends_and_never_does_not() {
    let starting = || case("Deployment", 2, &["old", "new"]).edit("web-1", UNREADY);
    let command = |seconds| {
        move |case: &mut Case| {
            case.requester = Requester::Command {
                started: ago(seconds),
            }
        }
    };
    check([
        (
            "just before half the timeout",
            starting().held(449),
            "MinReady",
        ),
        ("at half the timeout", starting().held(450), "Down"),
        (
            "with no timeout",
            starting().held(450).set(|case| case.options.timeout = None),
            "Down",
        ),
        (
            "at deleteAfter",
            starting()
                .held(9)
                .set(|case| case.options.delete_after = Some(Duration::from_secs(9))),
            "Down",
        ),
        (
            "a pool's pod that first waited for capacity",
            starting().set(|case| case.drained_for = 5000),
            "MinReady",
        ),
        (
            "and a command's, however late its turn comes",
            starting().set(command(450)),
            "MinReady",
        ),
        (
            "Never",
            starting().held(5000).downtime(Downtime::Never),
            "MinReady",
        ),
    ]);
    let deadline = starting().held(50).step().next_deadline;
    assert_eq!(deadline, Some(ago(-400)));
}

#[test]
fn under_wait_a_pod_that_would_not_come_back_stays() {
    let job = || case("Job", 1, &["old"]).edit("web", "spec: {backoffLimit: 0}");
    let behind = || {
        case("StatefulSet", 2, &["new", "old"])
            .edit("web-0", UNREADY)
            .held(5000)
    };
    let force = |case: &mut Case| case.options.force = true;
    let two = || {
        case("Deployment", 3, &["old", "old", "new"])
            .edit("web-0", &format!("spec: {{{}}}", asking("3")))
            .edit("web-1", &format!("spec: {{{}}}", asking("3")))
    };
    check([
        ("a Job with no retry", job(), "NotRecreated"),
        ("forced", job().set(force), "Evict"),
        ("under Evict", job().evicting(), "Evict"),
        ("behind an unready lower ordinal", behind(), "NotRecreated"),
        (
            "no capacity",
            case("StatefulSet", 1, &["old"]).asking("5"),
            "NoRoom",
        ),
        (
            "force gives no capacity",
            case("StatefulSet", 1, &["old"]).asking("5").set(force),
            "NoRoom",
        ),
        (
            "resized in place",
            case("StatefulSet", 1, &["old"]).asking("500m").edit(
                "web",
                &format!("spec: {{template: {{spec: {{{}}}}}}}", asking("5")),
            ),
            "NoRoom",
        ),
        ("capacity for one of two", two(), "Evict NoRoom"),
        (
            "a pod that is leaving keeps its claim to it",
            two().edit("web-0", TERMINATING),
            "Terminating NoRoom",
        ),
    ]);
}

#[test]
fn a_replacement_in_doubt_holds_only_what_it_must() {
    let unknown = |case: Case| case.edit("web-", "spec: {schedulerName: other}");
    let pair = |kind| case(kind, 2, &["old", "new"]);
    let by_name = |case: &mut Case| case.options.needs_sure_fit = true;
    let force = |case: &mut Case| case.options.force = true;
    let crowded = |priority: i32| {
        let filler = format!(
            "metadata: {{name: f, uid: f, ownerReferences: null}}, spec: {{nodeName: new, priority: {priority}, {}}}",
            asking("4")
        );
        case("StatefulSet", 1, &["old"])
            .asking("1")
            .edit("web-0", "spec: {priority: 9}")
            .with([pod(&filler)])
    };
    let short = || {
        case("StatefulSet", 3, &["old", "new"])
            .edit("web", "spec: {podManagementPolicy: Parallel}")
            .held(5000)
    };
    check([
        ("unknown, and spare", unknown(pair("StatefulSet")), "Evict"),
        (
            "unless Wait is asked for",
            unknown(pair("StatefulSet")).set(by_name),
            "FitUnknown",
        ),
        (
            "unknown, and an only pod",
            unknown(case("StatefulSet", 1, &["old"])),
            "FitUnknown",
        ),
        (
            "its hold has no end",
            unknown(pair("Deployment"))
                .edit("web-1", UNREADY)
                .held(5000),
            "MinReady",
        ),
        (
            "a surge is the test",
            unknown(pair("Deployment")).surging(),
            "BeginSurge",
        ),
        ("it would preempt a workload", crowded(0), "NoRoom"),
        ("or only a placeholder", crowded(-1), "Down"),
        (
            "its owner's pods are refused",
            pair("Deployment").edit("web", REFUSED),
            "Blocked",
        ),
        (
            "a surge tests that too",
            pair("Deployment").edit("web", REFUSED).surging(),
            "BeginSurge",
        ),
        (
            "and force overrides it",
            pair("Deployment").edit("web", REFUSED).set(force),
            "Evict",
        ),
        ("a pod of its workload never came", short(), "NotRecreated"),
        ("forced", short().set(force), "Evict"),
    ]);
}

#[test]
fn a_webhook_keeps_a_pod_for_the_replacements_that_it_admits() {
    let webhook = |app: &str, covered: &str| {
        [
            map(&format!(
                "kind: Service, metadata: {{name: {app}, namespace: shop}}, spec: {{selector: {{app: {app}}}}}"
            )),
            map(&format!(
                "kind: ValidatingWebhookConfiguration, metadata: {{name: {app}}}, webhooks: [{{name: {app}, failurePolicy: Fail, \
                 clientConfig: {{service: {{namespace: shop, name: {app}}}}}, objectSelector: {{matchLabels: {{app: {covered}}}}}, \
                 rules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]}}]"
            )),
        ]
    };
    let only = || case("Deployment", 1, &["old"]);
    let own = |case: Case| case.with(webhook("web", "web"));
    let beside_db = || {
        only()
            .with([pod_of("db", "db-0", "old", "")])
            .with(webhook("db", "web"))
    };
    check([
        ("its only pod", own(only()), "LastOfWebhook"),
        ("leaves by a surge", own(only()).surging(), "BeginSurge"),
        (
            "or by force",
            own(only()).set(|case| case.options.force = true),
            "Down",
        ),
        (
            "whatever downtime is allowed",
            own(case("Deployment", 2, &["old"; 2]))
                .downtime(Downtime::Allow)
                .evicting(),
            "Evict MinReady",
        ),
        (
            "it goes after the pods that it admits",
            beside_db(),
            "Queued Down",
        ),
        (
            "of two that admit each other's, one goes",
            beside_db().with(webhook("web", "db")),
            "Queued Down",
        ),
    ]);
}

#[test]
fn a_hold_runs_on_while_its_pod_waits_for_room() {
    let held = case("Deployment", 2, &["old", "new"])
        .edit("web-1", UNREADY)
        .held(50)
        .asking("3");
    let step = held.step();
    assert_eq!(brief(&step), "NoRoom");
    assert_eq!(
        step.records["old"].held_since["Deployment shop/web"],
        ago(50).as_second()
    );
}

#[test]
fn which_pods_surge() {
    let single = || case("Deployment", 1, &["old"]).surging();
    let on_disk = |spec: &str| {
        single().with(bound_volume("data", spec)).edit(
            "web-0",
            "spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}",
        )
    };
    const ZONE: &str = "metadata: {labels: {zone: a}}";
    let term = "{topologyKey: zone, labelSelector: {matchLabels: {app: web}}}";
    let alone_in_zone = format!(
        "spec: {{affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}}}"
    );
    let iscsi = "iscsi: {targetPortal: p, iqn: q, lun: 0}";
    check([
        ("an only pod", single(), "BeginSurge"),
        (
            "the last of three",
            case("Deployment", 3, &["old"; 3]).surging(),
            "Evict Evict BeginSurge",
        ),
        (
            "beside a sibling that is not available yet",
            case("Deployment", 2, &["old", "new"])
                .surging()
                .edit("web", "spec: {minReadySeconds: 60}")
                .edit("web-1", JUST_READY),
            "BeginSurge",
        ),
        (
            "past a budget that never allows",
            case("Deployment", 2, &["old", "new"])
                .surging()
                .budget(2, 2, 2),
            "BeginSurge",
        ),
        (
            "Recreate",
            single().edit("web", "spec: {strategy: {type: Recreate}}"),
            "Down",
        ),
        (
            "an iSCSI disk",
            on_disk(&format!("accessModes: [ReadWriteOnce], {iscsi}")),
            "Down",
        ),
        (
            "a Fibre Channel disk",
            on_disk("accessModes: [ReadWriteOnce], fc: {wwids: [a]}"),
            "Down",
        ),
        (
            "a disk that nodes share",
            on_disk(&format!("accessModes: [ReadOnlyMany], {iscsi}")),
            "BeginSurge",
        ),
        (
            "no capacity, so that an autoscaler wakes",
            single().asking("5").evicting(),
            "BeginSurge",
        ),
        ("under Wait too", single().asking("5"), "BeginSurge"),
        (
            "and for a spare pod",
            case("Deployment", 2, &["old", "new"]).surging().asking("3"),
            "BeginSurge",
        ),
        (
            "not if only the old pod is in its way",
            single()
                .edit("web-0", &alone_in_zone)
                .edit("old", ZONE)
                .edit("new", ZONE),
            "Down",
        ),
        (
            "but not under Allow",
            single().asking("5").evicting().downtime(Downtime::Allow),
            "Down",
        ),
        (
            "nor if no new node could reach its volume",
            on_disk("local: {path: /a}").asking("5").evicting(),
            "Down",
        ),
    ]);
}

#[test]
fn a_pending_replacement_is_to_be_deleted_only_if_a_new_one_would_fit() {
    for (cpu, is_advised) in [("1", true), ("5", false)] {
        let surged = case("Deployment", 1, &["old"])
            .surging()
            .edit("web-0", SURGED);
        let step = surged.with_pod("new", "", PENDING).asking(cpu).step();
        let reason = step.waiting[0].reason.to_string();
        assert_eq!(
            reason.contains("delete the Pending pod"),
            is_advised,
            "{reason}"
        );
    }
}

#[test]
fn a_surged_pod_goes_only_once_its_deployment_can_do_without_it() {
    let surged = |replicas, nodes| {
        case("Deployment", replicas, nodes)
            .surging()
            .edit("web-0", SURGED)
    };
    let only = || surged(1, &["old"]);
    let overdue = |case: &mut Case| case.options.timeout = Some(Duration::from_secs(10));
    let command = |case: &mut Case| case.requester = Requester::Command { started: now() };
    let held_for = |seconds: i64| {
        SURGED.replace(
            r#""since""#,
            &format!(r#""until":{},"since""#, ago(-seconds).as_second()),
        )
    };
    let undone = |more: &str| {
        format!(
            r#"metadata: {{annotations: {{berth.dev/surged: '{{"v":1,"undone":[1,1]{more}}}'}}}}"#
        )
    };
    let unsurged = || case("Deployment", 1, &["old"]).surging();
    let no_node_came = || unsurged().edit("web-0", &undone(r#","noNode":true"#));
    check([
        (
            "a new pod is available",
            only().with_pod("new", "new", ""),
            "Evict",
        ),
        (
            "it is starting",
            only().with_pod("new", "new", UNREADY),
            "Surging",
        ),
        (
            "an older sibling is no replacement",
            surged(2, &["old", "new"]),
            "Surging",
        ),
        (
            "unless the Deployment has shrunk",
            surged(1, &["old", "new"]),
            "Evict",
        ),
        (
            "min-ready needs more than the new pod",
            surged(2, &["old"])
                .min_ready("2")
                .with_pod("new", "new", ""),
            "Surging",
        ),
        (
            "the Deployment is at 0",
            surged(0, &["old"]),
            "DeleteSurged",
        ),
        (
            "it never gets ready",
            only().with_pod("new", "new", UNREADY).set(overdue),
            "UndoNeverReady",
        ),
        (
            "no node comes",
            only().with_pod("new", "", UNREADY).evicting().set(overdue),
            "UndoNoNode",
        ),
        (
            "Never waits for one",
            only()
                .with_pod("new", "", UNREADY)
                .evicting()
                .set(overdue)
                .downtime(Downtime::Never),
            "Surging",
        ),
        (
            "it stays after a failed start",
            unsurged().edit("web-0", &undone("")),
            "NeverReady",
        ),
        (
            "and after no node came",
            no_node_came().asking("5"),
            "NoRoom",
        ),
        (
            "but for Evict",
            no_node_came().asking("5").evicting(),
            "Down",
        ),
        (
            "once there is room it surges again",
            no_node_came(),
            "BeginSurge",
        ),
        (
            "its replacement is Pending",
            only().with_pod("new", "", PENDING),
            "AwaitsNode",
        ),
        (
            "another's replacement doesn't stand for its own",
            surged(2, &["old"])
                .with_pod("new", "new", "")
                .with_pod("own", "", PENDING),
            "AwaitsNode",
        ),
        (
            "admission refuses its replacement",
            only().edit("web", REFUSED),
            "UndoRefused",
        ),
        (
            "it is not given back while its node is down",
            only()
                .with_pod("new", "new", UNREADY)
                .set(overdue)
                .edit("old", UNREADY),
            "Error",
        ),
        (
            "a command holds it",
            only()
                .edit("web-0", &held_for(30))
                .with_pod("new", "new", ""),
            "Surging",
        ),
        (
            "no command holds it for a day",
            only()
                .edit("web-0", &held_for(86_400))
                .with_pod("new", "new", ""),
            "Evict",
        ),
        (
            "a command renews its hold",
            only().edit("web-0", &held_for(30)).set(command),
            "RenewSurge",
        ),
        (
            "but not at every step",
            only().edit("web-0", &held_for(50)).set(command),
            "Surging",
        ),
        (
            "its Deployment was deleted with --cascade=orphan",
            only().edit("web-0", "metadata: {ownerReferences: null}"),
            "Blocked",
        ),
        (
            "an annotation alone is no surge",
            case("StatefulSet", 2, &["old", "new"])
                .edit("web-1", UNREADY)
                .edit(
                    "web-0",
                    r#"metadata: {annotations: {berth.dev/surged: '{"v":1}'}}"#,
                ),
            "MinReady",
        ),
    ]);
}

#[test]
fn whose_turn_it_is() {
    let jobs = |nodes| case("Job", 2, nodes);
    let one_node = |case: &mut Case| case.options.parallel = 1;
    check([
        (
            "so many nodes at a time",
            jobs(&["old", "old2"]).set(one_node),
            "Evict Queued",
        ),
        (
            "a dead node doesn't count",
            jobs(&["old", "old2"]).edit("old", UNREADY).set(one_node),
            "Evict Evict",
        ),
        (
            "a critical pod goes last",
            jobs(&["old", "old"]).edit("web-0", "spec: {priorityClassName: system-node-critical}"),
            "Queued Evict",
        ),
        (
            "on its own node",
            jobs(&["old", "old2"]).edit("web-0", "spec: {priorityClassName: system-node-critical}"),
            "Evict Evict",
        ),
        (
            "Berth goes after all",
            jobs(&["old", "old2"]).edit(
                "web-0",
                "metadata: {labels: {app.kubernetes.io/name: berth}}",
            ),
            "Queued Evict",
        ),
    ]);
}

#[test]
fn a_step_goes_by_its_own_writes_before_the_cache_shows_them() {
    let case = case("Deployment", 2, &["old", "old"]).budget(0, 2, 2);
    let refused = Err(ActionError::RefusedByBudget(String::new()));
    for (name, result, version, expected) in [
        (
            "an accepted eviction",
            Ok(Some(Removal::Evicted)),
            "1",
            "Terminating MinReady",
        ),
        (
            "a failed one holds up no other",
            Err(ActionError::Failed("503".into())),
            "1",
            "Error Evict",
        ),
        (
            "a budget's refusal stands",
            refused.clone(),
            "1",
            "Error Evict",
        ),
        ("until the budget changes", refused, "2", "Evict MinReady"),
    ] {
        let mut recent = RecentActions::new(now());
        recent.note(&case.step().actions[0], &result, now());
        let later = case
            .clone()
            .edit("b", &format!("metadata: {{resourceVersion: '{version}'}}"));
        assert_eq!(brief(&later.run(&recent, decide)), expected, "{name}");
    }
}

#[test]
fn a_drain_is_not_over_while_a_pod_may_return() {
    let tolerant = "spec: {tolerations: [{operator: Exists}]}";
    let evicted = |count| {
        move |case: &mut Case| case.record.evictions = [("Job shop/web".into(), count)].into()
    };
    let job = |nodes| case("Job", 1, nodes).edit("web-", tolerant).set(evicted(1));
    for (name, case, may_return, is_recorded) in [
        ("its Job backs off", job(&[]), true, true),
        ("its next pod has no node yet", job(&[""]), true, true),
        (
            "and could not have this one",
            job(&[""]).edit("web-0", "spec: {nodeSelector: {a: b}}"),
            false,
            true,
        ),
        ("it runs elsewhere", job(&["new"]), false, true),
        (
            "its Job is over",
            job(&[]).edit(
                "web",
                "status: {conditions: [{type: Failed, status: 'True'}]}",
            ),
            false,
            false,
        ),
    ] {
        let step = case.step();
        let found = (
            !step.may_return.is_empty(),
            !step.records["old"].evictions.is_empty(),
        );
        assert_eq!(found, (may_return, is_recorded), "{name}");
    }
    check([(
        "it has come back three times",
        job(&["old"]).set(evicted(3)),
        "KeepsReturning",
    )]);
}

#[test]
fn a_plan_names_the_workloads_that_it_takes_down() {
    let three = || case("Deployment", 3, &["old"; 3]);
    let command = |case: &mut Case| case.requester = Requester::Command { started: now() };
    for (name, case, expected) in [
        ("one that can wait", three(), ""),
        (
            "Allow",
            three().downtime(Downtime::Allow),
            "Allowed NotAskedFor",
        ),
        (
            "Allow, but a budget keeps it up",
            three().downtime(Downtime::Allow).budget(1, 3, 3),
            "",
        ),
        (
            "an only pod",
            case("StatefulSet", 1, &["old"]),
            "NoSparePod NotADeployment",
        ),
        (
            "Never leaves it",
            case("StatefulSet", 1, &["old"]).downtime(Downtime::Never),
            "stays",
        ),
        ("it surges", case("Deployment", 1, &["old"]).surging(), ""),
        (
            "it can't",
            case("Deployment", 1, &["old"])
                .surging()
                .edit("web", "spec: {strategy: {rollingUpdate: {maxSurge: 0}}}"),
            "NoSparePod Strategy",
        ),
        (
            "no replacement fits",
            three().asking("5").evicting(),
            "TooFewReplacements NotAskedFor",
        ),
        ("so under Wait none leaves", three().asking("5"), ""),
        (
            "its siblings are not ready",
            three()
                .edit("web-1", UNREADY)
                .edit("web-2", UNREADY)
                .set(command),
            "TooFewAvailable NotAskedFor",
        ),
    ] {
        let (_, preview) = case.run(&RecentActions::new(now()), make_plan);
        let down = preview
            .downtime
            .iter()
            .map(|entry| format!("{} {}", variant(entry.cause), variant(&entry.no_surge)));
        let found: String = down
            .chain(preview.staying_up.iter().map(|_| "stays".into()))
            .collect();
        assert_eq!(found, expected, "{name}");
    }
    let unready = case("Deployment", 2, &["old"; 2])
        .edit("web-", UNREADY)
        .budget(1, 0, 2);
    let (plan, _) = unready.run(&RecentActions::new(now()), make_plan);
    assert_eq!(plan.waits_for_budget.len(), 2);
    assert!(
        plan.waits_for_budget[0]
            .reason
            .contains("unhealthyPodEvictionPolicy")
    );
}
