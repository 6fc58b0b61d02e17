{{- $jobs := include "berth.jobs" . | splitList "," | compact }}
{{- if $jobs -}}
{{ include "berth.serviceAccount" (list . "-controller") }}
---
{{ include "berth.grant" (dict "root" . "suffix" "-controller" "in" .Release.Namespace) }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "berth.name" . }}-controller]
    verbs: [get, patch]
  {{- if and (has "hold-evictions" $jobs) (eq .Values.certificates.mode "SelfManaged") }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ include "berth.secretName" . }}], verbs: [list, watch]}
  {{- end }}
---
{{ include "berth.grant" (dict "root" . "suffix" "-controller") }}
rules:
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  {{- if without $jobs "fast-eviction" }}
  - {apiGroups: [berth.dev], resources: [berthpolicies, berthpools], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces, pods], verbs: [list, watch]}
  {{- end }}
  {{- if or (without $jobs "forecast") .Values.controller.forecastEvents }}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  {{- end }}
  {{- if without $jobs "sync" "fast-eviction" }}
  # The model of where pods can go.
  - {apiGroups: [""], resources: [persistentvolumes, persistentvolumeclaims, resourcequotas, limitranges, services], verbs: [list, watch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, csidrivers], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, replicasets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
  {{- end }}
  {{- if or (has "drain" $jobs) (has "reserve" $jobs) }}
  - {apiGroups: [berth.dev], resources: [berthpools/status], verbs: [patch]}
  {{- end }}
  {{- if without $jobs "sync" "reserve" "forecast" "hold-evictions" }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  {{- end }}
  {{- if or (has "drain" $jobs) (has "early-replacement" $jobs) (has "hold-evictions" $jobs) }}
  # A surge.
  - {apiGroups: [""], resources: [pods], verbs: [patch, delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [get]}
  {{- end }}
  {{- if has "early-replacement" $jobs }}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  {{- end }}
  {{- if or (has "drain" $jobs) (has "hold-evictions" $jobs) }}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  {{- end }}
  {{- if has "drain" $jobs }}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  {{- end }}
  {{- if has "sync" $jobs }}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, patch]}
  {{- end }}
{{- if or (has "fast-eviction" $jobs) (has "early-replacement" $jobs) }}
---
{{ include "berth.grant" (dict "root" . "suffix" "-node-leases" "account" "-controller" "in" "kube-node-lease") }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
{{- end }}
{{- if has "reserve" $jobs }}
{{- $role := printf "%s-reserve" (include "berth.name" .) }}
---
# It owns the admission policies, so they go when the job does.
{{ include "berth.grant" (dict "root" . "suffix" "-reserve" "account" "-controller") }}
rules:
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [{{ $role }}], verbs: [get]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [{{ $role }}-enforce, {{ $role }}-audit]
    verbs: [get, list, watch, create, patch, delete]
{{- end }}
{{- end }}
