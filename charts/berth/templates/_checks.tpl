{{/* Fails if the live CRD lacks a field, since Helm may then prune it permanently. `helm template` sees no CRD. */}}
{{- define "berth.requireField" -}}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (printf "%s.berth.dev" .plural) -}}
{{- $schema := toJson (first .spec.versions).schema.openAPIV3Schema.properties.spec -}}
{{- if not (contains (printf "%q:" $.field) $schema) -}}
{{- fail (printf "%s sets %s, which the cluster's CRD lacks. First run: berth crds | kubectl apply --server-side --force-conflicts -f -" $.value $.field) -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes the root, and the pool's name and spec. */}}
{{- define "berth.checkPool" -}}
{{- $value := printf "pools.%s" .name -}}
{{- $jobs := include "berth.jobs" .root | splitList "," -}}
{{- if and (has .spec.state (list "Cordoned" "Drained")) (not (has "drain" $jobs)) -}}
{{- fail (printf "%s is %s, which needs controller.enabled and controller.jobs.drain" $value .spec.state) -}}
{{- end -}}
{{- if and .spec.reservedFor (not (has "reserve" $jobs)) -}}
{{- fail (printf "%s has reservedFor, which needs controller.enabled and controller.jobs.reserve" $value) -}}
{{- end -}}
{{- range $field := list "state" "drain" "reservedFor" -}}
{{- if hasKey $.spec $field -}}
{{- include "berth.requireField" (dict "plural" "berthpools" "field" $field "value" $value) -}}
{{- end -}}
{{- end -}}
{{- if hasKey (.spec.drain | default dict) "downtime" -}}
{{- include "berth.requireField" (dict "plural" "berthpools" "field" "downtime" "value" $value) -}}
{{- end -}}
{{- end -}}

{{/* Takes the policy's name and spec. */}}
{{- define "berth.checkPolicy" -}}
{{- range $field := list "authorSeconds" "holdEvictionSeconds" "nodeAffinity" "replaceAfterSeconds" "spread" -}}
{{- if contains (printf "%q:" $field) (toJson $.spec) -}}
{{- include "berth.requireField" (dict "plural" "berthpolicies" "field" $field "value" (printf "policies.%s" $.name)) -}}
{{- end -}}
{{- end -}}
{{- end -}}
