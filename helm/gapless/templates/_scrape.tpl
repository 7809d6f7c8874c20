{{/* The children's prometheus.yml. Empty if they have no job. */}}
{{- define "gapless.scrapeConfig" -}}
{{- $scrape := .Values.child.scrape -}}
{{- $jobs := $scrape.jobs -}}
{{- if and $scrape.pods.enabled (eq .Values.child.kind "DaemonSet") -}}
  {{- $jobs = prepend $jobs (include "gapless.podsJob" $scrape.pods | fromYaml) -}}
{{- end -}}
{{- with $jobs -}}
  {{- dict "global" (dict "scrape_interval" $scrape.interval) "scrape_configs" . | toYaml -}}
{{- end -}}
{{- end }}

{{/* The kubernetes_sd_configs of all the children's jobs, as one list in JSON. */}}
{{- define "gapless.kubernetesSdConfigs" -}}
{{- $configs := list -}}
{{- range (include "gapless.scrapeConfig" . | fromYaml).scrape_configs -}}
  {{- range .kubernetes_sd_configs }}{{ $configs = append $configs . }}{{ end -}}
{{- end -}}
{{- toJson $configs -}}
{{- end }}

{{/* Takes child.scrape.pods. Whoever can make a pod chooses what this job is told and sent. */}}
{{- define "gapless.podsJob" -}}
job_name: kubernetes-pods
kubernetes_sd_configs:
  - role: pod
    selectors:
      - role: pod
        field: spec.nodeName=${NODE_NAME}
    {{- with .namespaces }}
    namespaces:
      names: {{ toJson . }}
    {{- end }}
sample_limit: {{ int64 .sampleLimit }}
body_size_limit: {{ quote .bodySizeLimit }}
# Or a pod could send the child to any address.
follow_redirects: false
fallback_scrape_protocol: PrometheusText0.0.4
# No certificate names a pod's address, and the child shows a pod no credential.
tls_config:
  insecure_skip_verify: true
relabel_configs:
  - action: keep
    source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_scrape]
    regex: "true"
  - action: drop
    source_labels: [__meta_kubernetes_pod_phase]
    regex: Pending|Succeeded|Failed
  # Each declared port is a target. With the annotation they all become the same one, as long as no
  # label tells them apart. Without it, those of TCP in the running containers stay.
  - source_labels:
      - __meta_kubernetes_pod_container_init
      - __meta_kubernetes_pod_container_port_protocol
      - __meta_kubernetes_pod_container_port_number
    regex: false;TCP;(\d+)
    target_label: __tmp_port
  - source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_port]
    regex: (\d+)
    target_label: __tmp_port
  - action: keep
    source_labels: [__tmp_port]
    regex: .+
  - source_labels: [__meta_kubernetes_pod_ip, __tmp_port]
    separator: ":"
    target_label: __address__
  - source_labels: [__meta_kubernetes_pod_ip, __tmp_port]
    regex: (.*:.*);(.*)
    replacement: "[$1]:$2"
    target_label: __address__
  - source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_path]
    regex: /?(.+)
    replacement: /$1
    target_label: __metrics_path__
  - source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_scheme]
    regex: (https?)
    target_label: __scheme__
  - source_labels: [__meta_kubernetes_namespace]
    target_label: namespace
  - source_labels: [__meta_kubernetes_pod_name]
    target_label: pod
  - source_labels: [__meta_kubernetes_pod_node_name]
    target_label: node
  {{- range .relabelConfigs }}
  - {{ toJson . }}
  {{- end }}
metric_relabel_configs: {{ toJson .metricRelabelConfigs }}
{{- end }}
