{{/*
RBAC can't limit a patch to a field, so these policies do. Each says that nothing else changes, and so
also covers a field that Kubernetes adds later. They match Berth's accounts and no one else.
*/}}

{{/* CEL for "these two maps differ only at the keys k for which the third holds". */}}
{{- define "berth.sameExcept" -}}
{{- $new := printf "dyn(%s)" (index . 0) }}{{ $old := printf "dyn(%s)" (index . 1) }}{{ $free := index . 2 -}}
{{ $new }}.all(k, (k in {{ $old }} && {{ $new }}[k] == {{ $old }}[k]) || {{ $free }}) && {{ $old }}.all(k, k in {{ $new }} || {{ $free }})
{{- end -}}

{{/* The same for one level of the object. Takes its path, and the fields that may change. */}}
{{- define "berth.onlyFields" -}}
{{- include "berth.sameExcept" (list (print "object" (first .)) (print "oldObject" (first .)) (print "k in " (toJson (rest .)))) -}}
{{- end -}}

{{/* Another webhook may add a label or an annotation during Berth's own update. Takes the field, and the free keys. */}}
{{- define "berth.onlyAdded" -}}
{{- $new := printf "object.metadata.%s" (first .) }}{{ $old := printf "oldObject.metadata.%s" (first .) -}}
!has({{ $old }}) || (has({{ $new }}) ? {{ $new }} == {{ $old }} || {{ $old }}.all(k, (k in {{ $new }} && {{ $new }}[k] == {{ $old }}[k]) || {{ last . }}) : {{ $old }}.all(k, {{ last . }}))
{{- end -}}

{{/* Takes the root, the end of the name, and the API group and the resources. The validations follow it. */}}
{{- define "berth.confine" -}}
{{- $root := first . -}}
{{- $name := printf "%s-confine-%s" (include "berth.name" $root) (index . 1) -}}
{{- $accounts := list -}}
{{- range list "" "-controller" "-sync" }}
{{- $accounts = append $accounts (printf "system:serviceaccount:%s:%s" $root.Release.Namespace (include "berth.account" (list $root .))) }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{ include "berth.anyMetadata" (dict "root" $root "name" $name) }}
spec: {policyName: {{ $name }}, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{ include "berth.anyMetadata" (dict "root" $root "name" $name) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [{{ index . 2 | quote }}], apiVersions: [v1], resources: {{ slice . 3 | toJson }}, operations: [UPDATE], scope: "*"}
  matchConditions:
    - name: one-of-berths-accounts
      expression: {{ printf "request.userInfo.username in %s" (toJson $accounts) | toJson }}
{{- end -}}

{{- if dig "confine" true (.Values.rbac | default dict) -}}
{{ include "berth.confine" (list . "webhook" "admissionregistration.k8s.io" "mutatingwebhookconfigurations") }}
  validations:
    - message: Berth may change only the caBundle of its webhook configuration
      expression: >-
        {{ include "berth.onlyFields" (list "" "metadata" "webhooks") }}
        && {{ include "berth.onlyFields" (list ".metadata" "managedFields" "generation" "resourceVersion") }}
        && object.webhooks.map(new, new.name) == oldObject.webhooks.map(old, old.name)
        && object.webhooks.all(new, oldObject.webhooks.all(old, old.name != new.name || (
        {{ include "berth.sameExcept" (list "new" "old" "k == 'clientConfig'") }}
        && {{ include "berth.sameExcept" (list "new.clientConfig" "old.clientConfig" "k == 'caBundle'") }})))
{{- /* It costs every update of a pod a little, so it comes only with an account that may write to pods. */}}
{{- if or (dig "enabled" false (.Values.controller | default dict)) .Values.sync.schedule }}
---
{{ include "berth.confine" (list . "pods" "" "pods" "pods/status") }}
  variables:
    - {name: owners, expression: "object.metadata.?ownerReferences.orValue([])"}
    - {name: oldOwners, expression: "oldObject.metadata.?ownerReferences.orValue([])"}
    - {name: conditions, expression: "object.status.?conditions.orValue([])"}
    - {name: oldConditions, expression: "oldObject.status.?conditions.orValue([])"}
  validations:
    - message: Berth may change only the tolerations of a pod's spec
      expression: >-
        {{ include "berth.onlyFields" (list "" "metadata" "spec" "status") }}
        && {{ include "berth.onlyFields" (list ".spec" "tolerations") }}
    - message: Berth may change only the labels, annotations and owner in a pod's metadata
      expression: >-
        {{ include "berth.onlyFields" (list ".metadata" "labels" "annotations" "ownerReferences" "managedFields" "generation" "resourceVersion") }}
    - message: Berth may change no label of a pod but pod-template-hash
      expression: >-
        {{ include "berth.onlyAdded" (list "labels" "k == 'pod-template-hash'") }}
    - message: Berth may change no annotation of a pod but its own, and the deletion cost
      expression: >-
        {{ include "berth.onlyAdded" (list "annotations" "k.startsWith('berth.dev/') || k == 'controller.kubernetes.io/pod-deletion-cost'") }}
    - message: Berth may only move a pod between a ReplicaSet and a Deployment
      expression: >-
        variables.owners == variables.oldOwners || (
        variables.owners.filter(o, !o.?controller.orValue(false)) == variables.oldOwners.filter(o, !o.?controller.orValue(false))
        && (variables.owners + variables.oldOwners).filter(o, o.?controller.orValue(false)).map(o, string(o.apiVersion) + '/' + string(o.kind))
        in [['apps/v1/Deployment', 'apps/v1/ReplicaSet'], ['apps/v1/ReplicaSet', 'apps/v1/Deployment']])
    - message: Berth may only set Ready to False in a pod's status
      expression: >-
        {{ include "berth.onlyFields" (list ".status" "conditions") }}
        && (variables.conditions == variables.oldConditions || (
        variables.conditions.filter(c, c.type != 'Ready') == variables.oldConditions.filter(c, c.type != 'Ready')
        && variables.conditions.filter(c, c.type == 'Ready').map(c, c.status) == ['False']))
{{- end }}
---
{{ include "berth.confine" (list . "nodes" "" "nodes") }}
  variables:
    - {name: labels, expression: "object.metadata.?labels.orValue({})"}
    - {name: oldLabels, expression: "oldObject.metadata.?labels.orValue({})"}
  validations:
    - message: Berth may change only the labels, annotations, taints and cordon of a node
      expression: >-
        {{ include "berth.onlyFields" (list "" "metadata" "spec") }}
        && {{ include "berth.onlyFields" (list ".spec" "taints" "unschedulable") }}
        && {{ include "berth.onlyFields" (list ".metadata" "labels" "annotations" "managedFields" "generation" "resourceVersion") }}
    - message: Berth may change no annotation of a node but its own
      expression: >-
        {{ include "berth.onlyAdded" (list "annotations" "k.startsWith('berth.dev/')") }}
    - message: Berth may change no node-restriction.kubernetes.io or control-plane label
      expression: >-
        {{ include "berth.sameExcept" (list "variables.labels" "variables.oldLabels" "!k.matches('(^|[.])node-restriction[.]kubernetes[.]io/|^node-role[.]kubernetes[.]io/(control-plane|master)$')") }}
{{- end }}
