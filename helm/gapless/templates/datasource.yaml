{{- include "gapless.fillValues" . }}
{{- $given := .Values.datasource }}
{{- if $given.enabled }}
{{- if not .Values.parent.enabled }}
  {{- fail "datasource.enabled needs parent.enabled: Grafana reads from the parents" }}
{{- end }}
{{- $half := dict "root" . "role" "parent" }}
{{- $settings := dict "prometheusType" "Prometheus" "prometheusVersion" "3.0.0" "manageAlerts" false "timeInterval" .Values.child.scrape.interval }}
{{- $common := dict "type" "prometheus" "access" "proxy" "jsonData" $settings }}

{{- if not .Values.insecure }}
  {{- $ca := $given.ca }}
  {{- if not $ca }}
    {{- if .Values.parent.tls.existingSecret }}
      {{- $ca = include "gapless.existingAuthority" $half }}
    {{- else }}
      {{- include "gapless.loadAuthority" . }}
      {{- $ca = .authority.Cert }}
    {{- end }}
  {{- end }}
  {{- include "gapless.loadTokens" . }}
  {{- /* Grafana reads $$ as $. */}}
  {{- $token := $given.token | default (get .tokens "parent-read" | replace "$" "$$") }}
  {{- if not $ca }}
    {{- fail "datasource.ca must give the parents' authority: the chart cannot find it in parent.tls.existingSecret" }}
  {{- else if not $token }}
    {{- fail "datasource.token must give the token parent-read, or a variable of Grafana's that has it: the chart cannot find it" }}
  {{- end }}
  {{- $_ := merge $settings (dict "tlsAuthWithCACert" true "serverName" (include "gapless.certificateName" $half) "httpHeaderName1" "Authorization") }}
  {{- $_ := set $common "secureJsonData" (dict "tlsCACert" $ca "httpHeaderValue1" (print "Bearer " $token)) }}
{{- end }}

{{- /* With more shards than copies, each parent answers for its share alone. */}}
{{- $hosts := dict $given.name (printf "%s.%s.svc" (include "gapless.name" $half) .Release.Namespace) }}
{{- if gt (int .Values.parent.replicas) (int .Values.parent.copies) }}
  {{- $hosts = dict }}
  {{- range $index, $host := include "gapless.podHosts" $half | fromJsonArray }}
    {{- $_ := set $hosts (printf "%s %d" $given.name $index) $host }}
  {{- end }}
{{- end }}
{{- $sources := list }}
{{- range $name, $host := $hosts }}
  {{- $url := printf "%s://%s:%s" (ternary "http" "https" $.Values.insecure) $host (include "gapless.httpPort" $half) }}
  {{- $sources = append $sources (merge (dict "name" $name "url" $url) $common) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "gapless.metadata" (dict "root" . "role" "datasource" "labels" $given.labels "namespace" $given.namespace) | nindent 2 }}
data:
  {{- /* The sidecar puts the files of all Secrets into one directory. */}}
  {{ .Release.Namespace }}-{{ include "gapless.fullname" . }}.yaml: {{ dict "apiVersion" 1 "prune" true "datasources" $sources | toYaml | b64enc }}
{{- end }}
