# Prefers spot nodes, falls back on two on-demand pools, and stays off every GPU node.
apiVersion: berth.dev/v1
kind: BerthPolicy
metadata:
  name: cheapest-first
spec:
  namespaces: [batch]
  defaults:
    nodeAffinity:
      required:
        - {key: example.com/pool, operator: In, values: [spot, general, high-memory]}
        - {key: nvidia.com/gpu.present, operator: DoesNotExist}
      preferred:
        - weight: 100
          matchExpressions:
            - {key: example.com/pool, operator: In, values: [spot]}
    tolerations:
      - {key: example.com/spot, operator: Exists, effect: NoSchedule}
    # A spread would outweigh the preference.
    spread: {}
  components:
    # It can't be interrupted. A component's nodeAffinity replaces the default's whole.
    - name: ledger
      nodeAffinity:
        required:
          - {key: example.com/pool, operator: In, values: [general, high-memory]}
