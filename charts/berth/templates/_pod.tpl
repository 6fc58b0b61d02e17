{{/* Takes two maps. A field of the second replaces that of the first, and a null removes it. */}}
{{- define "berth.overlay" -}}
{{- $merged := first . -}}
{{- range $key, $value := last . }}
{{- if kindIs "invalid" $value }}{{ $_ := unset $merged $key }}{{ else }}{{ $_ := set $merged $key $value }}{{ end -}}
{{- end -}}
{{- toJson $merged -}}
{{- end -}}

{{/* What every pod of the chart shares. By default it meets the restricted Pod Security level. */}}
{{- define "berth.podSpec" -}}
{{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- if not .Values.openshift }}{{ $security = merge $security (dict "runAsUser" 65532 "runAsGroup" 65532) }}{{ end -}}
securityContext: {{ include "berth.overlay" (list $security .Values.podSecurityContext) }}
enableServiceLinks: false
{{- $secrets := list }}
{{- range concat ((.Values.global | default dict).imagePullSecrets | default list) (.Values.imagePullSecrets | default list) }}
{{- $secrets = append $secrets (ternary (dict "name" .) . (kindIs "string" .)) }}
{{- end }}
{{- with $secrets }}
imagePullSecrets: {{ uniq . | toJson }}
{{- end }}
{{- range $field := list "nodeSelector" "affinity" "priorityClassName" }}
{{- with get $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
tolerations:
  {{- range .Values.tolerations }}
  - {{ toJson . }}
  {{- end }}
  {{- range $key := list "node.kubernetes.io/not-ready" "node.kubernetes.io/unreachable" }}
  {{- $own := false }}
  {{- range $.Values.tolerations }}
  {{- if and (has (.key | default "") (list $key "")) (has (.effect | default "") (list "NoExecute" "")) }}{{ $own = true }}{{ end }}
  {{- end }}
  {{- if not $own }}
  - {key: {{ $key }}, operator: Exists, effect: NoExecute, tolerationSeconds: {{ int $.Values.failoverSeconds }}}
  {{- end }}
  {{- end }}
{{- end -}}

{{- define "berth.image" -}}
{{- $image := .Values.image -}}
{{- $name := $image.repository -}}
{{- with (.Values.global | default dict).imageRegistry | default $image.registry -}}
{{- /* It replaces a registry that the repository names. */ -}}
{{- $name = printf "%s/%s" (trimSuffix "/" .) (regexReplaceAll "^(localhost|[^/]*[.:][^/]*)/" $name "") -}}
{{- end -}}
{{- $tag := $image.tag | default .Chart.AppVersion -}}
{{- if $image.digest -}}
{{ splitList "@" $name | first }}@{{ $image.digest }}
{{- else if contains "@sha256:" $name -}}
{{ $name }}
{{- else -}}
{{ $name }}:{{ ternary $tag (int64 $tag) (kindIs "string" $tag) }}
{{- end -}}
{{- end -}}

{{- define "berth.container" -}}
{{- $security := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) -}}
name: berth
image: {{ include "berth.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext: {{ include "berth.overlay" (list $security .Values.securityContext) }}
{{- with .Values.extraEnv }}
env: {{ toJson . }}
{{- end }}
{{- end -}}

{{/* Takes the name of the admin port. */}}
{{- define "berth.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: {{ . }}}
  periodSeconds: 2
  timeoutSeconds: 2
livenessProbe:
  httpGet: {path: /livez, port: {{ . }}}
  periodSeconds: 10
  timeoutSeconds: 5
{{- end -}}
