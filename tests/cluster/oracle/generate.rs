//! Crowded clusters, and pods to ask about. There are few labels and values, so that rules often meet.

use std::collections::BTreeSet;

use crate::support::api::Api;
use crate::support::dice::Dice;
use crate::support::objects::*;
use crate::support::*;

pub const WIDGET: &str = "example.com/widget";
const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";
const DRIVER: &str = "disks.example.com";
const NODES: usize = 14;
const RESIDENTS: usize = 42;
const CLAIMS: usize = 10;
/// Of each four claims.
const FOR_ONE_POD: usize = 2;
const NAMESPACES: [&str; 3] = ["one", "one", "two"];
const APPS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const ZONES: [&str; 3] = ["z1", "z2", "z3"];

pub fn populate(api: &Api, dice: &mut Dice) {
    for name in ["one", "two"] {
        api.namespace(name, &format!("labels: {{team: {name}}}"));
        for index in 0..CLAIMS {
            add_volume(api, name, index, dice);
        }
    }
    api.apply("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: heavy}, handler: heavy, overhead: {podFixed: {cpu: 700m}}}");
    // Each resident has a priority of its own, since the scheduler breaks ties by time.
    let residents =
        (0..RESIDENTS).map(|rank| (format!("rank-{rank}"), rank, "PreemptLowerPriority"));
    let askers = [
        ("middle", RESIDENTS / 2, "PreemptLowerPriority"),
        ("high", 100, "PreemptLowerPriority"),
        ("patient", 100, "Never"),
    ];
    for (name, value, policy) in
        residents.chain(askers.map(|(name, value, policy)| (name.into(), value, policy)))
    {
        api.apply(&format!("{{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {{name: {name}}}, value: {value}, preemptionPolicy: {policy}}}"));
    }
    for index in 0..NODES {
        add_node(api, &format!("n{index}"), dice);
    }
    let mut held = BTreeSet::new();
    for index in 0..RESIDENTS {
        add_resident(api, index, &mut held, dice);
    }
}

