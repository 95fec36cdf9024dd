import { readFile } from "node:fs/promises";
import { createServer } from "node:https";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import which from "which";
import { listen } from "../../src/host/sockets.ts";
import { selfSigned } from "../support/certificates.ts";
import { testFolder, untilTestEnds, writeFiles } from "../support/folders.ts";
import { serve } from "../support/processes.ts";
import { registryPolicy } from "../support/registries.ts";
import { LOGIN, needsSandbox, said, setStage } from "../support/stage.ts";

const TOKEN = "corp-token-0123456789";

/** An npm registry with TLS, which needs the token, and has versions 1 and 2 of `@acme/answer`. */
async function startRegistry() {
  const folder = await testFolder();
  // Through a proxy, npm checks a numeric address against `localhost`.
  const certificate = await selfSigned(folder, "IP:127.0.0.2,DNS:localhost");
  const files = new Map();
  const [methods, clients] = [new Set(), new Set()];
  const server = createServer(certificate, ({ method, url, headers }, response) => {
    methods.add(method);
    clients.add(headers["user-agent"].split("/")[0]);
    const file = files.get(decodeURIComponent(url));
    if (headers.authorization !== `Bearer ${TOKEN}`) response.writeHead(401).end();
    else response.writeHead(file ? 200 : 404).end(file);
  });
  const url = `${untilTestEnds(await listen(server, { host: "127.0.0.2" })).url.replace("http", "https")}/npm/`;

  const versions = {};
  for (const [version, answer] of [
    ["1.0.0", 41],
    ["2.0.0", 42],
  ]) {
    const manifest = { name: "@acme/answer", version };
    await writeFiles(folder, {
      "package/package.json": JSON.stringify(manifest),
      "package/index.js": `module.exports = ${answer};`,
    });
    await execa("tar", ["czf", "package.tgz", "package"], { cwd: folder });
    files.set(`/npm/answer-${version}.tgz`, await readFile(join(folder, "package.tgz")));
    versions[version] = { ...manifest, dist: { tarball: `${url}answer-${version}.tgz` } };
  }
  files.set(
    "/npm/@acme/answer",
    JSON.stringify({ name: "@acme/answer", "dist-tags": { latest: "2.0.0" }, versions }),
  );
  return { url, methods, clients, certificate: certificate.path };
}

test("with npm and a private registry, a harness upgrades a dependency, is verified, and cannot publish", async (context) => {
  needsSandbox(context);
  const { url, methods, certificate } = await startRegistry();
  const python = `python3 -c 'import ssl, sys, urllib.request as r; c = ssl.create_default_context(); c.verify_flags |= ssl.VERIFY_X509_STRICT; r.urlopen(sys.argv[1], context=c)'`;
  const others = Object.entries({ curl: "curl -fsS", python3: python })
    .filter(([name]) => which.sync(name, { nothrow: true, path: "/usr/bin" }))
    .map(([, client]) => `${client} ${url}@acme/answer`);
  const stage = await setStage({
    harness: `npm install @acme/answer@2; ${others.join("\n")}
      npm publish --//${url.slice("https://".length)}:_authToken=mine 2>&1 | grep 'code E' | finish -`,
    repo: {
      files: {
        ".gitignore": "node_modules\n",
        ".npmrc": `registry=${url}\nfetch-retries=0\n`,
        "package.json": JSON.stringify({
          name: "app",
          version: "1.0.0",
          dependencies: { "@acme/answer": "1" },
          scripts: { test: `node -e 'assert.equal(require("@acme/answer"), 42)'` },
        }),
      },
    },
    config: {
      registries: { corp: { url, token_env: "CORP_TOKEN", repos: ["acme/*"] } },
      policy: { setup: "auto", verify: "auto", network: { setup: [] } },
    },
  });
  await serve(stage, { env: { CORP_TOKEN: TOKEN, NODE_EXTRA_CA_CERTS: certificate } });
  const issue = await stage.alice.openIssue({ title: "Upgrade", assignees: [LOGIN] });
  await expect.poll(() => said(issue).join()).toMatch(/Cody (opened|failed)/);

  expect(stage.pulls()[0]?.body ?? said(issue).join()).toMatch(/code E403[\s\S]*\*\*Verified\*\*:/);
  const lockFile = await stage.git("show", `${stage.pulls()[0].pull.head}:package-lock.json`);
  expect(lockFile).toContain(`"resolved": "${url}answer-2.0.0.tgz"`);
  expect([...methods]).toEqual(["GET"]);
});

test("npm and uv trust the server's private CA, for a host to which the gateway only tunnels", async (context) => {
  needsSandbox(context);
  const { url, clients, certificate } = await startRegistry();
  const { env, network } = await registryPolicy();
  const setup = [
    "python3 -m pip install uv",
    `npm view --fetch-retries 0 --registry ${url} answer || true`,
    `uv venv && uv pip install --default-index ${url} answer || true`,
  ];
  const policy = { env, setup, network: { setup: [...network.setup, new URL(url).host] } };
  const stage = await setStage({ harness: "finish Done", config: { policy } });
  await serve(stage, { env: { NODE_EXTRA_CA_CERTS: certificate } });
  const issue = await stage.alice.openIssue({ title: "Look", assignees: [LOGIN] });
  await expect.poll(() => said(issue).join()).toMatch(/Cody (finished|failed)/);
  expect([...clients]).toEqual(["npm", "uv"]);
});
