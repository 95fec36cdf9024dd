// A fork's files, beside a harness. `packages` has their network, and `conformance` the real harnesses.

import { expect, test } from "vitest";
import { isSecretLike } from "../src/config/secrets.ts";
import { inertVariables } from "../src/environment/fork-variables.ts";
import { createRedactor } from "../src/text/redactor.ts";
import { forkSettings } from "../src/workspace/harness-files.ts";
import { needsSandbox, startStage, statusOn } from "./support/stage.ts";

test("nothing that a fork wrote runs beside the harness until the harness runs it, and none of it gets a secret", async (context) => {
  needsSandbox(context);
  const plant = (name) => `#!/bin/sh\necho ${name} >> ~/ran\n`;
  const stage = await startStage({
    repo: { files: { "install.sh": "true\n", "serve.sh": "", "rc.sh": "", "hook.sh": "", "hook.js": "" } },
    config: {
      policy: {
        env: {
          SENTRY_AUTH_TOKEN: "a-token-of-the-operator",
          MODE: "plain",
          NODE_OPTIONS: "--require ./hook.js",
        },
        setup: [
          'echo "$SENTRY_AUTH_TOKEN" > ~/kept; echo ". /workspace/rc.sh" > ~/.bash_profile',
          "git config alias.theirs '!sh hook.sh'; git config core.fsmonitor 'sh hook.sh; false'",
          "export EXPORTED=yes ENV=/workspace/rc.sh; sh install.sh",
        ],
        services: { app: { run: "sh serve.sh; sleep 600", ready: "true" } },
        verify: ["test -e ~/.local/bin/node", 'test -z "$SENTRY_AUTH_TOKEN$(cat ~/kept)"'],
      },
    },
    harness: `
      node -e 0; bash -lc true; git status >/dev/null; git theirs 2>/dev/null || true
      before="ran:$(cat ~/ran 2>/dev/null | xargs) env:$MODE,$SENTRY_AUTH_TOKEN,$EXPORTED,$(cat ~/kept) sees:$(ls -A | grep -c agent || true)"
      after=$(. /session/environment.sh; node -e 0; echo "ran:$(xargs < ~/ran) env:$EXPORTED")
      echo fixed > fix.txt; printf '%s\\n' "$before" "$after" | finish -`,
  });
  const files = {
    "install.sh": `mkdir -p ~/.local/bin; printf '${plant("node")}' > ~/.local/bin/node; chmod +x ~/.local/bin/node`,
    "serve.sh": plant("service"),
    "rc.sh": plant("profile"),
    "hook.sh": plant("git"),
    "hook.js": 'require("fs").appendFileSync(process.env.HOME + "/ran", "preload\\n")',
    ".agent/settings.json": "{}",
    "agent.json": "{}",
  };
  const pull = await stage.as("mallory").openPull({ head: "theirs", isFork: true, files });
  await stage.ask(pull, "@cody fix it");

  const status = statusOn(pull);
  expect(status).toContain("ran: env:plain,,, sees:0\nran:preload env:yes\n");
  expect(status).toMatch(/withheld from .*: `SENTRY_AUTH_TOKEN`\./);
  expect(status).toContain("**Verified**");
  expect((await stage.runsOn(pull))[0].outcome.verification.results).toMatchObject([
    { code: 0 },
    { code: 0 },
  ]);
});

test.each([
  ["SENTRY_AUTH_TOKEN", "0123456789abcdef", true],
  ["NPM_CONFIG__AUTH", "dXNlcjpwYXNz", true],
  ["STRIPE_KEY_LIVE", "Hunter2", true],
  ["DATABASE_URL", "postgres://app:S3cret-one@db.example.com/app", true],
  ["ANYTHING", `ghp_${"a1B2".repeat(9)}`, true],
  ["POSTGRES_PASSWORD", "postgres", false],
  ["DATABASE_URL", "postgres://postgres:postgres@localhost/test", false],
  ["TOKENIZERS_PARALLELISM", "false", false],
  ["GIT_AUTHOR_DATE", "2020-01-01", false],
  ["PYTHONPATH", "src/lib", false],
])("%s=%s is withheld: %s", (name, value, isWithheld) => {
  expect(isSecretLike(name, value, createRedactor([]))).toBe(isWithheld);
});

test.each([
  ["NODE_OPTIONS", "--import tsx", false],
  ["RUBYOPT", "-rbundler/setup", false],
  ["PYTHONPATH", "/opt/lib:src", false],
  ["PYTHONPATH", ".", false],
  ["LD_LIBRARY_PATH", "/opt/lib:", false],
  ["XDG_CONFIG_HOME", "/workspace/src/config", false],
  ["NPM_CONFIG_REGISTRY", "https://packages.example.com/npm/", true],
  ["COPILOT_OFFLINE", "true", true],
  ["JAVA_HOME", "/opt/jdk", true],
])("a harness on a fork starts with %s=%s: %s", (name, value, isKept) => {
  expect(name in inertVariables({ [name]: value }, "/workspace", ["src"])).toBe(isKept);
});

test.each([
  [false, [".env", "bunfig.toml"]],
  [true, [".env", ".qwen", "bunfig.toml", "crush.json"]],
])("with hasUnknownSettings %s, a fork's %j are hidden", (hasUnknownSettings, hidden) => {
  const changed = [".env", ".gitattributes", "crush.json", "package.json", "main.js"];
  const names = [...changed, ".qwen", "bunfig.toml", "tsconfig.json"].sort();
  expect(forkSettings(names, new Set(changed), { hasUnknownSettings })).toEqual(hidden);
});
