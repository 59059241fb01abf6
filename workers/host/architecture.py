import platform

_OCI_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def host_architecture() -> str:
    """As an image's configuration names it."""
    return _OCI_ARCHITECTURES.get(platform.machine(), platform.machine())
