# A small cluster, cut down to what `berth forecast` reads.
# docs/forecast.md has the command that makes your own.
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: kube-system}
---
apiVersion: v1
kind: Node
metadata: {name: a1, labels: {kubernetes.io/hostname: a1, topology.kubernetes.io/zone: a}}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-11-02T09:30:00Z"}]
---
apiVersion: v1
kind: Node
metadata: {name: a2, labels: {kubernetes.io/hostname: a2, topology.kubernetes.io/zone: a}}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-11-02T09:30:00Z"}]
---
apiVersion: v1
kind: Node
metadata: {name: b1, labels: {kubernetes.io/hostname: b1, topology.kubernetes.io/zone: b}}
status: {allocatable: {cpu: "2", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Node
metadata: {name: c1, labels: {kubernetes.io/hostname: c1, topology.kubernetes.io/zone: c}}
status: {allocatable: {cpu: "2", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-5d8f7-h2kqx
  namespace: shop
  labels: {app: web, pod-template-hash: 5d8f7}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d8f7, controller: true}]
spec:
  nodeName: a1
  containers: [{name: main, resources: {requests: {cpu: 250m}}}]
  tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-5d8f7-m7wzp
  namespace: shop
  labels: {app: web, pod-template-hash: 5d8f7}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d8f7, controller: true}]
spec:
  nodeName: b1
  containers: [{name: main, resources: {requests: {cpu: 250m}}}]
  tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-5d8f7-t4rnd
  namespace: shop
  labels: {app: web, pod-template-hash: 5d8f7}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d8f7, controller: true}]
spec:
  nodeName: c1
  containers: [{name: main, resources: {requests: {cpu: 250m}}}]
  tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: checkout-5d8f7-x9vlc
  namespace: shop
  labels: {app: checkout, pod-template-hash: 5d8f7}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: checkout-5d8f7, controller: true}]
spec:
  nodeName: a1
  containers: [{name: main, resources: {requests: {cpu: 500m}}}]
  tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: search-5d8f7-b6jfs
  namespace: shop
  labels: {app: search, pod-template-hash: 5d8f7}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-5d8f7, controller: true}]
spec:
  nodeName: a2
  containers: [{name: main, resources: {requests: {cpu: "3"}}}]
  tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: orders-0
  namespace: shop
  labels: {app: orders}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: orders, controller: true}]
spec:
  nodeName: a1
  containers: [{name: main, resources: {requests: {cpu: 500m}}}]
  tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-orders-0}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec: {replicas: 3, template: {metadata: {labels: {app: web}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec: {replicas: 1, template: {metadata: {labels: {app: checkout}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: shop}
spec: {replicas: 1, template: {metadata: {labels: {app: search}}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: orders, namespace: shop}
spec: {replicas: 1, template: {metadata: {labels: {app: orders}}}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {selector: {app: web}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-orders-0, namespace: shop}
spec: {accessModes: [ReadWriteOnce], volumeName: orders}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: orders}
spec: {accessModes: [ReadWriteOnce], csi: {driver: disks.example.com, volumeHandle: orders}}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disks.example.com}
spec: {attachRequired: true}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: a1}
spec: {drivers: [{name: disks.example.com, nodeID: a1, allocatable: {count: 16}}]}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: a2}
spec: {drivers: [{name: disks.example.com, nodeID: a2, allocatable: {count: 16}}]}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: b1}
spec: {drivers: [{name: disks.example.com, nodeID: b1, allocatable: {count: 16}}]}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: c1}
spec: {drivers: [{name: disks.example.com, nodeID: c1, allocatable: {count: 16}}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: pods, namespace: shop}
status: {hard: {pods: "50"}, used: {pods: "6"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: audit}
webhooks: [{name: audit.example.com, failurePolicy: Ignore}]
---
apiVersion: v1
kind: Pod
metadata:
  name: kube-proxy-a1
  namespace: kube-system
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kube-proxy, controller: true}]
spec: {nodeName: a1, containers: [{name: main}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: kube-proxy-a2
  namespace: kube-system
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kube-proxy, controller: true}]
spec: {nodeName: a2, containers: [{name: main}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: kube-proxy-b1
  namespace: kube-system
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kube-proxy, controller: true}]
spec: {nodeName: b1, containers: [{name: main}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: kube-proxy-c1
  namespace: kube-system
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kube-proxy, controller: true}]
spec: {nodeName: c1, containers: [{name: main}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
