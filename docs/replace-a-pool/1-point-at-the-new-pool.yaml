# The first commit: the new nodes exist, and new pods go there. Running pods stay where they are.
apiVersion: berth.dev/v1
kind: BerthPool
metadata:
  name: old
spec:
  nodeSelector: {example.com/pool: old}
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
