{{- $jobs := include "berth.jobs" . }}
{{- if $jobs }}
{{- $name := printf "%s-controller" (include "berth.name" .) }}
{{- $selector := include "berth.selector" (list . "controller") | fromJson -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{ include "berth.metadata" (list . "-controller") }}
spec:
  replicas: {{ dig "replicas" 1 .Values.controller }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata: {{ include "berth.podMetadata" (list . "controller") }}
    spec:
      serviceAccountName: {{ include "berth.account" (list . "-controller") | quote }}
      {{- include "berth.podSpec" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ toJson $selector }}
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
