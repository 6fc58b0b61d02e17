groups:
  - name: berth-controller
    rules:
      - alert: BerthControllerHasNoLeader
        expr: absent(berth_controller_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No Berth controller holds the Lease, so none of its jobs runs. Look at its pods.
      - alert: BerthDrainStuck
        expr: max(berth_pools_stuck) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A pool's drain won't finish by itself. `kubectl describe berthpools` says what it waits for.
      - alert: BerthJobFailing
        expr: sum by (job_name) (increase(berth_job_failures_total[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "The controller's {{ $labels.job_name }} job keeps failing. Its log has the cause."
      - alert: BerthFailureNotSurvivable
        expr: max by (extent) (berth_forecast_unsurvivable) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The failure of one {{ $labels.extent }} would leave a workload down until someone acts. Run `berth forecast`."
          runbook: docs/incident.md
      - alert: BerthNodesDied
        expr: sum(increase(berth_nodes_tainted_early_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Berth has tainted dead nodes, and their pods are moving. Run `berth forecast --now`.
          runbook: docs/incident.md
      - alert: BerthNodesSilent
        expr: max(berth_nodes_silent) > 0 and on () sum(increase(berth_pods_replaced_early_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Nodes have gone silent, and Berth has started replacements for their pods. Run `berth forecast --now`.
          runbook: docs/incident.md
      - alert: BerthSurgeNotEnding
        expr: max(berth_longest_surge_seconds) > 1800
        labels: {severity: warning}
        annotations:
          summary: A pod has been detached from its ReplicaSet for half an hour. `berth status -A` names it.
          runbook: docs/early-replacement.md
