FROM node:26-bookworm-slim AS build
WORKDIR /opt/familiard
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts && rm -r src

FROM node:26-bookworm-slim
# The npm packages of the harnesses to include.
ARG HARNESSES="@openai/codex@0.177"
RUN apt-get update \
  && apt-get install -y --no-install-recommends bubblewrap ca-certificates git redis-server tini \
  && rm -rf /var/lib/apt/lists/* \
  && if [ -n "$HARNESSES" ]; then npm install --global $HARNESSES && npm cache clean --force; fi \
  && install -d -o node -g node -m 700 /data \
  && ln -s /opt/familiard/dist/cli/main.js /usr/local/bin/familiard
COPY --from=build /opt/familiard /opt/familiard

USER node
WORKDIR /etc/familiard
ENV HOST=0.0.0.0 FAMILIARD_DATA_DIR=/data
VOLUME /data
EXPOSE 3000
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT || 3000}/readyz`).then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["tini", "--", "familiard"]
CMD ["serve"]
