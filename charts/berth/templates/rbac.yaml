{{- $selfManaged := eq .Values.certificates.mode "SelfManaged" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berth.metadata" (list . "") | nindent 2 }}
---
{{ include "berth.grant" (dict "root" .) }}
rules:
  - {apiGroups: [berth.dev], resources: [berthpolicies, berthpools], verbs: [list, watch]}
  - {apiGroups: [berth.dev], resources: [berthpolicies/status, berthpools/status], verbs: [patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  {{- if include "berth.enrolls" . }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  {{- end }}
  {{- if $selfManaged }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ include "berth.name" . }}]
    verbs: [list, watch, patch]
---
{{ include "berth.grant" (dict "root" . "in" .Release.Namespace) }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "berth.secretName" . }}]
    verbs: [get, list, watch, create, patch]
  {{- end }}
