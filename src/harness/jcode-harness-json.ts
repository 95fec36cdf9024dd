// The schemas of what each jcode-harness command prints with `--json`. Unknown fields are allowed.

import { z } from "zod";
import { ConfigError } from "../run/errors.ts";
import { parseJson } from "../text/json.ts";
import type { QueryHarness } from "./driver.ts";

const text = z.string();
const texts = z.array(text);
const flag = z.boolean();
const count = z.number();
const list = <Shape extends z.ZodRawShape>(shape: Shape) => z.array(z.object(shape));

const status = z.enum(["ok", "warn", "error"]);
const state = z.enum(["visible", "discoverable", "blocked"]);
const skill = z.object({
  name: text,
  description: text,
  origin: text,
  path: text,
  allowed_tools: texts.nullable(),
});
const findings = list({ severity: text, code: text, path: text, message: text });
const decisions = list({ name: text, state, explicit: flag, selected: flag, reason: text.nullish() });

const usage = z.object({ input_tokens: count, output_tokens: count });

export const DOCUMENTS = {
  "safe-eval": z.object({
    profile: z.literal("safe-eval"),
    root: text,
    jcode_home: text,
    runtime_dir: text,
    env: list({ name: text, value: text }),
    disabled_surfaces: texts,
  }),
  doctor: z.object({
    status,
    jcode_home: z.object({ path: text }),
    safe_eval: z.object({ active: flag }),
    privacy: z.object({ telemetry_opted_out: flag }),
    skills: z.object({ status: text, builtins: count, loaded: count }),
    mcp: z.object({ configs: list({ scope: text, path: text, exists: flag, requires_review: flag }) }),
    recommendations: texts,
  }),
  "skills list": z.object({ skills: z.array(skill) }),
  "skills show": skill.extend({ content: text }),
  "skills doctor": z.object({
    skills_loaded: count,
    builtins: list({ name: text, status: text, path: text }),
    duplicates: list({ name: text, entries: list({ name: text, origin: text, path: text }) }),
    skills: z.array(skill),
  }),
  "skills scope": z.object({
    policy_path: text,
    exists: flag,
    policy: z.object({
      version: count,
      default_state: state,
      skills: list({ name: text, state, reason: text.nullish() }),
    }),
  }),
  "skills import": z.object({
    status,
    dry_run: flag,
    target: z.object({ scope: text, path: text }),
    copied: count,
    errors: count,
    findings,
    actions: list({
      name: text.nullish(),
      source_path: text,
      action: text,
      reason: text.nullish(),
      applied: flag,
      findings,
    }),
  }),
  "skills validate": z.object({
    status,
    checked: count,
    errors: count,
    warnings: count,
    findings,
    // A skill whose front matter is broken has no name.
    skills: list({ name: text.nullish(), origin: text, path: text, valid: flag, effective: flag }),
  }),
  "skills match": z.object({
    goal: text,
    mode: text,
    selected: list({ name: text, missing: flag.optional() }),
    policy: z.object({ policy_path: text, policy_exists: flag, selected: decisions, skipped: decisions }),
  }),
  "skills llmwiki-bridge": z.object({
    skill: text,
    kind: text,
    network_required: flag,
    permission_boundary: z.object({ default: text, writes: text, secrets: text }),
    commands: list({
      name: text,
      purpose: text,
      when_to_use: text,
      mcp_tool: text,
      write_risk: text.optional(),
    }),
    recommended_flow: texts,
  }),
  run: z.object({ session_id: text, provider: text, model: text, text, usage }),
};

type Documents = { [Command in keyof typeof DOCUMENTS]: z.output<(typeof DOCUMENTS)[Command]> };

const SCHEMAS: { [Command in keyof Documents]: z.ZodType<Documents[Command]> } = DOCUMENTS;

/**
 * Returns a function that runs a jcode-harness command and parses its JSON. The exit code is ignored, since a failing
 * command prints a report too.
 */
export function jsonQuery(ask: QueryHarness, env?: Record<string, string>) {
  return async <Command extends keyof Documents>(
    command: Command,
    ...args: string[]
  ): Promise<Documents[Command]> => {
    const { stdout, output, code } = await ask([...command.split(" "), ...args, "--json"], env);
    const json = parseJson(stdout);
    if (json === undefined)
      throw new ConfigError(
        `jcode-harness ${command} exited with code ${code} and printed no JSON.\n${output || stdout}`,
      );

    const { data, error } = SCHEMAS[command].safeParse(json, {
      error: ({ input }) => (input === undefined ? "is missing" : undefined),
    });
    if (!error) return data;
    const problems = error.issues.slice(0, 5).map(({ path, message }) => `${path.join(".")} ${message}`);
    throw new ConfigError(
      `In the report of jcode-harness ${command}, ${problems.join(", ")}. It may be another version.`,
    );
  };
}

export type JsonQuery = ReturnType<typeof jsonQuery>;
