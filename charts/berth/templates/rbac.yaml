{{- $selfManaged := eq .Values.certificates.mode "SelfManaged" -}}
{{ include "berth.serviceAccount" (list . "") }}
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
  {{- end }}
---
{{ include "berth.grant" (dict "root" . "in" .Release.Namespace) }}
rules:
  # It says which of the controller's jobs run.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "berth.name" . }}-controller]
    verbs: [list, watch]
  {{- if $selfManaged }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "berth.secretName" . }}]
    verbs: [get, list, watch, create, patch]
  {{- end }}
{{- if dig "aggregateToView" true (.Values.rbac | default dict) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ include "berth.anyMetadata" (dict "root" . "name" (print (include "berth.name" .) "-view") "labels" (dict "rbac.authorization.k8s.io/aggregate-to-view" "true")) }}
rules:
  - {apiGroups: [berth.dev], resources: [berthpolicies, berthpools], verbs: [get, list, watch]}
{{- end }}
{{- with dig "readers" list (.Values.rbac | default dict) }}
{{- $metadata := include "berth.anyMetadata" (dict "root" $ "name" (print (include "berth.name" $) "-readers")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "berth.name" $ }}-readers}
subjects: {{ toJson . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ $metadata }}
rules:
  - {apiGroups: [berth.dev], resources: [berthpolicies, berthpools], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [get, list]}
{{- end }}
