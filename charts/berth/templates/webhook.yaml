{{- $annotations := dict "berth.dev/cluster-default-seconds" (include "berth.clusterDefault" .) "berth.dev/certificate-secret" (include "berth.secretName" .) }}
{{- if eq .Values.certificates.mode "CertManager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace (include "berth.name" .)) }}
{{- end }}
{{- with .Values.forecast }}{{ $_ := set $annotations "berth.dev/forecast" (toJson .) }}{{ end }}
{{- if .Values.aks }}{{ $_ := set $annotations "admissions.enforcer/disabled" "true" }}{{ end }}
{{- if .Values.openshift }}{{ $_ := set $annotations "berth.dev/excluded-namespace-prefix" "openshift-" }}{{ end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{ include "berth.anyMetadata" (dict "root" . "name" (include "berth.name" .) "annotations" $annotations) }}
webhooks:
  - name: pods.berth.dev
    {{- include "berth.webhookEntry" (list . "pods") | nindent 4 }}
    {{- include "berth.scope" . | nindent 4 }}
    failurePolicy: {{ .Values.failurePolicy }}
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
    {{- if or (eq .Values.failurePolicy "Fail") .Values.openshift }}
    matchConditions:
      {{- if eq .Values.failurePolicy "Fail" }}
      # Berth never changes these, so they must not fail with it. Under Ignore they can't, and every pod is spared the check.
      - name: neither-mirror-nor-daemonset-pod
        expression: >-
          !(has(object.metadata.annotations) && 'kubernetes.io/config.mirror' in object.metadata.annotations)
          && !(has(object.metadata.ownerReferences)
          && object.metadata.ownerReferences.exists(o, o.kind == 'DaemonSet' && has(o.controller) && o.controller))
      {{- end }}
      {{- if .Values.openshift }}
      - name: not-a-platform-namespace
        expression: "!request.namespace.startsWith('openshift-')"
      {{- end }}
    {{- end }}
  - name: updates.berth.dev
    {{- include "berth.webhookEntry" (list . "pods") | nindent 4 }}
    {{- include "berth.scope" . | nindent 4 }}
    failurePolicy: Ignore
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE], scope: Namespaced}
    matchConditions:
      - name: scheduling-of-a-stamped-pod-differs
        expression: >-
          has(oldObject.metadata.annotations) && 'berth.dev/applied' in oldObject.metadata.annotations
          && (object.spec.?tolerations != oldObject.spec.?tolerations
          || object.spec.?nodeSelector != oldObject.spec.?nodeSelector
          || object.spec.?affinity != oldObject.spec.?affinity)
  {{- if include "berth.holdsEvictions" . }}
  - name: evictions.berth.dev
    {{- include "berth.webhookEntry" (list . "evictions") | nindent 4 }}
    {{- include "berth.scope" . | nindent 4 }}
    # It must never stop an upgrade of the nodes.
    failurePolicy: Ignore
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE], scope: Namespaced}
  {{- end }}
  {{- if include "berth.enrolls" . }}
  - name: nodes.berth.dev
    {{- include "berth.webhookEntry" (list . "nodes") | nindent 4 }}
    # Every kubelet tries to create its Node when it starts, and would stall on a failure.
    failurePolicy: Ignore
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [CREATE], scope: Cluster}
  {{- end }}
