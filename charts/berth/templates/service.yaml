apiVersion: v1
kind: Service
metadata: {{ include "berth.metadata" (list . "") }}
spec:
  {{- include "berth.ipFamilies" . | nindent 2 }}
  {{- $selector := include "berth.selector" (list . "webhook") | fromJson }}
  {{- /* A port's named target picks the pods, so the controller's can share the certificate. */}}
  {{- if include "berth.holdsEvictions" . }}{{ $_ := unset $selector "app.kubernetes.io/component" }}{{ end }}
  selector: {{ toJson $selector }}
  ports:
    - {name: webhook, port: {{ .Values.service.port }}, targetPort: webhook}
    - {name: admin, port: {{ .Values.ports.admin }}, targetPort: admin}
    {{- if include "berth.holdsEvictions" . }}
    - {name: evictions, port: {{ add1 .Values.service.port }}, targetPort: evictions}
    {{- end }}
