{{- define "berth.name" -}}
{{- $release := ternary .Release.Name (printf "%s-berth" .Release.Name) (contains "berth" .Release.Name) -}}
{{- .Values.fullnameOverride | default $release | trunc 45 | trimSuffix "-" -}}
{{- end -}}

{{/* The service account of the workload with a suffix. Takes the root and that suffix. */}}
{{- define "berth.account" -}}
{{- $root := first . -}}
{{- ($root.Values.serviceAccount | default dict).name | default (include "berth.name" $root) }}{{ last . -}}
{{- end -}}

{{- define "berth.enrolls" -}}
{{- $enrolls := .Values.enroll.enabled -}}
{{- range .Values.pools }}{{ if and . .enroll (dig "enabled" true .) }}{{ $enrolls = true }}{{ end }}{{ end -}}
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
{{- range list "fastEviction" "earlyReplacement" "holdEvictions" -}}
{{- if and $controller.enabled (dig "jobs" . false $controller) }}{{ $on = append $on (kebabcase .) }}{{ end -}}
{{- end -}}
{{- join "," $on -}}
{{- end -}}

{{- define "berth.holdsEvictions" -}}
{{- if contains "hold-evictions" (include "berth.jobs" .) }}true{{ end -}}
{{- end -}}

{{/* The controller's ports. On the host's network it may share a node with the webhook. */}}
{{- define "berth.controllerPorts" -}}
{{- $shift := ternary 1 0 (and .Values.hostNetwork (ne (include "berth.holdsEvictions" .) "")) -}}
{{- dict "evictions" (add .Values.ports.webhook $shift) "admin" (add .Values.ports.admin $shift) | toJson -}}
{{- end -}}

{{- define "berth.listenHost" -}}
{{- ternary "[::]" "0.0.0.0" (or .Values.ipv6 (has "IPv6" .Values.service.ipFamilies)) -}}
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

{{- define "berth.clusterDefault" -}}
{{- $seconds := .Values.clusterDefaultSeconds -}}
{{- ternary $seconds (int64 $seconds) (kindIs "string" $seconds) -}}
{{- end -}}

{{/* What the webhook entries share. Takes the root, and the last part of the path. */}}
{{- define "berth.webhookEntry" -}}
{{- $root := first . -}}
{{- $isEvictions := eq (last .) "evictions" -}}
admissionReviewVersions: [v1]
sideEffects: {{ ternary "NoneOnDryRun" "None" $isEvictions }}
timeoutSeconds: {{ ternary 2 $root.Values.timeoutSeconds $isEvictions }}
clientConfig:
  {{- /* In the other modes caBundle is filled in at run time. A placeholder would show as drift. */}}
  {{- if eq $root.Values.certificates.mode "Secret" }}
  caBundle: {{ required "certificates.mode Secret needs certificates.caBundle" $root.Values.certificates.caBundle | b64enc }}
  {{- end }}
  service:
    name: {{ include "berth.name" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
    port: {{ add $root.Values.service.port (ternary 1 0 $isEvictions) }}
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
    {{- if and .Values.aks (eq .Values.scope "OptOut") }}
    - {key: kubernetes.azure.com/managedby, operator: NotIn, values: [aks]}
    - {key: control-plane, operator: NotIn, values: ["true"]}
    {{- end }}
    {{- $excluded := prepend (.Values.excludedNamespaces | default list) .Release.Namespace }}
    {{- if .Values.openshift }}
    {{- $excluded = append $excluded "openshift" }}
    - {key: openshift.io/run-level, operator: NotIn, values: ["0", "1"]}
    {{- end }}
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ uniq $excluded | toJson }}}
{{- end -}}
