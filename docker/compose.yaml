# A shared fleet on one machine. It needs REDIS_PASSWORD and FLOWER_PASSWORD: see docs/operations.md.
name: celeriac

x-celeriac: &celeriac
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args:
      EXTRAS: ${EXTRAS:-mongodb,postgresql}
  depends_on:
    redis:
      condition: service_healthy
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  CELERIAC_REDIS_URL: redis://:${REDIS_PASSWORD:?set it to letters and digits in docker/.env}@redis:6379/0

x-health: &health
  interval: 30s
  timeout: 20s
  start_period: 30s

services:
  redis:
    image: redis:7-alpine
    command: >-
      redis-server --port 6379 --bind 0.0.0.0 --requirepass "${REDIS_PASSWORD}"
      --dir /data --appendonly yes --save ""
      --maxmemory ${REDIS_MAXMEMORY:-2gb} --maxmemory-policy noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    restart: unless-stopped
    healthcheck:
      # -e fails on an error reply, as while the append-only file loads.
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s
      start_period: 5m

  worker:
    <<: *celeriac
    command: celeriac worker --hostname worker@%h
    environment: *environment
    deploy:
      replicas: ${WORKERS:-2}
    # Longer than a request's default time-out, so that a worker can drain.
    stop_grace_period: 45s
    healthcheck:
      <<: *health
      test: celery -A celeriac inspect ping --timeout 5 --destination "worker@$$HOSTNAME"

  beat:
    <<: *celeriac
    command: celeriac beat --checkpoints /checkpoints --checkpoint-interval ${CHECKPOINT_INTERVAL:-60}
    environment: *environment
    volumes: ["checkpoints:/checkpoints"]
    healthcheck:
      <<: *health
      test: celery -A celeriac inspect ping --timeout 3 | grep "beat-[0-9]*@$$HOSTNAME:"

  flower:
    <<: *celeriac
    command: celeriac flower --address 0.0.0.0 --port 5555
    environment:
      <<: *environment
      FLOWER_BASIC_AUTH: ${FLOWER_USER:-admin}:${FLOWER_PASSWORD:?set it in docker/.env}
    # The login travels in the clear, so other machines should come through a proxy that adds TLS.
    ports: ["127.0.0.1:5555:5555"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:5555/healthcheck', timeout=5)"]

volumes:
  redis:
  checkpoints:
