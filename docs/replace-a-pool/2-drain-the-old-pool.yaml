# The second commit: the old pool is emptied. Delete its nodes once its condition Drained is True.
apiVersion: berth.dev/v1
kind: BerthPool
metadata:
  name: old
spec:
  nodeSelector: {example.com/pool: old}
  state: Drained
---
apiVersion: berth.dev/v1
kind: BerthPool
metadata:
  name: new
spec:
  nodeSelector: {example.com/pool: new}
---
apiVersion: berth.dev/v1
kind: BerthPolicy
metadata:
  name: shop
spec:
  namespaces: [shop]
  defaults: {pool: new}
