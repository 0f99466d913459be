# See docs/tasks/deploying.md. Settings come from a file named .env beside this one.
name: flakeboard

x-flakeboard: &flakeboard
  build:
    context: ..
    dockerfile: docker/Dockerfile
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://flakeboard:${POSTGRES_PASSWORD:?set it in docker/.env}@postgres/flakeboard
    REDIS_URL: redis://redis:6379/0
    FLAKEBOARD_SECRET_KEY: ${FLAKEBOARD_SECRET_KEY:?set it in docker/.env}
    FLAKEBOARD_URL: ${FLAKEBOARD_URL:-http://127.0.0.1:8000}
    FLAKEBOARD_PUBLIC: ${FLAKEBOARD_PUBLIC:-}
    FLAKEBOARD_RETENTION_DAYS: ${FLAKEBOARD_RETENTION_DAYS:-}
    FLAKEBOARD_LOG_LEVEL: ${FLAKEBOARD_LOG_LEVEL:-info}
    GITHUB_API_URL: ${GITHUB_API_URL:-}
    GITHUB_TOKEN: ${GITHUB_TOKEN:-}
    GITHUB_WEBHOOK_SECRET: ${GITHUB_WEBHOOK_SECRET:-}
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-worker: &worker
  <<: *flakeboard
  healthcheck:
    test: celery -A flakeboard inspect ping --timeout 5 --destination "celery@$$(hostname)"
    interval: 60s
    timeout: 20s

services:
  migrate:
    <<: *flakeboard
    command: flakeboard migrate
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *flakeboard
    command: gunicorn flakeboard.wsgi --bind 0.0.0.0:8000 --workers 2 --threads 4 --preload
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: python -c "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"
      interval: 15s
      start_period: 30s

  # Webhooks, uploads and comments have a worker to themselves, so a backfill never delays them.
  worker:
    <<: *worker
    command: celery -A flakeboard worker --queues live --concurrency 2

  backfill:
    <<: *worker
    command: celery -A flakeboard worker --queues backfill --concurrency 2

  beat:
    <<: *flakeboard
    command: celery -A flakeboard beat

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: flakeboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username flakeboard
      interval: 5s

  # It only wakes workers, so it keeps nothing.
  redis:
    image: redis:7
    restart: unless-stopped
    command: redis-server --save "" --appendonly no
    healthcheck:
      test: redis-cli ping
      interval: 5s

volumes:
  postgres:
