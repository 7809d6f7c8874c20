apiVersion: v2
name: gapless
description: Replicates per-second metrics from children to sharded parents, without holes
type: application
version: 0.2.0
appVersion: 0.2.0
# For a Service's internalTrafficPolicy.
kubeVersion: ">=1.26.0-0"
keywords: [metrics, prometheus, replication]
annotations:
  licenses: Apache-2.0
