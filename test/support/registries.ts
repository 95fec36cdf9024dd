import { lookup } from "node:dns/promises";
import { execa } from "execa";

const SETTINGS = {
  NPM_CONFIG_REGISTRY: ["npm", "config", "get", "registry"],
  PIP_INDEX_URL: ["python3", "-m", "pip", "config", "get", "global.index-url"],
  GOPROXY: ["go", "env", "GOPROXY"],
};

/** The tests' projects are tiny, so most of a toolchain's time would go to optimizing code that runs once. */
const QUICK_BUILDS = {
  GOFLAGS: "-vet=off '-gcflags=all=-N -l -dwarf=false' -ldflags=-s",
  GOGC: "400",
  JAVA_TOOL_OPTIONS: "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
  PIP_COMPILE: "false",
};

let policy = null;

/** The operator's policy with which `setup` reaches the registries that this machine uses, even on private addresses. */
export function registryPolicy() {
  policy ??= readSettings();
  return policy;
}

async function readSettings() {
  const env = { ...QUICK_BUILDS };
  const addresses = [];
  for (const [name, [program, ...args]] of Object.entries(SETTINGS)) {
    const value = process.env[name] ?? (await execa(program, args, { reject: false })).stdout;
    const url = URL.parse(value?.split(/[,|]/)[0] ?? "");
    if (!url) continue;
    env[name] = value;
    const found = await lookup(url.hostname, { all: true, family: 4 }).catch(() => []);
    const port = url.port && `:${url.port}`;
    addresses.push(url.host, ...found.map(({ address }) => address + port));
  }
  // conda-forge may be on a private address too.
  const { stdout: channel = "" } = await execa(
    "micromamba",
    ["info", "--no-rc", "--channel", "conda-forge"],
    { reject: false },
  );
  const conda = await lookup(/channels : https:\/\/([\w.-]+)/.exec(channel)?.[1] ?? ".", {
    all: true,
    family: 4,
  }).catch(() => []);
  addresses.push(...conda.map(({ address }) => address));
  if (env.NPM_CONFIG_REGISTRY) env.COREPACK_NPM_REGISTRY = env.NPM_CONFIG_REGISTRY.replace(/\/$/, "");
  // A machine whose mirror serves no signatures has set this.
  const { COREPACK_INTEGRITY_KEYS } = process.env;
  if (COREPACK_INTEGRITY_KEYS !== undefined) Object.assign(env, { COREPACK_INTEGRITY_KEYS });
  if (env.PIP_INDEX_URL) env.UV_DEFAULT_INDEX = env.PIP_INDEX_URL;
  return { env, network: { setup: ["*", ...new Set(addresses)] } };
}
