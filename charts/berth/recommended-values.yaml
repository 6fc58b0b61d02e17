# For most clusters: a Deployment's new pod starts first, when its node dies and when anyone drains it.
# helm upgrade berth charts/berth -n berth --reset-then-reuse-values -f charts/berth/recommended-values.yaml
controller:
  enabled: true
  jobs:
    earlyReplacement: true
    holdEvictions: true
policies:
  default:
    defaults:
      replaceAfterSeconds: 15
      holdEvictionSeconds: 300
