{{- if .Values.sync.schedule }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berth.metadata" (list . "-sync") | nindent 2 }}
---
{{ include "berth.grant" (dict "root" . "suffix" "-sync") }}
rules:
  - {apiGroups: [berth.dev], resources: [berthpolicies, berthpools], verbs: [list]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces, nodes], verbs: [list]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, patch]}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "berth.metadata" (list . "-sync") | nindent 2 }}
spec:
  schedule: {{ .Values.sync.schedule | quote }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          serviceAccountName: {{ include "berth.name" . }}-sync
          restartPolicy: Never
          {{- include "berth.podSpec" . | nindent 10 }}
          containers:
            - {{ include "berth.container" . | indent 14 | trim }}
              resources: {{ toJson .Values.resources }}
              args: [sync, --all-namespaces, --yes, --rate={{ .Values.sync.rate }}]
{{- end }}
