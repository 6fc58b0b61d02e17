# Everything in istio-system runs on tainted infra nodes, with no change to any chart.
apiVersion: berth.dev/v1
kind: BerthPool
metadata:
  name: infra
spec:
  nodeSelector:
    node-role.kubernetes.io/infra: ""
  taints:
    - {key: node-role.kubernetes.io/infra, value: reserved, effect: NoSchedule}
    - {key: node-role.kubernetes.io/infra, value: reserved, effect: NoExecute}
---
apiVersion: berth.dev/v1
kind: BerthPolicy
metadata:
  name: mesh
spec:
  namespaces: [istio-system]
  priority: 10
  defaults:
    notReadySeconds: 60
    unreachableSeconds: 60
    pool: infra
  components:
    # istiod. While it is away, no new pod gets a sidecar.
    - name: pilot
      unreachableSeconds: 20
    # Better on a worker than Pending when the infra nodes are full.
    - name: ingress
      strength: Preferred
    # Gateways made through the Gateway API have none of the labels that `ingress` matches.
    - name: gateway-api
      match:
        - matchExpressions: [{key: gateway.networking.k8s.io/gateway-name, operator: Exists}]
      strength: Preferred
