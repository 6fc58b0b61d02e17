{{- $jobs := include "berth.jobs" . }}
{{- if $jobs }}
{{- $name := printf "%s-controller" (include "berth.name" .) }}
{{- $selector := include "berth.selector" (list . "controller") | fromJson }}
{{- $replicas := dig "replicas" 1 .Values.controller | int }}
{{- $metadata := include "berth.podMetadata" (list . "controller") | fromJson }}
{{- $keys := list "kubernetes.io/hostname" }}
{{- range list "fast-eviction" "early-replacement" }}{{ if contains . $jobs }}
{{- /* One replica must outlive a zone. A forecast finds them by the label. */}}
{{- if eq $replicas 1 }}{{ $replicas = 2 }}{{ end }}
{{- $keys = append $keys "topology.kubernetes.io/zone" | uniq }}
{{- $_ := set $metadata.labels (print "berth.dev/" .) "true" }}
{{- end }}{{ end }}
{{- if contains "early-replacement" $jobs }}
{{- /* A mesh's proxy would answer the probes for every node. */}}
{{- $_ := mergeOverwrite $metadata (dict "labels" (dict "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none" "kuma.io/sidecar-injection" "disabled")) }}
{{- $_ := mergeOverwrite $metadata (dict "annotations" (dict "linkerd.io/inject" "disabled" "consul.hashicorp.com/connect-inject" "false")) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{ include "berth.metadata" (list . "-controller") }}
spec:
  replicas: {{ $replicas }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata: {{ toJson $metadata }}
    spec:
      serviceAccountName: {{ include "berth.account" (list . "-controller") | quote }}
      {{- include "berth.podSpec" . | nindent 6 }}
      topologySpreadConstraints:
        {{- range $keys }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{ toJson $selector }}
        {{- end }}
      containers:
        - {{ include "berth.container" . | indent 10 | trim }}
          resources: {{ dig "resources" dict .Values.controller | toJson }}
          args:
            - controller
            - --jobs={{ $jobs }}
            - --admin-listen={{ include "berth.listenHost" . }}:{{ .Values.ports.admin }}
            - --lease={{ $name }}
            - --reserve-role={{ include "berth.name" . }}-reserve
            - --sync-rate={{ .Values.sync.rate }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
          ports:
            - {name: admin, containerPort: {{ .Values.ports.admin }}}
          {{- include "berth.probes" . | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata: {{ include "berth.metadata" (list . "-controller") }}
spec:
  {{- include "berth.ipFamilies" . | nindent 2 }}
  selector: {{ toJson $selector }}
  ports:
    - {name: admin, port: {{ .Values.ports.admin }}, targetPort: admin}
{{- end }}
