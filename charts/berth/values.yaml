image:
  # A packaged release names its own image. In the source tree, this is the one that scripts/image builds.
  repository: localhost/berth
  # Replaces the registry that the repository names, or comes before it. global.imageRegistry wins over it.
  registry: ""
  tag: dev
  # Such as sha256:0123..., instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
# Names, or maps with a name. Those of global.imagePullSecrets are added.
imagePullSecrets: []

# OptIn: namespaces labelled berth.dev/enabled=true. OptOut: all but those labelled false.
scope: OptIn
# Always out of scope, like Berth's own namespace, so that a cold cluster can start without Berth.
excludedNamespaces: [kube-system]
# Ignore: while Berth is down, pods are created unchanged, and `berth sync` patches them later.
# Fail: they are refused, and their controllers try again.
failurePolicy: Ignore
# Short, because even under Ignore each pod waits this long for a webhook that hangs.
timeoutSeconds: 3
# The API server's own default, or "NOT_READY,UNREACHABLE". `berth doctor` says if this is wrong.
clusterDefaultSeconds: 300
# What `berth forecast` and the controller can't read from the cluster, such as {nodesDeletedAfter: 5m}.
# See docs/forecast.md.
forecast: {}

# BerthPolicy specs by name. Switch one off with `enabled: false`, as in `--set policies.default.enabled=false`.
policies:
  default:
    priority: -1000
    defaults:
      notReadySeconds: 60
      unreachableSeconds: 60
# BerthPool specs by name, likewise.
pools: {}

enroll:
  # Lets Berth label and taint nodes, for pools that are kept outside this chart.
  # A pool above with `enroll` switches it on by itself.
  enabled: false

certificates:
  # SelfManaged, CertManager or Secret. Only SelfManaged needs the right to patch the webhook configuration.
  mode: SelfManaged
  # SelfManaged and CertManager: how long a certificate lasts. It is renewed after two thirds of that.
  validity: 8760h
  # SelfManaged: how long a new CA is in caBundle before it serves, so that every API server has seen it.
  settle: 5s
  # CertManager: an issuer of your own that fills in ca.crt. Without one, the chart makes a CA.
  issuerRef: {}
  # Secret: a kubernetes.io/tls Secret in this namespace, for <name>.<namespace>.svc, and its CA as PEM.
  secretName: ""
  caBundle: ""

sync:
  # A cron schedule for `berth sync -A`, such as "*/15 * * * *". It runs under a service account of
  # its own, so that the webhook never holds the right to edit pods.
  schedule: ""
  # Pods changed a second.
  rate: 20

controller:
  # Runs `berth controller` under a service account of its own, with only the rights of the jobs that are on.
  enabled: false
  jobs:
    # Keeps each pool's `state`. It may cordon and taint nodes, and evict, edit and delete pods.
    drain: true
    # Keeps running pods in sync, at sync.rate. It may edit pods.
    sync: true
    # Keeps pools with `reservedFor` reserved. It may write two ValidatingAdmissionPolicies, which can refuse any write.
    reserve: true
    # Turns a forecast into metrics, and into Events on workloads that miss their berth.dev/max-outage.
    forecast: true
    # Taints dead nodes at once, instead of one every 10 s. It may patch nodes. Read docs/fast-eviction.md first.
    fastEviction: false
    # Carries out replaceAfterSeconds. It may probe and taint nodes, and edit, evict and delete pods. See docs/early-replacement.md.
    earlyReplacement: false
    # Carries out holdEvictionSeconds. It may edit, evict and delete pods, and read the certificate. See docs/hold-evictions.md.
    holdEvictions: false
  # Grants the right to write Events where forecast is the only job. Every other job brings that right.
  forecastEvents: false
  # One acts at a time. A second takes over within 15 s if the first one's node dies. With any of the last three jobs there are at least two.
  replicas: 1
  # A drain or a forecast holds a model of every pod. See docs/performance.md.
  resources:
    requests:
      cpu: 20m
      memory: 150Mi
    limits:
      memory: 1Gi

replicas: 2
ports:
  # A private GKE cluster's firewall lets the control plane reach only 443 and 10250.
  webhook: 10250
  admin: 8080
service:
  port: 443
  ipFamilyPolicy: ""
  ipFamilies: []
# For EKS with an overlay network, which the control plane can't reach. Change both ports too.
hostNetwork: false
# Listen on IPv6 as well as IPv4.
ipv6: false
# Stops AKS from rewriting the namespaceSelector, which shows as drift and breaks upgrades, and leaves its add-ons out of scope.
aks: false
# Leaves the user id to OpenShift, and its own namespaces out of scope.
openshift: false

# Berth's own placement. No policy applies to its namespace.
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# By default the replicas are spread over nodes and zones where they can be.
topologySpreadConstraints: []
priorityClassName: ""
# How long Berth's own pods wait on a failed node.
failoverSeconds: 30
podLabels: {}
podAnnotations: {}
# On every object and pod of the chart.
commonLabels: {}
commonAnnotations: {}
# Each field replaces the chart's own, which meet the restricted Pod Security level.
podSecurityContext: {}
securityContext: {}
extraEnv: []

serviceAccount:
  # If false, bring the accounts yourself. Only that of `helm test` is still made.
  create: true
  # The webhook's. The others add -controller, -sync and -test, since each has rights of its own.
  name: ""
  annotations: {}
rbac:
  # ValidatingAdmissionPolicies that hold Berth's own accounts to the fields that it writes. See docs/security.md.
  confine: true
  # Lets whoever has the role `view` across the cluster read policies and pools.
  aggregateToView: true
  # Who may read policies, pools, nodes and mutating webhook configurations, for the full answers of
  # `explain`, `status`, `doctor` and `sync`. Each is an RBAC subject, as {kind: Group, name: team-a}.
  readers: []
networkPolicy:
  # Lets Berth's pods be reached only on their two ports, and reach only these.
  enabled: false
  apiServerPorts: [443, 6443]
  # With earlyReplacement, the controller may reach this one too.
  kubeletPort: 10250
# More objects for the release, as maps or as text. Each is rendered as a template.
extraObjects: []

# See docs/performance.md. There is no CPU limit, since throttling would delay every pod.
resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 256Mi

log:
  format: json
  level: info

# The first two need the Prometheus operator's CRDs. The labels are those that yours selects by.
metrics:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

fullnameOverride: ""
