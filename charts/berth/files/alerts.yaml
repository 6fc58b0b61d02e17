groups:
  - name: berth
    rules:
      - alert: BerthDown
        expr: absent(berth_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Berth replica is ready, so new pods are missed or refused. Run `berth doctor`.
      - alert: BerthRejectingRequests
        expr: sum by (cause) (rate(berth_rejected_requests_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Berth answers some requests with an error: {{ $labels.cause }}."
      - alert: BerthHandshakesFailing
        expr: sum(rate(berth_tls_handshake_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: TLS handshakes with Berth fail, as they do when caBundle is wrong. Run `berth doctor`.
      - alert: BerthSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(berth_admission_duration_seconds_bucket[5m]))) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Berth takes over 100 ms for one pod in a hundred.
      - alert: BerthCertificateExpiring
        expr: min((berth_certificate_expiry_timestamp_seconds > 0) - time() < clamp_max(berth_certificate_lifetime_seconds / 5, 7 * 86400))
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Berth's certificate has less than a week left, and less than a fifth of its life.
      - alert: BerthReloadFailing
        expr: max by (source) (berth_reload_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Berth can't load its changed {{ $labels.source }}, and serves an older one."
      - alert: BerthResourceInvalid
        expr: max by (kind) (berth_resources{state="invalid"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} is invalid and left out. See `kubectl get berth`."
      - alert: BerthApiCallsFailing
        expr: sum by (activity) (rate(berth_api_calls_total{result="failure"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Berth's calls to the API server fail: {{ $labels.activity }}. Its log has the cause."
      - alert: BerthWatchStale
        expr: max(berth_stale_watches) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A Berth replica has lost a watch, and may serve an old policy. Run `berth doctor`.
