{{- if eq .Values.certificates.mode "CertManager" }}
{{- $name := include "berth.name" . }}
{{- if not .Values.certificates.issuerRef }}
{{- /* A long-lived CA, so that renewing the serving certificate never changes caBundle. */}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{ include "berth.metadata" (list . "-self-signed") }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{ include "berth.metadata" (list . "-ca") }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{ include "berth.metadata" (list . "-ca") }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{ include "berth.metadata" (list . "") }}
spec:
  secretName: {{ include "berth.secretName" . }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  duration: {{ .Values.certificates.validity }}
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- .Values.certificates.issuerRef | default (dict "kind" "Issuer" "name" (printf "%s-ca" $name)) | toYaml | nindent 4 }}
{{- end }}
