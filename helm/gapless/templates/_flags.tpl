{{/* A service's command line, as a list. */}}
{{- define "gapless.flags" -}}
{{- $values := .root.Values -}}
{{- $own := get $values .role -}}
{{- $isDaemon := eq (include "gapless.kind" .) "DaemonSet" -}}
- --config=/etc/gapless/config/config.toml
{{- if $own.enrolmentSecret }}
- --enrolment=/etc/gapless/enrolment/enrolment
{{- else }}
- --name={{ $own.namePrefix }}{{ ternary "$(NODE_NAME)" "$(POD_NAME)" $isDaemon }}
{{- end }}
- --data-dir=/data/store
- --grpc-listen={{ $values.listenHost }}:{{ include "gapless.grpcPort" . }}
- --http-listen={{ $values.listenHost }}:{{ include "gapless.httpPort" . }}
- --max-disk={{ include "gapless.maxDisk" . }}
- --max-series={{ int64 $own.memory.series }}
- --max-read-samples={{ int64 $own.memory.maxReadSamples }}
- --buffer-size={{ int64 $own.memory.bufferMiB }}MiB
{{- if $values.insecure }}
- --insecure
{{- else }}
- --tls-cert=/etc/gapless/tls/tls.crt
- --tls-key=/etc/gapless/tls/tls.key
- --tls-ca=/etc/gapless/{{ if $values.child.upstream.ca }}trust{{ else }}tls{{ end }}/ca.crt
- --token-file=/etc/gapless/credentials/token-file
{{- end }}
{{- include (printf "gapless.%sFlags" .role) .root }}
{{- end }}

{{- define "gapless.parentFlags" -}}
{{- $parent := .Values.parent }}
{{- $child := dict "root" . "role" "child" }}
- --shard=$(POD_NAME)/{{ int $parent.replicas }}
- --copies={{ min $parent.copies $parent.replicas }}
- --backfill-budget={{ int64 $parent.memory.backfillBudgetMiB }}MiB
{{- $self := dict "root" . "role" "parent" }}
{{- if gt (int $parent.replicas) 1 }}
- --siblings-dns={{ include "gapless.headlessHost" $self }}:{{ include "gapless.grpcPort" $self }}
{{- if not .Values.insecure }}
- --siblings-tls-server-name={{ include "gapless.certificateName" $self }}
{{- end }}
{{- end }}
{{- if .Values.child.enabled }}
- --children-kubernetes={{ .Release.Namespace }}/{{ include "gapless.name" $child }}-headless:{{ include "gapless.grpcPort" $child }}
- --children-kubernetes-name={{ .Values.child.namePrefix }}{{ ternary "{node}" "{pod}" (eq .Values.child.kind "DaemonSet") }}
{{- if not .Values.insecure }}
- --tls-server-name={{ include "gapless.certificateName" $child }}
{{- end }}
{{- end }}
{{- end }}

{{- define "gapless.childFlags" -}}
{{- $upstream := .Values.child.upstream }}
{{- if eq .Values.child.kind "DaemonSet" }}
- --proc-dir=/host/proc
{{- else }}
- --host-metrics=off
{{- end }}
{{- if include "gapless.scrapeConfig" . }}
- --scrape-config=/etc/gapless/config/prometheus.yml
{{- end }}
- --drain-timeout={{ int .Values.child.drainSeconds }}s
{{- range $upstream.addresses }}
- --parent={{ . }}
{{- end }}
{{- if and $upstream.addresses (not .Values.insecure) }}
- --tls-server-name={{ $upstream.name }}
{{- if $upstream.tokenSecret }}
- --peer-token-file=/etc/gapless/upstream/token
{{- end }}
{{- end }}
{{- end }}
