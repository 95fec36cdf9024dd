// The first `.env` and `familiard.yml`, which `familiard init` writes.

import { randomBytes } from "node:crypto";
import { type Answers, defaultModelOf, LOCAL_URL } from "./answers.ts";
import type { RegisteredApp } from "./registration.ts";

export function renderEnvFile({ apiUrl, publicUrl, proxyUrl, model }: Answers, app: RegisteredApp): string {
  return `# The key for ${model.id}. Fill it in, or set it in the real environment.
${model.provider.key_env}=

# The GitHub App: ${app.html_url}
GITHUB_API_URL=${apiUrl}
APP_ID=${app.id}
WEBHOOK_SECRET='${app.webhook_secret}'
PRIVATE_KEY="${app.pem.trim().replaceAll("\n", "\\n")}"
${proxyUrl ? `WEBHOOK_PROXY_URL='${proxyUrl}'\n` : ""}
# The dashboard. People sign in with GitHub, and you with the admin token.
${publicUrl === LOCAL_URL ? "# " : ""}FAMILIARD_PUBLIC_URL=${publicUrl}
FAMILIARD_ADMIN_TOKEN=${randomBytes(32).toString("hex")}
GITHUB_CLIENT_ID=${app.client_id}
GITHUB_CLIENT_SECRET=${app.client_secret}
`;
}

export function renderConfigFile({ familiar, harness, model, installed, tools, packages }: Answers): string {
  const id = JSON.stringify(familiar);
  const others = installed
    .filter((other) => other !== harness)
    .map(
      (other) => `  # - { id: ${familiar}-${other}, harness: ${other}, model: ${defaultModelOf(other)} }\n`,
    );
  return `# docs/configuration.md has every key. Check a change with: familiard config check
familiars:
  - id: ${id} # answers to @${familiar}
    display_name: ${JSON.stringify(familiar.replace(/^./, (first) => first.toUpperCase()))}
    labels: [${id}] # this label hands an issue over
    # login: an-account # so that issues can be assigned to it
    harness: ${harness}
    model: ${JSON.stringify(model.id)}
${others.length > 0 ? `\n  # The other harnesses on this machine:\n${others.join("")}` : ""}
# Programs of this machine's PATH that every run gets, besides Node and the system's own.
tools: [${tools.join(", ")}]

# For every repository. Each can add its own in .github/familiars.yml.
policy:
  allow: write # who can start a run: write, triage or anyone
  setup: auto # before the harness, with a network; or commands, such as [npm ci]
  verify: auto # on its work, with the result in the pull request; or commands, such as [npm test]
  network: { packages: ${packages} } # whether a harness can add dependencies
  # memory: { enabled: true }
`;
}