fn add_node(api: &Api, name: &str, dice: &mut Dice) {
    let room = json!({"cpu": dice.pick(&["2", "4", "6"]), "memory": dice.pick(&["4Gi", "8Gi"]), "pods": dice.pick(&["3", "9", "9", "9"]),
        "ephemeral-storage": "10Gi", WIDGET: dice.pick(&["0", "2"])});
    let mut node = nodes::node(
        name,
        &format!("status: {{allocatable: {room}, capacity: {room}}}"),
    );
    let labels = &mut node["metadata"]["labels"];
    labels["disk"] = dice.pick(&["ssd", "hdd"]).into();
    labels["size"] = dice.pick(&["1", "5", "10"]).into();
    if !dice.one_in(7) {
        labels[ZONE] = dice.pick(&ZONES).into();
    }
    node["spec"]["unschedulable"] = dice.one_in(8).into();
    if dice.one_in(4) {
        let effect = dice.pick(&["NoSchedule", "NoExecute", "PreferNoSchedule"]);
        node["spec"]["taints"] =
            json!([{"key": "infra", "value": dice.pick(&["x", "y"]), "effect": effect}]);
    }
    api.create(&node);
    let driver =
        json!({"name": DRIVER, "nodeID": name, "allocatable": {"count": dice.pick(&[1, 1, 3])}});
    api.create(&json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": name}, "spec": {"drivers": [driver]}}));
}

fn add_volume(api: &Api, namespace: &str, index: usize, dice: &mut Dice) {
    let source = format!("csi: {{driver: {DRIVER}, volumeHandle: {namespace}-{index}}}");
    let [mut disk, mut claim] = documents(&volume(namespace, &format!("c{index}"), &source))
        .try_into()
        .unwrap();
    match index % 4 {
        0 => {
            disk["spec"]["nodeAffinity"]["required"] =
                json!({"nodeSelectorTerms": [{"matchExpressions": [node_requirement(dice)]}]})
        }
        1 => disk["metadata"]["labels"][ZONE] = dice.pick(&["z1", "z2", "z1__z3"]).into(),
        FOR_ONE_POD => claim["spec"]["accessModes"] = json!(["ReadWriteOncePod"]),
        _ => {}
    }
    claim["metadata"]["annotations"]["pv.kubernetes.io/bind-completed"] = "yes".into();
    api.create(&disk);
    api.create(&claim);
}

/// `held` has the claims that are for one pod, and in use.
fn add_resident(api: &Api, index: usize, held: &mut BTreeSet<String>, dice: &mut Dice) {
    let mut pod = plain(&format!("r{index}"), dice);
    let spec = &mut pod["spec"];
    spec["nodeName"] = format!("n{}", dice.below(NODES)).into();
    spec["priorityClassName"] = format!("rank-{index}").into();
    spec["terminationGracePeriodSeconds"] = 3600.into();
    if dice.one_in(12) {
        spec["affinity"]["podAntiAffinity"] = pod_terms(dice);
    }
    let claim = dice.below(CLAIMS);
    let name = format!("{}/{claim}", pod["metadata"]["namespace"]);
    if dice.one_in(2) && (claim % 4 != FOR_ONE_POD || held.insert(name)) {
        pod = merged(
            pod,
            &format!("spec: {{{}}}", mounting(&format!("c{claim}"))),
        );
    }
    let path = api::path(&api.create(&pod));
    match dice.below(12) {
        0 => api.delete(&path),
        1 => drop(api.patch(&format!("{path}/status"), "status: {phase: Succeeded}")),
        _ => {}
    }
}

/// A pod with no node.
pub fn asker(index: usize, dice: &mut Dice) -> Value {
    let mut pod = plain(&format!("p{index}"), dice);
    let spec = &mut pod["spec"];
    if dice.one_in(3) {
        spec["priorityClassName"] = dice.pick(&["middle", "high", "patient"]).into();
    }
    if dice.one_in(8) && spec["resources"].is_null() {
        spec["containers"][0]["resources"] = json!({"requests": {"cpu": "5"}});
    }
    if dice.one_in(6) {
        spec["nodeSelector"] = json!({"disk": "ssd"});
    }
    if dice.one_in(5) {
        spec["affinity"]["nodeAffinity"] = node_terms(dice);
    }
    for kind in ["podAffinity", "podAntiAffinity"] {
        if dice.one_in(5) {
            spec["affinity"][kind] = pod_terms(dice);
        }
    }
    if dice.one_in(3) {
        let keys = dice.pick(&[&[ZONE][..], &[HOST], &[ZONE, "disk"]]);
        spec["topologySpreadConstraints"] = keys.iter().map(|key| spread(key, dice)).collect();
    }
    if dice.one_in(3) {
        spec["volumes"] = claims(dice);
    }
    if dice.one_in(2) {
        let tolerations = [
            json!({"operator": "Exists"}),
            json!({"key": "infra", "value": "x"}),
            json!({"key": "infra", "operator": "Exists", "effect": "NoSchedule"}),
            json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}),
        ];
        spec["tolerations"] = json!([dice.pick(&tolerations)]);
    }
    pod
}

/// Its labels, and all that goes into its requests and ports.
fn plain(name: &str, dice: &mut Dice) -> Value {
    let mut pod = pod(dice.pick(&NAMESPACES), name, "");
    pod["metadata"]["labels"] =
        json!({"app": dice.pick(&APPS), "tier": dice.pick(&["front", "back"])});
    let spec = &mut pod["spec"];
    spec["containers"] = json!([container("main", dice)]);
    if dice.one_in(4) {
        let mut steps = [container("first", dice), container("second", dice)];
        for step in &mut steps {
            if dice.one_in(2) {
                step["restartPolicy"] = "Always".into();
            }
        }
        spec["initContainers"] = json!(steps);
    } else if dice.one_in(8) {
        spec["resources"] = json!({"requests": {"cpu": "2", "memory": "2Gi"}});
    }
    if dice.one_in(8) {
        spec["runtimeClassName"] = "heavy".into();
    }
    pod
}

