"""Connects to Docker and Podman, and keeps the private engines and the private Kubernetes cluster."""
