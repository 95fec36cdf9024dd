// What a job loses when an outsider asked for it, or a fork wrote its commit. Registries, remote MCP servers and
// `read_repos` are decided where they are granted.

import { isSecretLike } from "../config/secrets.ts";
import type { Reader } from "../gateway/registries.ts";
import { isStrangers } from "../run/access.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import type { Redact } from "../text/redactor.ts";
import type { Job } from "./job.ts";

type Settings = Pick<Job, "policy" | "environments" | "harness" | "notes">;

export function withholdFromStrangers<T extends Settings>(job: T, reader: Reader, redact: Redact): T {
  if (!isStrangers(reader)) return job;
  return withoutSecretVariables(reader.isFork ? withoutLocalMcpServers(job) : job, redact);
}

/** `env` is part of a snapshot's key, so such a job also gets no snapshot that was made with a secret. */
function withoutSecretVariables<T extends Settings>(job: T, redact: Redact): T {
  const { policy, harness } = job;
  const withheld = new Set<string>();
  const cleaned = <Holder extends { env: Record<string, string> }>(holder: Holder): Holder => {
    const entries = Object.entries(holder.env);
    const secrets = entries.filter(([name, value]) => isSecretLike(name, value, redact));
    for (const [name] of secrets) withheld.add(name);
    return { ...holder, env: Object.fromEntries(entries.filter((entry) => !secrets.includes(entry))) };
  };
  const allCleaned = <Holder extends { env: Record<string, string> }>(holders: [string, Holder][]) =>
    Object.fromEntries(holders.map(([name, holder]) => [name, cleaned(holder)]));

  const settings = {
    policy: cleaned(policy),
    environments: {
      ...job.environments,
      ...allCleaned(Object.entries(job.environments).filter(([name]) => name === policy.environment)),
    },
    harness: { ...harness, mcp_servers: allCleaned(Object.entries(harness.mcp_servers)) },
  };
  if (withheld.size === 0) return job;
  const names = cut([...withheld].map(inlineCode).join(", "), 500);
  const note = `Variables that look like secrets are withheld from an outsider's run, and on a fork's pull request: ${names}.`;
  return { ...job, ...settings, notes: [...job.notes, note] };
}

/** A harness starts these in the checkout, where `npx` or `python -m` would find the fork's code first. */
function withoutLocalMcpServers<T extends Settings>(job: T): T {
  if (Object.keys(job.harness.mcp_servers).length === 0) return job;
  const note = "Local MCP servers are not started on a fork's pull request.";
  return { ...job, harness: { ...job.harness, mcp_servers: {} }, notes: [...job.notes, note] };
}
