# With POSTGRES_PASSWORD and REDIS_PASSWORD in .env: docker compose up --build --scale worker=4
name: bee

x-bee: &bee
  build: .
  init: true
  restart: unless-stopped
  environment:
    # Every user of the host can reach a container's address, so both servers need a password.
    BEE_DATABASE_URL: postgresql://bee@postgres/bee
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose one}
    BEE_REDIS_URL: redis://:${REDIS_PASSWORD:?choose one of letters and digits}@redis/0
    BEE_CELERY_CONFIG: /etc/bee/celeryconfig.py
    BEE_LOG_FORMAT: json
    BEE_LOGIN: ${BEE_LOGIN:-}
    BEE_ALLOWED_HOSTS: ${BEE_ALLOWED_HOSTS:-}
    BEE_ALLOW_NETWORKS: ${BEE_ALLOW_NETWORKS:-}
  depends_on:
    redis: { condition: service_healthy }
    migrate: { condition: service_completed_successfully }

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, shared_buffers=256MB, -c, max_wal_size=2GB]
    environment:
      POSTGRES_USER: bee
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, bee]
      interval: 5s
      retries: 12

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  migrate:
    <<: *bee
    command: [bee, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  worker:
    <<: *bee
    command: [bee, worker]
    deploy: { replicas: 2 }
    # Long enough for a request in flight to finish.
    stop_grace_period: 45s
    healthcheck:
      test: [CMD-SHELL, 'celery -A bee.tasks inspect ping | grep -q "@$$(hostname): OK"']
      interval: 60s

  beat:
    <<: *bee
    command: [bee, beat]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import os, redis; assert redis.from_url(os.environ["BEE_REDIS_URL"]).exists("bee:beat")
      interval: 30s

  api:
    <<: *bee
    command: [bee, api, --host, 0.0.0.0]
    ports: ["127.0.0.1:8400:8400"]
    # Without BEE_LOGIN, it holds the login that the dashboard and Flower share.
    volumes: ["home:/home/bee"]
    healthcheck:
      test: [CMD, python, -c, 'import urllib.request as r; r.urlopen("http://127.0.0.1:8400/health")']
      interval: 30s

  flower:
    <<: *bee
    command: [bee, flower, --host, 0.0.0.0]
    ports: ["127.0.0.1:5555:5555"]
    volumes: ["home:/home/bee"]
    healthcheck:
      test: [CMD, python, -c, 'import urllib.request as r; r.urlopen("http://127.0.0.1:5555/healthcheck")']
      interval: 30s

volumes:
  home:
  postgres:
  redis:
