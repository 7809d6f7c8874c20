{{/*
`helm upgrade --reuse-values` takes its defaults from the installed chart, which may lack newer values.
So those are repeated here, and each file that makes resources starts by filling them in.
*/}}
{{- define "gapless.fillValues" -}}
{{- $defaults := include "gapless.newerValues" . | fromYaml -}}
{{- /* A default label that was set to null must not come back. */ -}}
{{- if hasKey (.Values.datasource | default dict) "labels" }}{{ $_ := unset $defaults.datasource "labels" }}{{ end -}}
{{- range $key, $value := mergeOverwrite $defaults (pick .Values "clusterDomain" "check" "child" "datasource") -}}
  {{- $_ := set $.Values $key $value -}}
{{- end -}}
{{- end }}

{{- define "gapless.newerValues" -}}
clusterDomain: cluster.local
check:
  enabled: true
child:
  scrape:
    interval: 15s
    pods:
      enabled: true
      namespaces: []
      sampleLimit: 5000
      bodySizeLimit: 4MB
      relabelConfigs: []
      metricRelabelConfigs: []
    jobs: []
  otlp:
    enabled: true
  drainSeconds: 20
  enrolmentSecret: ""
datasource:
  enabled: false
  name: Gapless
  namespace: ""
  labels:
    grafana_datasource: "1"
  ca: ""
  token: ""
{{- end }}
