import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { request } from "node:https";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFailed, onTestFinished } from "vitest";
import { parseAllDocuments } from "yaml";
import { testFolder, writeFiles } from "./folders.ts";
import { freePort, ROOT, start } from "./processes.ts";

export const CHART = `${ROOT}deploy/helm`;
const TOKEN = "the-token-of-the-tests";

/** A program that `./dev test slow` installs from conda-forge. */
export function deploymentTool(name, { skip }) {
  const path = `${ROOT}test/node_modules/.deployment/bin/${name}`;
  skip(!existsSync(path), `${name} is not installed, which needs micromamba`);
  return path;
}

/** Helm, with `values`, and with none of this machine's clusters or settings. */
async function helm(context, args, values, env) {
  const home = await testFolder();
  return execa(deploymentTool("helm", context), [...args, "--values", "-"], {
    input: JSON.stringify(values),
    env: { HOME: home, ...env },
    extendEnv: false,
  });
}

/** The chart's objects, by `KIND/NAME`. */
export async function renderChart(context, values) {
  const { stdout } = await helm(context, ["template", "familiard", CHART, "--kube-version=1.34.0"], values);
  const objects = parseAllDocuments(stdout).map((document) => document.toJS());
  return Object.fromEntries(objects.map((object) => [`${object.kind}/${object.metadata.name}`, object]));
}

/** A real API server and its etcd, on loopback. It has no controllers and no nodes, so it starts nothing. */
export async function startApiServer(context) {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const cwd = await writeFiles(await testFolder(), {
    "key.pem": privateKey.export({ type: "sec1", format: "pem" }),
    "tokens.csv": `${TOKEN},admin,1,system:masters\n`,
  });
  const ports = new Set();
  while (ports.size < 3) ports.add(await freePort());
  const [etcdPort, peerPort, port] = ports;
  const [etcd, peer] = [etcdPort, peerPort].map((each) => `http://127.0.0.1:${each}`);
  const run = (name, flags) => {
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    const child = start(deploymentTool(name, context), args, { cwd });
    onTestFailed(() => console.log(child.printed().slice(-2000)));
    // The API server takes up to a minute to stop when it is asked to.
    onTestFinished(() => child.kill("SIGKILL"));
  };
  run("etcd", {
    "listen-client-urls": etcd,
    "advertise-client-urls": etcd,
    "listen-peer-urls": peer,
    "initial-advertise-peer-urls": peer,
    "initial-cluster": `default=${peer}`,
  });
  run("kube-apiserver", {
    "etcd-servers": etcd,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "endpoint-reconciler-type": "none",
    "secure-port": port,
    "cert-dir": ".",
    "token-auth-file": "tokens.csv",
    "service-account-issuer": "https://127.0.0.1",
    "service-account-key-file": "key.pem",
    "service-account-signing-key-file": "key.pem",
    "service-cluster-ip-range": "10.0.0.0/24",
    // From 1.35 on, the baseline level does this with no gate: it allows an unmasked /proc in a user namespace.
    "feature-gates": "UserNamespacesPodSecurityStandards=true",
  });

  const url = `https://127.0.0.1:${port}`;
  const caFile = join(cwd, "apiserver.crt");
  async function call(path, body) {
    const sent = request(url + path, {
      ca: await readFile(caFile),
      agent: false,
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" },
    });
    const [response] = await once(sent.end(body && JSON.stringify(body)), "response");
    const text = Buffer.concat(await response.toArray()).toString();
    return text.startsWith("{") ? JSON.parse(text) : text;
  }
  await expect.poll(() => call("/readyz"), { timeout: 240_000, interval: 500 }).toBe("ok");

  const env = { HELM_KUBEAPISERVER: url, HELM_KUBETOKEN: TOKEN, HELM_KUBECAFILE: caFile };
  return {
    call,
    install: (namespace, values) =>
      helm(context, ["upgrade", "--install", "familiard", CHART, "--namespace", namespace], values, env),
  };
}
