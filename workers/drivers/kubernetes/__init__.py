"""Pods in a Kubernetes cluster, through the official client."""
