// The secrets that `familiard.yml` names or holds.

import type { Config } from "./config.ts";

type Variables = Record<string, string>;

const SECRET_NAME = /(^|_)(TOKEN|SECRET|PASSWORD|(API|ACCESS|SECRET|PRIVATE)_?KEY)$|AUTHTOKEN$/i;

/** Shorter values are words such as `postgres`, which a repository's own files are likely to have too. */
const MIN_LENGTH = 12;

/** The servers to which the gateway sends a token: registries and remote MCP servers. */
export function tokenHolders({ registries, familiars }: Pick<Config, "registries" | "familiars">) {
  // Familiars that share a harness share its entries.
  const mcpServers = new Map(
    familiars.flatMap(({ harness }) =>
      Object.entries(harness.remoteServers).map(([name, entry]) => [entry, name]),
    ),
  );
  return [
    ...Object.entries(registries).map(([name, entry]) => ({ ...entry, what: `registry ${name}` })),
    ...[...mcpServers].map(([entry, name]) => ({ ...entry, what: `MCP server ${name}` })),
  ];
}

/** Their tokens, by variable name. `missing` has an error message for each that is not set. */
export function readTokens(variables: Variables, holders: { what: string; token_env?: string }[]) {
  const tokens: Variables = {};
  const missing: string[] = [];
  for (const { what, token_env: name } of holders) {
    if (name === undefined) continue;
    const token = variables[name]?.trim();
    if (token) tokens[name] = token;
    else missing.push(`${name} is not set. It is the token for the ${what}.`);
  }
  return { tokens, missing };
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

/** The values to redact because of `familiard.yml`: the tokens that it names, and the secrets in its variables. */
export function configuredSecrets(config: Config, tokens: Variables): string[] {
  return [...Object.values(tokens), ...exposedSecrets(config).map(({ value }) => value)];
}

/** Wider than `SECRET_NAME`, since a variable that is wrongly withheld costs less than one that is wrongly redacted. */
const SECRET_LIKE_NAME =
  /TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|(API|ACCESS)KEY|(^|_)(KEY|AUTH|PASS|PWD|PAT|DSN)S?(_|$)/i;

/** A switch, or a stand-in such as `postgres`. */
const TRIVIAL_VALUE = /^([a-z]{0,11}|\d{1,3})$/;

/** Whether a variable may hold a secret, by its name, by the password in its URL, or because `redact` would change it. */
export function isSecretLike(name: string, value: string, redact: (text: string) => string): boolean {
  const password = URL.parse(value)?.password;
  if (password && !SECRET_LIKE_NAME.test(name)) return !TRIVIAL_VALUE.test(password);
  return (SECRET_LIKE_NAME.test(name) && !TRIVIAL_VALUE.test(value)) || redact(value) !== value;
}
