"""A Kubernetes control plane, and releases of the Helm chart in it."""
