# Redis, one web process and two workers. docs/install-compose.md has the steps.
# Other commands go to a running one: docker compose exec worker familiard doctor

x-environment: &environment
  REDIS_URL: redis://redis:6379
  HOST: 0.0.0.0
  PORT: 3000
  FAMILIARD_DATA_DIR: /data

x-familiard: &familiard
  build:
    context: .
    # From .env, if they are set there.
    args: [HARNESSES, CHROMIUM, APT_PACKAGES, NODE_IMAGE, MICROMAMBA_IMAGE]
  restart: unless-stopped
  env_file: .env
  environment: *environment
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  volumes:
    - ./familiard.yml:/etc/familiard/familiard.yml:ro
    - ./skills:/etc/familiard/skills:ro
  depends_on:
    redis: { condition: service_healthy }

services:
  redis:
    image: redis:8-alpine
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes: [redis:/data]
    healthcheck: { test: [CMD, redis-cli, ping], interval: 5s }

  web:
    <<: *familiard
    command: [serve, --role, web]
    ports: ["127.0.0.1:3000:3000"]

  # Each has a data volume of its own, which is only a cache.
  worker:
    <<: *familiard
    command: [serve, --role, worker]
    deploy: { mode: replicated, replicas: 2 }
    environment:
      <<: *environment
      FAMILIARD_WORKER_PORT: 3000
    # Longer than `drain`.
    stop_grace_period: 6m
    # bubblewrap makes namespaces and mounts a /proc, which Docker's defaults forbid.
    security_opt:
      - no-new-privileges
      - seccomp=deploy/helm/seccomp.json
      - apparmor=unconfined
      - systempaths=unconfined

volumes:
  redis:
