{{- if .Values.serviceMonitor.enabled }}
{{- range $role := include "gapless.roles" . | splitList " " | compact }}
{{- $half := dict "root" $ "role" $role "labels" $.Values.serviceMonitor.labels }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "gapless.metadata" $half | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "gapless.selectorLabels" $half | nindent 6 }}
      gapless/service: headless
  endpoints:
    - port: http
      path: /metrics
      interval: {{ $.Values.serviceMonitor.interval }}
      {{- if not $.Values.insecure }}
      scheme: https
      tlsConfig:
        serverName: {{ include "gapless.certificateName" $half | quote }}
        ca:
          secret:
            name: {{ include "gapless.tlsSecret" $half | quote }}
            key: ca.crt
      {{- end }}
{{- end }}
{{- end }}
