FROM node:24-bookworm-slim AS build
WORKDIR /opt/familiard
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends bubblewrap ca-certificates git redis-server tini \
  && rm -rf /var/lib/apt/lists/* \
  && npm install --global @openai/codex@0.177 \
  && npm cache clean --force \
  && install -d -o node -g node -m 700 /data
COPY --from=build /opt/familiard /opt/familiard
RUN ln -s /opt/familiard/dist/cli/main.js /usr/local/bin/familiard

USER node
WORKDIR /etc/familiard
ENV HOST=0.0.0.0 FAMILIARD_DATA_DIR=/data
VOLUME /data
EXPOSE 3000
ENTRYPOINT ["tini", "--", "familiard"]
CMD ["serve"]
