{{- with .Values.prometheusRule }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "gapless.metadata" (dict "root" $ "role" "alerts" "labels" .labels) | nindent 2 }}
{{- $rules := $.Files.Get "files/alerts.yml" | fromYaml }}
{{- $runbook := .runbookUrl | default "docs/runbook.md" }}
{{- range $rules.groups }}
{{- range .rules }}
{{- $_ := set .annotations "runbook_url" (replace "docs/runbook.md" $runbook .annotations.runbook_url) }}
{{- end }}
{{- end }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- end }}
