# Pods that ask for a GPU go to the GPU nodes. Pods labelled as multi-arch prefer the ARM nodes.
apiVersion: berth.dev/v1
kind: BerthPool
metadata:
  name: gpu
spec:
  nodeSelector:
    example.com/pool: gpu
  taints:
    - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
  # Needs the controller. Switch to Enforce once the condition Reserved names no workload.
  reservedFor:
    namespaces: [ml]
    mode: Audit
---
apiVersion: berth.dev/v1
kind: BerthPool
metadata:
  name: arm
spec:
  nodeSelector:
    kubernetes.io/arch: arm64
  taints:
    - {key: kubernetes.io/arch, value: arm64, effect: NoSchedule}
---
apiVersion: berth.dev/v1
kind: BerthPolicy
metadata:
  name: hardware
spec:
  priority: 20
  components:
    - name: gpu
      match:
        - requests: [nvidia.com/gpu]
      pool: gpu
    - name: multi-arch
      match:
        - matchLabels: {example.com/multi-arch: "true"}
      pool: arm
      strength: Preferred
