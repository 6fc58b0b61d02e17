{{- if and .Values.hostNetwork (has 10250 (list (int .Values.ports.webhook) (int .Values.ports.admin))) }}
{{- fail "with hostNetwork, port 10250 is the kubelet's: set ports.webhook and ports.admin to ports that are free on your nodes" }}
{{- end }}
{{- if eq (int .Values.ports.webhook) (int .Values.ports.admin) }}
{{- fail "ports.webhook and ports.admin must differ" }}
{{- end }}
{{- $host := include "berth.listenHost" . }}
{{- $selfManaged := eq .Values.certificates.mode "SelfManaged" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{ include "berth.metadata" (list . "") }}
spec:
  replicas: {{ .Values.replicas }}
  # Gives a new replica time to reach every node's proxy before an old one goes.
  minReadySeconds: 2
  strategy:
    {{- /* On the host's network a surge pod needs a spare node, which a small cluster lacks. */}}
    rollingUpdate: {maxSurge: 1, maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}}
  selector:
    matchLabels: {{ include "berth.selector" (list . "webhook") }}
  template:
    metadata: {{ include "berth.podMetadata" (list . "webhook") }}
    spec:
      serviceAccountName: {{ include "berth.account" (list . "") | quote }}
      {{- include "berth.podSpec" . | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toJson . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{ include "berth.selector" (list $ "webhook") }}
        {{- end }}
        {{- end }}
      containers:
        - {{ include "berth.container" . | indent 10 | trim }}
          resources: {{ toJson .Values.resources }}
          args:
            - serve
            - --listen={{ $host }}:{{ .Values.ports.webhook }}
            - --admin-listen={{ $host }}:{{ .Values.ports.admin }}
            - --scope={{ .Values.scope }}
            - --cluster-default-seconds={{ include "berth.clusterDefault" . }}
            {{- if ne (include "berth.name" .) "berth" }}
            - --controller-lease={{ include "berth.name" . }}-controller
            {{- end }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- if $selfManaged }}
            - --cert-secret={{ include "berth.secretName" . }}
            - --service={{ include "berth.name" . }}
            - --webhook-configuration={{ include "berth.name" . }}
            - --cert-validity={{ .Values.certificates.validity }}
            - --cert-settle={{ .Values.certificates.settle }}
            {{- else }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
          ports:
            - {name: webhook, containerPort: {{ .Values.ports.webhook }}}
            - {name: admin, containerPort: {{ .Values.ports.admin }}}
          {{- include "berth.probes" "admin" | nindent 10 }}
          {{- if not $selfManaged }}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: {{ include "berth.secretName" . | quote }}}
          {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{ include "berth.metadata" (list . "") }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ include "berth.selector" (list . "webhook") }}
