# Run `familiard init` in this folder first, for .env and familiard.yml. See docs/operating.md.
# Other commands go to the running one: docker compose exec web familiard runs list

x-familiard: &familiard
  build: .
  restart: unless-stopped
  env_file: .env
  environment:
    REDIS_URL: redis://redis:6379
    HOST: 0.0.0.0
    PORT: 3000
    FAMILIARD_DATA_DIR: /data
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
    deploy: { replicas: 2 }
    # A worker listens on no port.
    healthcheck: { disable: true }
    # Longer than `drain`.
    stop_grace_period: 6m
    # bubblewrap makes namespaces and mounts a /proc, which Docker's defaults forbid.
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]

volumes:
  redis:
