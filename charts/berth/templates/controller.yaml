{{- $jobs := include "berth.jobs" . }}
{{- if $jobs }}
{{- $name := printf "%s-controller" (include "berth.name" .) }}
{{- $selector := include "berth.selector" (list . "controller") | fromJson }}
{{- $replicas := dig "replicas" 1 .Values.controller | int }}
{{- $metadata := include "berth.podMetadata" (list . "controller") | fromJson }}
{{- $holds := include "berth.holdsEvictions" . }}
{{- $selfManaged := eq .Values.certificates.mode "SelfManaged" }}
{{- $ports := include "berth.controllerPorts" . | fromJson }}
{{- /* The webhook's Service then selects these pods too, and must not find its own admin port here. */}}
{{- $admin := ternary "admin" "metrics" (not $holds) }}
{{- $keys := list "kubernetes.io/hostname" }}
{{- range list "fast-eviction" "early-replacement" "hold-evictions" }}{{ if contains . $jobs }}
{{- /* One replica must outlive a zone, or a drain. A forecast finds them by the label. */}}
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
  {{- if $holds }}
  # Gives a new replica time to reach every node's proxy before an old one goes.
  minReadySeconds: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}}
  {{- end }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata: {{ toJson $metadata }}
    spec:
      serviceAccountName: {{ include "berth.account" (list . "-controller") | quote }}
      {{- include "berth.podSpec" . | nindent 6 }}
      {{- if and $holds .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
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
            - --admin-listen={{ include "berth.listenHost" . }}:{{ $ports.admin }}
            - --lease={{ $name }}
            - --reserve-role={{ include "berth.name" . }}-reserve
            - --sync-rate={{ .Values.sync.rate }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- if $holds }}
            - --listen={{ include "berth.listenHost" . }}:{{ $ports.evictions }}
            {{- if $selfManaged }}
            - --cert-secret={{ include "berth.secretName" . }}
            - --service={{ include "berth.name" . }}
            - --cert-settle={{ .Values.certificates.settle }}
            {{- else }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
            {{- end }}
          ports:
            - {name: {{ $admin }}, containerPort: {{ $ports.admin }}}
            {{- if $holds }}
            - {name: evictions, containerPort: {{ $ports.evictions }}}
            {{- end }}
          {{- include "berth.probes" $admin | nindent 10 }}
          {{- if and $holds (not $selfManaged) }}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: {{ include "berth.secretName" . | quote }}}
          {{- end }}
{{- if $holds }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{ include "berth.metadata" (list . "-controller") }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $selector }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{ include "berth.metadata" (list . "-controller") }}
spec:
  {{- include "berth.ipFamilies" . | nindent 2 }}
  selector: {{ toJson $selector }}
  ports:
    - {name: admin, port: {{ .Values.ports.admin }}, targetPort: {{ $admin }}}
{{- end }}
