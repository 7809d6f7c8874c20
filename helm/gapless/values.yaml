# docs/kubernetes.md explains how these fit together.

image:
  # Build the Dockerfile, and push it where your nodes can pull it.
  repository: gapless
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Starts the name of each resource. By default RELEASE-gapless.
fullnameOverride: ""
# "[::]" in a cluster whose pods have IPv6 addresses.
listenHost: 0.0.0.0
# Ends the longest form of each DNS name in the generated certificates.
clusterDomain: cluster.local

# Turns TLS and credentials off: whoever reaches a port may read, write and administer.
insecure: false

tls:
  # How long generated certificates last.
  days: 3650

# The tokens are parent-admin, parent-read, parent-supply, child-admin and child-write.
tokens:
  # A Secret of yours with some of those keys. None are then generated.
  existingSecret: ""
  # By token, its SHA-256 in hex. Only these are then accepted, and no Secret is read.
  sha256: {}

# Before an install or upgrade, a Job checks the new config with the new image.
check:
  enabled: true

parent:
  enabled: true
  # Each is a shard. Scale with `helm upgrade`, which tells the others, and not `kubectl scale`.
  replicas: 2
  # How many parents hold each child, as far as there are so many.
  copies: 2
  # Goes before the pod's name. Keeps apart the parents of two clusters that copy the same child.
  namePrefix: ""

  # What one parent is sized for. Its memory limit follows from these.
  memory:
    children: 50
    # The active ones, of all its children together. It is also --max-series, which bounds each child.
    series: 200000
    bufferMiB: 8
    backfillBudgetMiB: 64
    maxReadSamples: 10000000

  storage:
    size: 20Gi
    # By default the cluster's.
    className: ""
    # --max-disk, such as 10Gi. By default four fifths of the size.
    maxDisk: ""

  # Further flags, as keys of the config file, such as forward: [{url: "https://..."}]
  config:
    # Always given, since a store that is told none keeps the one that it had.
    retention: 90d

  tls:
    # A Secret of yours with tls.crt, tls.key and ca.crt, as cert-manager makes them.
    existingSecret: ""
    # The DNS name by which peers know this certificate. By default FULLNAME-parent.NAMESPACE.svc.
    name: ""
    # More DNS names for a generated certificate.
    extraNames: []
  # More lines for the token file, such as "sha256:HEX rights=supply child=shop-17".
  credentials: []

  # A Service for each parent's gRPC port, which children outside the cluster dial.
  external:
    enabled: false
    type: LoadBalancer
    annotations: {}

  # NetworkPolicy peers that may reach each port. An empty list admits nobody but the chart's pods.
  # With `external`, an empty `grpc` admits anyone, and any other must list the outside children too.
  allow:
    grpc: []
    http:
      - namespaceSelector: {}

  disruptionBudget: true
  resources:
    requests:
      cpu: 100m
  env: []
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  # By default the parents prefer different nodes.
  affinity: {}
  topologySpreadConstraints: []

child:
  enabled: true
  # A DaemonSet's children collect the metrics of their node and its pods, and are named after the
  # node. A StatefulSet's take scrapes and writes only, and are named after their pod.
  kind: DaemonSet
  # Of a StatefulSet.
  replicas: 1
  # Goes before that name. Keeps apart the children of two clusters that feed the same parent.
  namePrefix: ""

  scrape:
    # Of each job that gives none.
    interval: 15s
    # A DaemonSet's child scrapes the pods of its node that have prometheus.io/scrape: "true".
    pods:
      enabled: true
      # The children may list pods only in these. By default, in all.
      namespaces: []
      # Past either, the scrape of that pod fails. Keep the first well below memory.series.
      sampleLimit: 5000
      bodySizeLimit: 4MB
      # As in a prometheus.yml. The first run after the chart's own rules.
      relabelConfigs: []
      metricRelabelConfigs: []
    # More scrape_configs of a prometheus.yml. Every child runs each of them.
    jobs: []

  # Adds the ports 4317 and 4318 to the Service, and lets those of allow.http reach the gRPC port.
  otlp:
    enabled: true

  # How long a child whose pod is ending may go on, to hand its parents what they lack.
  drainSeconds: 20

  # A Secret whose key `enrolment` has a file of `gaplessctl enroll`, which names the child and its
  # parents. For a StatefulSet of one child, with parent.enabled=false.
  enrolmentSecret: ""

  # Parents that the children dial, in place of this release's. Needs parent.enabled=false.
  upstream:
    # HOST:PORT of every shard.
    addresses: []
    # The DNS name in their certificate.
    name: ""
    # The authority that signed it, in PEM, unless that is the children's own.
    ca: ""
    # A Secret with a token that has the right to supply. Without one the certificate must have it.
    tokenSecret: ""
    tokenKey: token

  # A child's memory limit follows from these.
  memory:
    # --max-series.
    series: 20000
    bufferMiB: 8
    maxReadSamples: 5000000

  storage:
    # Of a StatefulSet's volume, or what a DaemonSet may take of its node's disk.
    size: 2Gi
    className: ""
    maxDisk: ""
    # Of a DaemonSet. By default /var/lib/gapless/NAMESPACE/FULLNAME.
    hostPath: ""
    # An init container gives that directory to user 65532, and refuses one that has other files.
    # Without it, you create it on each node.
    chown: true

  # The rest is as for the parents. For example {interval: 5s, scrape: ["app=http://app/metrics"]}
  config:
    retention: 14d
  tls:
    existingSecret: ""
    name: ""
    extraNames: []
  credentials: []
  allow:
    grpc: []
    http:
      - namespaceSelector: {}
  # Of a StatefulSet.
  disruptionBudget: true
  resources:
    requests:
      cpu: 20m
  env: []
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []

networkPolicy:
  enabled: true

# Needs the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  # What your Prometheus selects its monitors by.
  labels: {}

# The alerts of files/alerts.yml. They cover all that a Prometheus scrapes, so enable them once.
prometheusRule:
  enabled: false
  labels: {}
  # Where your copy of docs/runbook.md is. Each alert links to its entry there.
  runbookUrl: ""

# files/dashboard.json, in a ConfigMap.
dashboard:
  enabled: false
  # What your Grafana's sidecar finds its dashboards by.
  labels:
    grafana_dashboard: "1"

# A data source for the parents, with their authority and the token parent-read, in a Secret.
datasource:
  enabled: false
  name: Gapless
  # Where your Grafana's sidecar looks. By default the release's.
  namespace: ""
  # What it finds its data sources by.
  labels:
    grafana_datasource: "1"
  # Needed only where the chart cannot see these. Grafana expands $VARIABLE and $__file{PATH} in them.
  ca: ""
  token: ""
