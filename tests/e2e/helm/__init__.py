"""The Helm chart, against a real Kubernetes control plane."""
