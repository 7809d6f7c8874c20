"""A Kubernetes cluster of one real node, in a sandbox."""
