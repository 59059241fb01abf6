"""Sandboxes made of Linux namespaces, overlayfs and cgroups, which four reference backends share."""
