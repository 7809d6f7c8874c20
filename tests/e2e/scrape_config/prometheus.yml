# For test_same_as_prometheus.py, which puts its own servers in place of PLAIN and SECURE.
global:
  scrape_interval: 1s
  # Prometheus's default depends on its version and its flags.
  scrape_protocols: [OpenMetricsText1.0.0, PrometheusText0.0.4]
  external_labels:
    site: ${SITE}-$$1
    zone: outer

rule_files: [absent/*.yml]
scrape_config_files: [jobs/*.yml]

scrape_configs:
  - job_name: series
    static_configs:
      - targets: [PLAIN]
        labels: {team: Édge, owner.name: ops}
    metric_relabel_configs:
      - {action: drop, source_labels: [__name__], regex: go_.*}
      - {action: keep, source_labels: [__name__, code], separator: "@", regex: ".*@([2-5]..)?"}
      - {action: dropequal, source_labels: [from], target_label: route}
      - {action: hashmod, source_labels: [route, code], modulus: 1000003, target_label: shard}
      - {action: uppercase, source_labels: [city], target_label: loud}
      - {action: lowercase, source_labels: [city, team], target_label: quiet}
      - source_labels: [route]
        regex: /(?<area>[^/]+)(/(?P<rest>.*))?
        target_label: in.${area}
        replacement: $rest|$$|${1}x|$1x|$9|$0|${
      - {source_labels: [note], regex: "first(.)(.*)", target_label: note, replacement: $2$1}
      - {source_labels: [__name__], regex: old_(.*), target_label: __name__, replacement: new.$1}
      - {target_label: secret, replacement: ""}
      - {action: labelmap, regex: k8s_(.+), replacement: pod_$1}
      - {action: labeldrop, regex: k8s_.+|from}

  - job_name: honoured
    honor_labels: true
    static_configs: [{targets: [PLAIN], labels: {zone: inner, code: none}}]
    metric_relabel_configs:
      - {action: keep, source_labels: [__name__], regex: pushed|http_.*}
      - {action: labelkeep, regex: __name__|job|instance|route|code|zone}

  - job_name: probes
    metrics_path: /echo
    params: {module: [first, second], "a b": [c&d]}
    static_configs:
      - targets: ["https://shop.test/a?b=c", db.test, retired.test]
        labels: {__meta_wanted: "yes", __meta_tag_rack: r1, __meta_answer: "yes"}
      - targets: [unwanted.test]
        labels: {__meta_wanted: "no", __meta_answer: "yes"}
    relabel_configs:
      - {action: keepequal, source_labels: [__meta_answer], target_label: __meta_wanted}
      - {action: drop, source_labels: [__address__], regex: retired.*}
      - {source_labels: [__address__], target_label: __param_target}
      - {source_labels: [__param_target], target_label: instance}
      - {source_labels: [instance], regex: db.*, target_label: __param_module, replacement: sql}
      - {source_labels: [instance], regex: db.*, target_label: __scrape_interval__, replacement: 2s}
      - {source_labels: [instance], regex: db.*, target_label: __scrape_timeout__, replacement: 2s}
      - {action: labelmap, regex: __meta_tag_(.*)}
      - {action: labelmap, regex: __(scrape_interval|scheme|metrics_path)__}
      - {target_label: __address__, replacement: PLAIN}

  - &secured
    job_name: basic
    scheme: https
    metrics_path: echo/a b
    tls_config: {ca_file: ca.pem}
    basic_auth: {username: me, password_file: secret}
    http_headers:
      X-Tenant: {values: [a], secrets: [b], files: [secret]}
    static_configs: [{targets: [SECURE]}]

  - <<: *secured
    job_name: token
    basic_auth:
    authorization: {type: Key, credentials_file: secret}
    tls_config: {server_name: exporter.test}

  - job_name: files
    metrics_path: /echo
    file_sd_configs: [{files: [targets/*.json, targets/*.yml]}]
    relabel_configs:
      - {source_labels: [__meta_filepath], target_label: file}

  - job_name: asked
    metrics_path: /echo
    http_sd_configs: [{url: "http://PLAIN/sd", refresh_interval: 1s}]
    relabel_configs:
      - {source_labels: [__meta_url], target_label: list}

  - &histograms
    job_name: native
    metrics_path: /protobuf
    scrape_protocols: [PrometheusProto]
    static_configs: [{targets: [PLAIN]}]
    metric_relabel_configs:
      - {source_labels: [__name__], regex: (.*)_seconds, target_label: timed}

  - {<<: *histograms, job_name: classic too, always_scrape_classic_histograms: true}
  - {<<: *histograms, job_name: few buckets, native_histogram_bucket_limit: 4}
  - {<<: *histograms, job_name: wide buckets, native_histogram_min_bucket_factor: 4}
  - {<<: *histograms, job_name: custom buckets, convert_classic_histograms_to_nhcb: true}

  - &plain {job_name: open metrics, metrics_path: /open, static_configs: [{targets: [PLAIN]}]}
  - {<<: *plain, job_name: custom from text, convert_classic_histograms_to_nhcb: true}
  - {<<: *plain, job_name: created, metrics_path: /created}
  - {<<: *plain, job_name: moved, metrics_path: /moved}
  - {<<: *plain, job_name: fallback, metrics_path: /untyped,
     fallback_scrape_protocol: PrometheusText0.0.4}

  - {<<: *plain, job_name: down untyped, metrics_path: /untyped}
  - {<<: *plain, job_name: down absent, metrics_path: /absent}
  - {<<: *plain, job_name: down moved, metrics_path: /moved, follow_redirects: false}
  - {<<: *plain, job_name: down scheme, scheme: ftp}
  - {<<: *plain, job_name: down body, body_size_limit: 10B}
  - {<<: *plain, job_name: down samples, sample_limit: 2}
  - {<<: *plain, job_name: down labels, label_limit: 2}
  - {<<: *plain, job_name: down names, label_name_length_limit: 3}
  - {<<: *plain, job_name: down values, label_value_length_limit: 3}
  - <<: *plain
    job_name: down targets
    target_limit: 1
    static_configs: [{targets: [PLAIN]}, {targets: [PLAIN], labels: {second: "1"}}]
