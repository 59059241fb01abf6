"""The image store: a read-only OCI registry behind a limited link."""

from workers.images.store.link import DEFAULT_LINK, UNLIMITED, Link
from workers.images.store.process import Store

__all__ = ["DEFAULT_LINK", "UNLIMITED", "Link", "Store"]
