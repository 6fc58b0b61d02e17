apiVersion: v1
kind: List
items:
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: a}
    spec: {jobTemplate: {spec: {template: &pod {metadata: {labels: {app: override}}, spec: {runtimeClassName: vm, tolerations: [{operator: Exists}]}}}}}
  - {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: b}, spec: {template: *pod}}
  - {apiVersion: v1, kind: Pod, metadata: {name: c, annotations: {berth.dev/skip: failover}}, spec: {nodeSelector: {tier: b}, affinity: {}}}
  - {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: vm}, scheduling: {nodeSelector: {vm: "on"}, tolerations: [{key: vm}]}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: mesh
  labels: {a: b}
  annotations:
    openshift.io/node-selector: a=b,c=010
    scheduler.alpha.kubernetes.io/defaultTolerations: |
      [{"key": "a", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}]
---
apiVersion: maistra.io/v2
kind: ServiceMeshControlPlane
metadata: {name: basic}
spec:
  runtime:
    defaults: {pod: {nodeSelector: {a: "1"}, tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}]}}
    components: {pilot: {pod: {tolerations: [{key: b, value: c}]}}}
  gateways: {additionalIngress: {edge: {runtime: {pod: {nodeSelector: {edge: "true"}}}}}}
