{{- range .Values.extraObjects }}
---
{{ tpl (ternary . (toJson .) (kindIs "string" .)) $ }}
{{- end }}
