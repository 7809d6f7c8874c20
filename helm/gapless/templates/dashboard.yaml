{{- with .Values.dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gapless.metadata" (dict "root" $ "role" "dashboard" "labels" .labels) | nindent 2 }}
data:
  gapless.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
