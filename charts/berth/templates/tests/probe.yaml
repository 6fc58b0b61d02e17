{{- /* Berth's own namespace is out of scope, so the test brings one that is in. */}}
{{- $namespace := printf "%s-helm-test-probe" (include "berth.name" .) }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    berth.dev/enabled: "true"
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    {{- merge (dict "helm.sh/hook-weight" "-1") $hook | toYaml | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berth.metadata" (list . "-test") | nindent 2 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
---
{{ include "berth.grant" (dict "root" . "suffix" "-test" "in" $namespace "annotations" $hook) }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create]}
---
apiVersion: v1
kind: Pod
metadata:
  {{- include "berth.metadata" (list . "-test") | nindent 2 }}
  annotations:
    {{- merge (dict "helm.sh/hook-weight" "1") $hook | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ include "berth.name" . }}-test
  restartPolicy: Never
  {{- include "berth.podSpec" . | nindent 2 }}
  containers:
    - {{ include "berth.container" . | indent 6 | trim }}
      resources: {{ toJson .Values.resources }}
      args: [doctor, --probe-only, --namespace={{ $namespace }}]
