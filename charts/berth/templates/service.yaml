apiVersion: v1
kind: Service
metadata:
  {{- include "berth.metadata" (list . "") | nindent 2 }}
spec:
  {{- include "berth.ipFamilies" . | nindent 2 }}
  selector:
    {{- include "berth.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.service.port }}, targetPort: webhook}
    - {name: admin, port: {{ .Values.ports.admin }}, targetPort: admin}
