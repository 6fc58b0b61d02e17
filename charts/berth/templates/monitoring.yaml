{{- with .Values.metrics.serviceMonitor }}{{ if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{ include "berth.metadata" (list $ "" (dict "labels" .labels)) }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
      app.kubernetes.io/instance: {{ $.Release.Name | quote }}
  endpoints:
    - {port: admin, path: /metrics, interval: {{ .interval }}}
{{- end }}{{ end }}
{{- with .Values.metrics.alerts }}{{ if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ include "berth.metadata" (list $ "" (dict "labels" .labels)) }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | trim | nindent 2 }}
  {{- if include "berth.jobs" $ }}
  {{- ($.Files.Get "files/controller-alerts.yaml" | fromYaml).groups | toYaml | nindent 4 }}
  {{- end }}
{{- end }}{{ end }}
{{- with .Values.metrics.dashboard }}{{ if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ include "berth.metadata" (list $ "-dashboard" (dict "labels" .labels)) }}
data:
  berth.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}{{ end }}
