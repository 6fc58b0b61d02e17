{{- if .Values.sync.schedule }}
{{ include "berth.serviceAccount" (list . "-sync") }}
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
metadata: {{ include "berth.metadata" (list . "-sync") }}
spec:
  schedule: {{ .Values.sync.schedule | quote }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    metadata: {{ include "berth.anyMetadata" (dict "root" .) }}
    spec:
      backoffLimit: 0
      template:
        metadata: {{ include "berth.podMetadata" (list . "sync") }}
        spec:
          serviceAccountName: {{ include "berth.account" (list . "-sync") | quote }}
          restartPolicy: Never
          {{- include "berth.podSpec" . | nindent 10 }}
          containers:
            - {{ include "berth.container" . | indent 14 | trim }}
              resources: {{ toJson .Values.resources }}
              args: [sync, --all-namespaces, --yes, --rate={{ .Values.sync.rate }}]
{{- end }}
