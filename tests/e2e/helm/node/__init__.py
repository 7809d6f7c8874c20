"""The Helm chart, under a real kubelet."""
