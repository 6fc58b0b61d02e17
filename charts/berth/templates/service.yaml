apiVersion: v1
kind: Service
metadata: {{ include "berth.metadata" (list . "") }}
spec:
  {{- include "berth.ipFamilies" . | nindent 2 }}
  selector: {{ include "berth.selector" (list . "webhook") }}
  ports:
    - {name: webhook, port: {{ .Values.service.port }}, targetPort: webhook}
    - {name: admin, port: {{ .Values.ports.admin }}, targetPort: admin}
