import { z } from "zod";
import { byName, policyBlock } from "./policy.ts";
import { LOCKABLE } from "./policy-rules.ts";

export const DRIVER_NAMES = ["contract", "codex"] as const;
export type DriverName = (typeof DRIVER_NAMES)[number];

const name = z.string().trim().min(1, "must not be empty");

/** Something that can follow an `@` on GitHub, and start a branch's name. */
const handle = name.regex(/^[a-z\d][\w-]{0,38}$/i, "expected up to 39 letters, digits, - and _, with no @");

const familiar = z.strictObject({
  id: handle,
  display_name: name.max(100).optional(),
  login: handle.optional(),
  labels: z.array(name).default([]),
  harness: name,
  model: name.regex(/^[^/]+\/./, "expected provider/model, such as openai/gpt-5").optional(),
  skills: z.array(name).default([]),
});

const harness = z.strictObject({
  driver: z.enum(DRIVER_NAMES),
  command: z.tuple([name], z.string()).optional(),
  mounts: z.array(name).default([]),
});

const provider = z.strictObject({
  api: z.enum(["anthropic", "openai"]),
  base_url: z.url({ protocol: /^https?$/, error: "expected an http or https URL" }),
  key_env: name
    .regex(/^[a-z_]\w*$/i, "expected the name of an environment variable, not the key itself")
    .optional(),
});

const policy = policyBlock.default({});

const installation = z.strictObject({
  policy,
  repos: byName(z.strictObject({ policy }).prefault({})).default({}),
});

/** `familiard.yml`, as it is written. */
export const configFile = z.strictObject({
  familiars: z.array(familiar).min(1, "needs at least one familiar"),
  harnesses: z.record(z.string(), harness).default({}),
  providers: z.record(z.string(), provider).default({}),
  concurrency: z.int().min(1).max(256).default(2),
  sandbox: z.strictObject({ backend: z.enum(["bubblewrap", "none"]).default("bubblewrap") }).prefault({}),
  policy: policy.describe("The policy for every repository."),
  locked: z.array(z.enum(LOCKABLE)).default([]).describe("Policy keys that installations may not loosen."),
  installations: byName(installation.prefault({}))
    .optional()
    .describe("By account. When present, other accounts are refused."),
});

export type ConfigFile = z.output<typeof configFile>;
export type Provider = z.output<typeof provider>;
export type HarnessEntry = z.output<typeof harness>;
export type ModelApi = Provider["api"];
export type SandboxBackend = ConfigFile["sandbox"]["backend"];
