# Production and test pods never share a node. A namespace's `env` label picks its pool, and
# Berth labels and taints each node of the matching node group as it joins.
apiVersion: berth.dev/v1
kind: BerthPool
metadata:
  name: prod
spec:
  nodeSelector:
    example.com/env: prod
  taints:
    - {key: example.com/env, value: prod, effect: NoSchedule}
  enroll:
    matchLabels: {oke.oraclecloud.com/pool.name: prod}
---
apiVersion: berth.dev/v1
kind: BerthPolicy
metadata:
  name: prod
spec:
  namespaceSelector:
    matchLabels: {env: prod}
  defaults:
    pool: prod
    onConflict: {placement: Deny}
---
apiVersion: berth.dev/v1
kind: BerthPool
metadata:
  name: test
spec:
  nodeSelector:
    example.com/env: test
  taints:
    - {key: example.com/env, value: test, effect: NoSchedule}
  enroll:
    matchLabels: {oke.oraclecloud.com/pool.name: test}
---
apiVersion: berth.dev/v1
kind: BerthPolicy
metadata:
  name: test
spec:
  namespaceSelector:
    matchLabels: {env: test}
  defaults:
    pool: test
    onConflict: {placement: Deny}
