# Needs a .env file beside it: see docs/operations.md.
name: envtax

x-envtax: &envtax
  init: true
  restart: unless-stopped
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  environment:
    # The server has no certificate, and only these services can reach it.
    DATABASE_URL: postgresql://envtax:${POSTGRES_PASSWORD:?set it in .env}@postgres/envtax?sslmode=disable
    CELERY_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis/0
    SECRET_KEY: ${SECRET_KEY:?set it in .env}
    SECRET_KEY_FALLBACKS: ${SECRET_KEY_FALLBACKS:-}
    # A container's own name changes each time it is made, and runs are ranked together by host.
    ENVTAX_HOST: ${ENVTAX_HOST:?set it in .env}
    ENVTAX_URL: ${ENVTAX_URL:-}
    ENVTAX_ALLOWED_NETWORKS: ${ENVTAX_ALLOWED_NETWORKS:-}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: envtax
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # By TCP: while it first sets itself up, it answers on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, envtax]
      interval: 10s

  redis:
    image: redis:7
    restart: unless-stopped
    # The database is the truth about a run, so the broker saves nothing.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 10s

  web:
    <<: *envtax
    build: {context: ., target: web}
    ports: ["127.0.0.1:${ENVTAX_PORT:-8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      start_period: 1m

  worker:
    <<: *envtax
    build: {context: ., target: worker}
    # For namespaces, mounts, loop devices, FUSE and KVM.
    privileged: true
    volumes: ["worker:/var/lib/envtax"]
    stop_grace_period: 2m # to remove its sandboxes

  beat:
    <<: *envtax
    build: {context: ., target: web}
    command: [envtax, beat]

volumes:
  postgres:
  worker:
