// The schema of `familiard.yml`, the operator's file.

import { z } from "zod";
import { isSecureUrl } from "../host/sockets.ts";
import { duration, generalBlock, LOCKABLE, operatorsRepoBlock, recordByName } from "./policy.ts";

export const DRIVER_NAMES = [
  "jcode-harness",
  "coven-code",
  "jcode",
  "codex",
  "claude-code",
  "pi",
  "opencode",
  "acp",
  "contract",
] as const;
export type DriverName = (typeof DRIVER_NAMES)[number];

/** These drivers speak a protocol, and start whichever program an entry under `harnesses` names. */
export const PROTOCOL_DRIVERS: readonly string[] = ["acp", "contract"];

const name = z.string().trim().min(1, "must not be empty");

/** Must be valid both in a GitHub @-mention and at the start of a branch name. */
const handle = name.regex(/^[a-z\d][\w-]{0,38}$/i, "expected up to 39 letters, digits, - and _, with no @");

export const skillName = name.regex(
  /^[a-z\d][\w-]{0,63}$/i,
  "expected a skill's name: up to 64 letters, digits, - and _",
);
const command = z.tuple([name], z.string());
const variables = z
  .record(z.string().regex(/^[a-z_]\w*$/i), z.union([z.string(), z.number(), z.boolean()]).transform(String))
  .default({});

export const modelId = name.regex(/^[^/]+\/./, "expected provider/model, such as openai/gpt-6-sol");

const familiar = z.strictObject({
  id: handle,
  display_name: name.max(100).optional(),
  login: handle.optional(),
  labels: z.array(name).default([]),
  harness: name,
  model: modelId.optional(),
  effort: z.enum(["low", "medium", "high"]).optional().describe("How much the model reasons."),
  context_window: z
    .int()
    .min(8192)
    .optional()
    .describe("In tokens. The harness compacts its context to fit."),
  reviewer: handle.optional().describe("Another familiar, which reviews its work before that is published."),
  escalate_to: handle
    .optional()
    .describe("Another familiar, which takes over when this one gives up, or its work still fails."),
  skills: z.array(skillName).max(50).default([]),
});

const variableName = name.regex(
  /^[a-z_]\w*$/i,
  "expected the name of an environment variable, not the key itself",
);

/** An address to which the gateway sends a token. */
const secureUrl = z
  .url({ protocol: /^https?$/, error: "expected an https URL", abort: true })
  .refine((url) => isSecureUrl(new URL(url)), "must use https. Plain http is allowed on loopback only")
  .refine(
    (url) => !new URL(url).username && !new URL(url).password,
    "must hold no credentials: use token_env",
  );

const repoPatterns = z.array(
  name.regex(/^[\w.*-]+\/[\w.*-]+$/, "expected OWNER/NAME, in which * is a wildcard"),
);

const localMcpServer = z.strictObject({ command, env: variables });

const remoteMcpServer = z.strictObject({
  url: secureUrl,
  token_env: variableName.optional(),
  repos: repoPatterns.min(1).describe("Whose runs get it."),
  tools: z.array(name).min(1).describe("The only tools that a harness can see and call."),
  trusted: z
    .boolean()
    .default(false)
    .describe("Unless this is set, its results count as an outsider's text."),
});

const harness = z.strictObject({
  driver: z.enum(DRIVER_NAMES),
  command: command.optional(),
  mounts: z.array(name).default([]),
  skills: z.array(skillName).default([]).describe("The skills that a contract runtime has built in."),
  hide: z
    .array(
      name.regex(/^(?!\.git$|\.\.?$)[\w.-]+$/i, "expected a name at the top of a checkout, such as .qwen"),
    )
    .default([])
    .describe("Its configuration in a repository, which is hidden from it and protected."),
  mcp_servers: z.record(z.string().regex(/^[\w-]+$/), z.union([localMcpServer, remoteMcpServer])).default({}),
});

/** An entry under `environments`. The code calls it a toolchain, since `Environment` means the process's variables. */
const toolchain = z.strictObject({
  mounts: z.array(name).default([]),
  path: z.array(name).default([]),
  env: variables,
  image: name.regex(/^\w/).optional(),
});

const price = z.number().nonnegative();

const prices = z.strictObject({
  input: price,
  output: price,
  cache_read: price.optional(),
  cache_write: price.optional(),
});

const sandbox = z.strictObject({
  backend: z.enum(["bubblewrap", "container", "none"]).default("bubblewrap"),
  image: name.regex(/^\w/).optional().describe("For containers, when a repository names no environment."),
  engine: command.optional().describe("For containers. By default podman, or else docker."),
  limits: z
    .strictObject({
      processes: z.int().min(32).default(2048),
      memory_mb: z.int().min(256).default(8192),
      disk_mb: z.int().min(16).default(20_480),
    })
    .prefault({}),
});

export const DEFAULT_SANDBOX = sandbox.parse({});

const provider = z.strictObject({
  api: z.enum(["anthropic", "openai"]),
  base_url: z.url({ protocol: /^https?$/, error: "expected an http or https URL" }),
  key_env: variableName.optional(),
  cloud: z.enum(["bedrock", "vertex", "azure"]).optional().describe("Uses that cloud's usual credentials."),
  region: name
    .regex(/^[a-z][a-z\d-]*$/, "expected a region, such as us-east-1 or global")
    .optional()
    .describe("For bedrock and vertex."),
  project: name
    .regex(/^[a-z\d][a-z\d.:-]*$/, "expected the id of a Google Cloud project")
    .optional()
    .describe("For vertex."),
  prices: z.record(z.string(), prices).optional().describe("By model, in dollars for a million tokens."),
});

/** Every field is optional here, so that a built-in provider can be given only `prices`. */
const providerEntry = provider.partial();

const registry = z
  .strictObject({
    url: secureUrl
      .refine((url) => !/[?#]/.test(url), "must have no query or fragment")
      .describe("All that is under it can be read, and gets the token."),
    token_env: variableName.optional(),
    username: name
      .regex(/^[^:]*$/, "must have no colon")
      .optional()
      .describe("Sends the token as Basic, not as Bearer."),
    repos: repoPatterns
      .optional()
      .describe("Whose runs get it. By default, those of every private repository."),
  })
  .refine(({ username, token_env }) => !username || token_env, {
    path: ["username"],
    error: "needs token_env",
  });

const policy = generalBlock.default({});

const installation = z.strictObject({
  policy,
  repos: recordByName(z.strictObject({ policy: operatorsRepoBlock.default({}) }).prefault({})).default({}),
});

/** `familiard.yml` as it is written, before names and paths are resolved. */
export const configFile = z.strictObject({
  familiars: z.array(familiar).min(1, "needs at least one familiar"),
  harnesses: z.record(z.string(), harness).default({}),
  providers: z.record(z.string(), providerEntry).default({}),
  environments: z.record(z.string(), toolchain).default({}),
  tools: z
    .array(name.regex(/^\w[\w.+-]*$/, "expected a program's name, such as go, with no folder"))
    .default([])
    .describe("Programs of the worker's PATH that every run gets."),
  registries: z.record(z.string(), registry).default({}).describe("Package registries that runs can read."),
  skills: name.default("skills").describe("The operator's skills folder."),
  concurrency: z.int().min(1).max(256).default(2),
  drain: duration.default("5m").describe("How long runs may go on after SIGTERM."),
  sandbox: sandbox.prefault({}),
  cache: z
    .strictObject({
      disk_mb: z.int().min(0).default(20_480).describe("For snapshots. 0 turns them off."),
      toolchains_mb: z
        .int()
        .min(0)
        .default(20_480)
        .describe("For toolchains that micromamba installs. With 0 it installs none."),
    })
    .prefault({}),
  policy: policy.describe("The policy for every repository."),
  locked: z.array(z.enum(LOCKABLE)).default([]).describe("Policy keys that installations may not loosen."),
  installations: recordByName(installation.prefault({}))
    .optional()
    .describe("By account. When present, other accounts are refused."),
});

export type ConfigFile = z.output<typeof configFile>;
export type Provider = z.output<typeof provider>;
export type RegistryEntry = z.output<typeof registry>;
export type HarnessEntry = z.output<typeof harness>;
export type LocalMcpServer = z.output<typeof localMcpServer>;
export type RemoteMcpServer = z.output<typeof remoteMcpServer>;
export type Effort = NonNullable<z.output<typeof familiar>["effort"]>;
export type ModelApi = Provider["api"];
export type Cloud = NonNullable<Provider["cloud"]>;
export type Prices = z.output<typeof prices>;
/** `programs` puts single programs on `PATH`, by name, without the others in their folders. */
export type Toolchain = z.output<typeof toolchain> & { programs?: Record<string, string> };
export type SandboxSettings = ConfigFile["sandbox"];
export type SandboxBackend = ConfigFile["sandbox"]["backend"];
