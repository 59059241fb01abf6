# Two targets: `web` (also for beat) needs no privileges, and `worker` adds what the backends are made of.
# Debian's own Python, because the standard image is built from the installed Debian packages.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/envtax/bin:$PATH ENVTAX_HOME=/var/lib/envtax LANG=C.UTF-8 PYTHONUNBUFFERED=1

FROM python AS build
COPY . /source
RUN python3 -m venv /opt/envtax \
    && /opt/envtax/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[kubernetes]'

FROM python AS worker
COPY --from=build /opt/envtax /opt/envtax
# The packages of scripts/set-up, less the container engine's. A test holds the two lists equal.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        binutils cpp file git jq libc6-dev make mawk patch procps python3-pip \
        bubblewrap erofs-utils fuse3 squashfs-tools squashfuse mount \
    && if [ "$(uname -m)" = x86_64 ]; then \
        apt-get install -y --no-install-recommends qemu-system-x86 busybox-static \
        && python -m workers.drivers.reference.microvm.kernel; \
    fi \
    && rm -rf /var/lib/apt/lists/*
# Overlay mounts cannot lie on the container's own overlay.
VOLUME /var/lib/envtax
CMD ["envtax", "worker"]

FROM python AS web
COPY --from=build /opt/envtax /opt/envtax
RUN useradd --system --create-home --home-dir /var/lib/envtax envtax
USER envtax
EXPOSE 8000
CMD ["envtax", "web", "--bind", "0.0.0.0:8000"]