fn container(name: &str, dice: &mut Dice) -> Value {
    let mut container = json!({"name": name, "image": "none"});
    let requests = json!({"cpu": dice.pick(&["0", "100m", "0.5", "1"]), "memory": dice.pick(&["0", "100M", "1Gi", "1.5Gi"])});
    container["resources"]["requests"] = requests;
    if dice.one_in(10) {
        container["resources"]["limits"][WIDGET] = "1".into();
    }
    if dice.one_in(12) {
        container["resources"]["requests"]["ephemeral-storage"] = "6Gi".into();
    }
    if name != "second" && dice.one_in(5) {
        let port = if name == "main" {
            dice.pick(&[80, 81])
        } else {
            82
        };
        container["ports"] = json!([{"containerPort": port, "hostPort": port, "protocol": dice.pick(&["TCP", "TCP", "UDP"]),
            "hostIP": dice.pick(&["", "0.0.0.0", "127.0.0.1", "127.0.0.2"])}]);
    }
    container
}

/// The last name is of a claim that doesn't exist.
fn claims(dice: &mut Dice) -> Value {
    let count = dice.pick(&[1, 1, 2]);
    (0..count).map(|index| json!({"name": format!("v{index}"), "persistentVolumeClaim": {"claimName": format!("c{}", dice.below(CLAIMS + 1))}})).collect()
}

fn node_requirement(dice: &mut Dice) -> Value {
    match dice.below(5) {
        0 => json!({"key": ZONE, "operator": dice.pick(&["Exists", "DoesNotExist"])}),
        1 => json!({"key": "size", "operator": dice.pick(&["Gt", "Lt"]), "values": ["5"]}),
        _ => {
            json!({"key": ZONE, "operator": dice.pick(&["In", "NotIn"]), "values": [dice.pick(&ZONES)]})
        }
    }
}

fn node_terms(dice: &mut Dice) -> Value {
    let mut terms = vec![json!({"matchExpressions": [node_requirement(dice)]})];
    if dice.one_in(3) {
        let name = format!("n{}", dice.below(NODES));
        terms.push(
            json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}),
        );
    }
    json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}})
}

fn selector(dice: &mut Dice) -> Value {
    match dice.below(12) {
        0 => json!({}),
        1 => json!({"matchLabels": {"app": "nobody"}}),
        2 | 3 => {
            json!({"matchExpressions": [{"key": "app", "operator": "In", "values": [dice.pick(&APPS), dice.pick(&APPS)]}]})
        }
        _ => json!({"matchLabels": {"app": dice.pick(&APPS)}}),
    }
}

fn pod_terms(dice: &mut Dice) -> Value {
    let mut terms = Vec::new();
    for _ in 0..dice.pick(&[1, 1, 1, 2]) {
        let mut term =
            json!({"topologyKey": dice.pick(&[HOST, HOST, ZONE]), "labelSelector": selector(dice)});
        match dice.below(8) {
            0 => term["namespaces"] = json!(["two"]),
            1 => term["namespaceSelector"] = json!({}),
            2 => term["namespaceSelector"] = json!({"matchLabels": {"team": "one"}}),
            3 => term["matchLabelKeys"] = json!(["tier"]),
            _ => {}
        }
        terms.push(term);
    }
    json!({"requiredDuringSchedulingIgnoredDuringExecution": terms})
}

fn spread(key: &str, dice: &mut Dice) -> Value {
    let mut rule = json!({"topologyKey": key, "maxSkew": dice.pick(&[1, 1, 2]), "labelSelector": selector(dice), "whenUnsatisfiable": "DoNotSchedule"});
    match dice.below(8) {
        0 => rule["whenUnsatisfiable"] = "ScheduleAnyway".into(),
        1 => rule["minDomains"] = 4.into(),
        2 => rule["nodeTaintsPolicy"] = "Honor".into(),
        3 => rule["nodeAffinityPolicy"] = "Ignore".into(),
        4 => rule["matchLabelKeys"] = json!(["tier"]),
        _ => {}
    }
    rule
}
