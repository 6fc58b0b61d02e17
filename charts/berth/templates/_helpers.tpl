{{- define "berth.name" -}}
{{- $release := ternary .Release.Name (printf "%s-berth" .Release.Name) (contains "berth" .Release.Name) -}}
{{- .Values.fullnameOverride | default $release | trunc 45 | trimSuffix "-" -}}
{{- end -}}

{{- define "berth.selectorLabels" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: webhook
{{- end -}}

{{- define "berth.labels" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The metadata of a namespaced object. Takes the root, and a suffix for the name. */}}
{{- define "berth.metadata" -}}
{{- $root := first . -}}
name: {{ include "berth.name" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "berth.labels" $root | nindent 2 }}
{{- end -}}

{{/* A role and its binding to the service account of the same suffix, or of `account`. `in` is a namespace, for a Role. */}}
{{- define "berth.grant" -}}
{{- $name := printf "%s%s" (include "berth.name" .root) (.suffix | default "") -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "in") -}}
{{- $metadata := dict "name" $name "labels" (include "berth.labels" .root | fromYaml) -}}
{{- with .in }}{{ $_ := set $metadata "namespace" . }}{{ end -}}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "berth.name" .root }}{{ .account | default .suffix | default "" }}, namespace: {{ .root.Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
{{- end -}}

{{- define "berth.enrolls" -}}
{{- $enrolls := .Values.enroll.enabled -}}
{{- range .Values.pools }}{{ if and . .enroll }}{{ $enrolls = true }}{{ end }}{{ end -}}
{{- if $enrolls }}true{{ end -}}
{{- end -}}

{{/*
The controller's jobs that are on, with commas. Values that are newer than the first release are read with
a default, here and elsewhere, because an upgrade with --reuse-values doesn't see values.yaml.
*/}}
{{- define "berth.jobs" -}}
{{- $controller := .Values.controller | default dict -}}
{{- $on := list -}}
{{- range list "drain" "sync" "reserve" "forecast" -}}
{{- if and $controller.enabled (dig "jobs" . true $controller) }}{{ $on = append $on . }}{{ end -}}
{{- end -}}
{{- join "," $on -}}
{{- end -}}

{{- define "berth.listenHost" -}}
{{- ternary "[::]" "0.0.0.0" (or .Values.ipv6 (has "IPv6" .Values.service.ipFamilies)) -}}
{{- end -}}

{{- define "berth.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: admin}
  periodSeconds: 2
  timeoutSeconds: 2
livenessProbe:
  httpGet: {path: /livez, port: admin}
  periodSeconds: 10
  timeoutSeconds: 5
{{- end -}}

{{- define "berth.ipFamilies" -}}
{{- with .Values.service.ipFamilyPolicy }}
ipFamilyPolicy: {{ . }}
{{- end }}
{{- with .Values.service.ipFamilies }}
ipFamilies: {{ toJson . }}
{{- end }}
{{- end -}}

{{- define "berth.secretName" -}}
{{- if eq .Values.certificates.mode "Secret" -}}
{{- required "certificates.mode Secret needs certificates.secretName" .Values.certificates.secretName -}}
{{- else if eq .Values.certificates.mode "CertManager" -}}
{{- include "berth.name" . }}-issued-tls
{{- else -}}
{{- include "berth.name" . }}-tls
{{- end -}}
{{- end -}}

{{/* What every pod of the chart shares. It meets the restricted Pod Security level. */}}
{{- define "berth.podSpec" -}}
securityContext:
  runAsNonRoot: true
  {{- if not .Values.openshift }}
  runAsUser: 65532
  runAsGroup: 65532
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
enableServiceLinks: false
{{- range $field := list "imagePullSecrets" "nodeSelector" "affinity" "priorityClassName" }}
{{- with get $.Values $field }}
{{ $field }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
tolerations:
  {{- with .Values.tolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- range $key := list "node.kubernetes.io/not-ready" "node.kubernetes.io/unreachable" }}
  {{- $own := false }}
  {{- range $.Values.tolerations }}{{ if has (.key | default "") (list $key "") }}{{ $own = true }}{{ end }}{{ end }}
  {{- if not $own }}
  - {key: {{ $key }}, operator: Exists, effect: NoExecute, tolerationSeconds: {{ int $.Values.failoverSeconds }}}
  {{- end }}
  {{- end }}
{{- end -}}

{{- define "berth.container" -}}
name: berth
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
image: "{{ .Values.image.repository }}:{{ ternary $tag (int64 $tag) (kindIs "string" $tag) }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{- define "berth.clusterDefault" -}}
{{- $seconds := .Values.clusterDefaultSeconds -}}
{{- ternary $seconds (int64 $seconds) (kindIs "string" $seconds) -}}
{{- end -}}

{{/* What the three webhook entries share. Takes the root, and the last part of the path. */}}
{{- define "berth.webhookEntry" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: {{ $root.Values.timeoutSeconds }}
clientConfig:
  {{- /* In the other modes caBundle is filled in at run time. A placeholder would show as drift. */}}
  {{- if eq $root.Values.certificates.mode "Secret" }}
  caBundle: {{ required "certificates.mode Secret needs certificates.caBundle" $root.Values.certificates.caBundle | b64enc }}
  {{- end }}
  service:
    name: {{ include "berth.name" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
    port: {{ $root.Values.service.port }}
    path: /mutate/{{ last . }}
{{- end -}}

{{- define "berth.scope" -}}
namespaceSelector:
  matchExpressions:
    {{- if eq .Values.scope "OptIn" }}
    - {key: berth.dev/enabled, operator: In, values: ["true"]}
    {{- else }}
    - {key: berth.dev/enabled, operator: NotIn, values: ["false"]}
    {{- end }}
    {{- $excluded := prepend (.Values.excludedNamespaces | default list) .Release.Namespace }}
    {{- if .Values.openshift }}
    {{- $excluded = append $excluded "openshift" }}
    - {key: openshift.io/run-level, operator: NotIn, values: ["0", "1"]}
    {{- end }}
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ uniq $excluded | toJson }}}
{{- end -}}
