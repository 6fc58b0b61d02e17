# Workloads to try `berth explain` on.
apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod, namespace: istio-system}
spec:
  selector:
    matchLabels: {app: istiod}
  template:
    metadata:
      labels: {app: istiod}
    spec:
      containers:
        - {name: discovery, image: istio/pilot}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kiali, namespace: istio-system}
spec:
  selector:
    matchLabels: {app: kiali}
  template:
    metadata:
      labels: {app: kiali}
    spec:
      containers:
        - {name: kiali, image: kiali/kiali}
      tolerations:
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 600}
