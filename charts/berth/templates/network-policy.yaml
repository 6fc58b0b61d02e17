{{- with .Values.networkPolicy }}{{ if .enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ include "berth.metadata" (list $ "") }}
spec:
  podSelector:
    matchLabels: {{ omit (include "berth.selector" (list $ "") | fromJson) "app.kubernetes.io/component" | toJson }}
  policyTypes: [Ingress, Egress]
  # No selector can name a managed control plane, so these hold for any peer.
  ingress:
    - ports:
        - {protocol: TCP, port: {{ $.Values.ports.webhook }}}
        - {protocol: TCP, port: {{ $.Values.ports.admin }}}
  egress:
    - ports:
        {{- range .apiServerPorts | default (list 443 6443) }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
{{- if contains "early-replacement" (include "berth.jobs" $) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ include "berth.metadata" (list $ "-probes") }}
spec:
  podSelector:
    matchLabels: {{ include "berth.selector" (list $ "controller") }}
  policyTypes: [Egress]
  egress:
    - ports:
        - {protocol: TCP, port: {{ .kubeletPort | default 10250 }}}
{{- end }}
{{- end }}{{ end }}
