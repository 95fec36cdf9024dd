# docs/install-compose.md describes the build arguments.
ARG NODE_IMAGE=node:26-bookworm-slim
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2

FROM ${MICROMAMBA_IMAGE} AS micromamba

FROM ${NODE_IMAGE} AS build
WORKDIR /opt/familiard
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund && rm -r src

FROM ${NODE_IMAGE}
ARG CHROMIUM=false
ARG APT_PACKAGES=""
# The first line is for familiard. The rest is what repositories expect of any machine, since a sandbox sees this
# image's /usr and cannot add to it. Other toolchains, and databases, come from micromamba when a repository needs them.
RUN apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    bubblewrap ca-certificates git redis-server tini \
    build-essential pkg-config libffi-dev libssl-dev zlib1g-dev \
    python3 python3-dev python3-pip python3-venv python-is-python3 \
    curl file jq netbase procps unzip wget xz-utils zip \
    $(if [ "$CHROMIUM" = true ]; then echo chromium fonts-liberation; fi) $APT_PACKAGES \
  && rm -rf /var/lib/apt/lists/*

ARG HARNESSES="@openai/codex@0.177"
# npm 12 runs the install scripts only of packages that are named, and Claude Code and OpenCode need theirs.
RUN for package in $HARNESSES; do \
    npm install --global --allow-scripts="$(echo "$package" | sed -E 's/(.)@.*/\1/')" "$package" || exit 1; \
  done \
  && rm -rf /root/.npm \
  && install -d -o node -g node -m 700 /data \
  && mkdir /etc/familiard \
  && ln -s /opt/familiard/dist/cli/main.js /usr/local/bin/familiard
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba
COPY --from=build /opt/familiard /opt/familiard

# The user `node`, by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /etc/familiard
ENV HOST=0.0.0.0 FAMILIARD_DATA_DIR=/data
VOLUME /data
EXPOSE 3000
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
  CMD curl --fail --silent --noproxy '*' "http://127.0.0.1:${FAMILIARD_WORKER_PORT:-${PORT:-3000}}/readyz"
ENTRYPOINT ["tini", "--", "familiard"]
CMD ["serve"]
