// The secrets that `familiard.yml` names or holds.

import type { Config } from "./config.ts";

type Variables = Record<string, string>;

const SECRET_NAME = /(^|_)(TOKEN|SECRET|PASSWORD|(API|ACCESS|SECRET|PRIVATE)_?KEY)$|AUTHTOKEN$/i;

/** Shorter values are words such as `postgres`, which a repository's own files are likely to have too. */
const MIN_LENGTH = 12;

/** The tokens of the operator's registries, by variable name. `missing` has an error message for each that is not set. */
export function readRegistryTokens(variables: Variables, registries: Config["registries"]) {
  const registryTokens: Variables = {};
  const missing: string[] = [];
  for (const [registry, { token_env: name }] of Object.entries(registries)) {
    if (name === undefined) continue;
    const token = variables[name]?.trim();
    if (token) registryTokens[name] = token;
    else missing.push(`${name} is not set. It is the token for the registry ${registry}.`);
  }
  return { registryTokens, missing };
}

/** The variables that the operator hands to sandboxes, and whose names say that they are secrets. */
export function exposedSecrets(config: Config): { name: string; value: string; where: string }[] {
  const { environments, familiars, policy, installations = {} } = config;
  const policies = Object.values(installations).flatMap((each) => [each, ...Object.values(each.repos)]);
  const holders = [
    ...Object.entries(environments).map(([name, { env }]) => ({ env, where: `the environment ${name}` })),
    ...familiars
      .flatMap(({ harness }) => Object.entries(harness.mcp_servers))
      .map(([name, { env }]) => ({ env, where: `the MCP server ${name}` })),
    ...[{ policy }, ...policies].map((each) => ({ env: each.policy.env ?? {}, where: "the policy's env" })),
  ];
  return holders
    .flatMap(({ env, where }) => Object.entries(env).map(([name, value]) => ({ name, value, where })))
    .filter(({ name, value }) => SECRET_NAME.test(name) && value.length >= MIN_LENGTH);
}

/** What no text and no commit may show, of all that a configuration leads to. */
export function configuredSecrets(config: Config, registryTokens: Variables): string[] {
  return [...Object.values(registryTokens), ...exposedSecrets(config).map(({ value }) => value)];
}
