# Pods leave a failed node after a minute instead of five. Ingress controllers leave sooner, and
# batch jobs, which lose their work when they move, keep the cluster's default.
apiVersion: berth.dev/v1
kind: BerthPolicy
metadata:
  name: fast-failover
spec:
  defaults:
    notReadySeconds: 60
    unreachableSeconds: 60
  components:
    - name: ingress-nginx
      notReadySeconds: 20
      unreachableSeconds: 20
    - name: batch
      match:
        - ownerKinds: [Job]
      notReadySeconds: Unchanged
      unreachableSeconds: Unchanged
