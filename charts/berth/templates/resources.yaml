{{- range $kind, $specs := dict "BerthPool" .Values.pools "BerthPolicy" .Values.policies }}
{{- range $name, $spec := $specs }}
{{- if and (not (kindIs "invalid" $spec)) (dig "enabled" true $spec) }}
{{- include (printf "berth.check%s" (trimPrefix "Berth" $kind)) (dict "root" $ "name" $name "spec" $spec) }}
---
apiVersion: berth.dev/v1
kind: {{ $kind }}
metadata: {{ include "berth.anyMetadata" (dict "root" $ "name" $name) }}
spec: {{ omit $spec "enabled" | toJson }}
{{- end }}
{{- end }}
{{- end }}
