{{/* Users' text is written as JSON throughout. As YAML, a label such as "1e3" would come back as a number. */}}

{{/* Merges a list of maps, of which the later win, and makes each value text. */}}
{{- define "berth.textMap" -}}
{{- $merged := dict -}}
{{- range . }}{{ range $key, $value := . }}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $merged $key (ternary $value (toJson $value) (kindIs "string" $value)) }}{{ end -}}
{{- end }}{{ end -}}
{{- toJson $merged -}}
{{- end -}}

{{/* Takes the root, and the component. */}}
{{- define "berth.selector" -}}
{{- dict "app.kubernetes.io/name" "berth" "app.kubernetes.io/instance" (first .).Release.Name "app.kubernetes.io/component" (last .) | toJson -}}
{{- end -}}

{{/* Takes `root`, and any of `name`, `namespace`, `labels` and `annotations`. */}}
{{- define "berth.anyMetadata" -}}
{{- $root := .root -}}
{{- $own := dict "app.kubernetes.io/name" "berth" "app.kubernetes.io/instance" $root.Release.Name "app.kubernetes.io/version" $root.Chart.AppVersion "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- $metadata := pick . "name" "namespace" -}}
{{- $_ := set $metadata "labels" (include "berth.textMap" (list $root.Values.commonLabels .labels $own) | fromJson) -}}
{{- with include "berth.textMap" (list $root.Values.commonAnnotations .annotations) | fromJson }}{{ $_ := set $metadata "annotations" . }}{{ end -}}
{{- toJson $metadata -}}
{{- end -}}

{{/* For an object in the release's namespace. Takes the root, a suffix for the name, and perhaps more as above. */}}
{{- define "berth.metadata" -}}
{{- $root := first . -}}
{{- $fields := dict "root" $root "name" (print (include "berth.name" $root) (index . 1)) "namespace" $root.Release.Namespace -}}
{{- range slice . 2 }}{{ range $key, $value := . }}{{ $_ := set $fields $key $value }}{{ end }}{{ end -}}
{{- include "berth.anyMetadata" $fields -}}
{{- end -}}

{{/* Takes the root, and the component. */}}
{{- define "berth.podMetadata" -}}
{{- $values := (first .).Values -}}
{{- $selector := include "berth.selector" . | fromJson -}}
{{- $metadata := dict "labels" (include "berth.textMap" (list $values.commonLabels $values.podLabels $selector) | fromJson) -}}
{{- with include "berth.textMap" (list $values.commonAnnotations $values.podAnnotations) | fromJson }}{{ $_ := set $metadata "annotations" . }}{{ end -}}
{{- toJson $metadata -}}
{{- end -}}

{{/* Takes the root, and the workload's suffix. */}}
{{- define "berth.serviceAccount" -}}
{{- $settings := (first .).Values.serviceAccount | default dict -}}
{{- if dig "create" true $settings -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{ include "berth.metadata" (append . (dict "name" (include "berth.account" .) "annotations" $settings.annotations)) }}
{{- end -}}
{{- end -}}

{{/* A role and its binding to the service account of the same suffix, or of `account`. `in` is a namespace, for a Role. */}}
{{- define "berth.grant" -}}
{{- $suffix := .suffix | default "" -}}
{{- $name := print (include "berth.name" .root) $suffix -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "in") -}}
{{- $fields := dict "root" .root "name" $name "annotations" .annotations -}}
{{- with .in }}{{ $_ := set $fields "namespace" . }}{{ end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ include "berth.anyMetadata" $fields }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "berth.account" (list .root (.account | default $suffix)) | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ include "berth.anyMetadata" $fields }}
{{- end -}}
