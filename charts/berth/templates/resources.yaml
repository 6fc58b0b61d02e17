{{- range $kind, $specs := dict "BerthPool" .Values.pools "BerthPolicy" .Values.policies }}
{{- range $name, $spec := $specs }}
{{- if not (kindIs "invalid" $spec) }}
{{- include (printf "berth.check%s" (trimPrefix "Berth" $kind)) (dict "root" $ "name" $name "spec" $spec) }}
---
apiVersion: berth.dev/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "berth.labels" $ | nindent 4 }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
