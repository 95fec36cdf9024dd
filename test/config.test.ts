import { generateKeyPairSync } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadConfig, parseConfig } from "../src/config/config.ts";
import { parseEnvironment } from "../src/config/environment.ts";
import { testFolder } from "./support/folders.ts";

const SMALLEST = "familiars:\n  - id: cody\n    harness: codex\n    model: openai/gpt-5\n";
const parse = (text) => parseConfig(text, "/etc/f/familiard.yml");

describe("familiard.yml", () => {
  test("needs only familiars", () => {
    expect(parse(SMALLEST)).toMatchObject({
      familiars: [
        {
          id: "cody",
          displayName: "cody",
          labels: [],
          skills: [],
          harness: { driver: "codex", mounts: [] },
          model: {
            id: "openai/gpt-5",
            name: "gpt-5",
            provider: { api: "openai", base_url: "https://api.openai.com/v1", key_env: "OPENAI_API_KEY" },
          },
        },
      ],
      concurrency: 2,
      sandbox: { backend: "bubblewrap" },
      policy: {},
      locked: [],
    });
  });

  test("splits a model at its first slash, and takes paths from its own folder", () => {
    const [{ model, harness }] = parse(`
      familiars: [{ id: cody, harness: mine, model: router/acme/big }]
      harnesses: { mine: { driver: contract, command: [./run, ./as-is], mounts: [../lib] } }
      providers: { router: { api: openai, base_url: "https://example.com/v1" } }`).familiars;
    expect(model.name).toBe("acme/big");
    expect(harness).toMatchObject({
      driver: "contract",
      command: ["/etc/f/run", "./as-is"],
      mounts: ["/etc/lib"],
    });
  });

  test.each([
    ["CRLF", SMALLEST.replaceAll("\n", "\r\n")],
    ["a byte-order mark", `\ufeff${SMALLEST}`],
    ["a document marker and keys left empty", `---\n${SMALLEST}    labels:\npolicy:\n  # draft: false\n`],
  ])("with %s reads the same", async (_, text) => {
    const path = join(await testFolder(), "familiard.yml");
    await writeFile(path, text);
    expect(await loadConfig(path)).toEqual(parseConfig(SMALLEST, path));
  });

  test.each([
    [`${SMALLEST}polcy: {}\n`, ":5: unknown key polcy"],
    [`${SMALLEST}polcy:\n`, ":5: unknown key polcy"],
    [`${SMALLEST}    lables: [a]\n`, ":5: unknown key familiars.0.lables"],
    [
      `${SMALLEST}policy:\n  draft: true\n  memory:\n    enable: true\n`,
      ":8: unknown key policy.memory.enable",
    ],
    [
      `${SMALLEST}policy:\n  limits: { timeout: 30 }\n`,
      ":6: policy.limits.timeout: expected a number and s, m or h",
    ],
    [
      `${SMALLEST}policy:\n  env:\n    LEVEL: 1\n    HTTPS_PROXY: x\n`,
      ":8: policy.env.HTTPS_PROXY: familiard sets this variable itself",
    ],
    [`${SMALLEST}policy:\n  env: { SSL_CERT_FILE: x }\n`, ":6: policy.env.SSL_CERT_FILE: familiard sets"],
    [`${SMALLEST}policy:\n  setup: [auto]\n`, ":6: policy.setup.0: write auto without the brackets"],
    [`${SMALLEST}policy:\n  services: { db: { run: x } }\n`, ":6: policy.services.db.ready: "],
    [`${SMALLEST}sandbox:\n  backend: docker\n`, ":6: sandbox.backend: "],
    [
      `${SMALLEST}  - { id: CODY, harness: codex }\n`,
      ":5: familiars.1: another familiar already answers to @cody",
    ],
    [`${SMALLEST}\tlogin: x\n`, ":5: Tabs are not allowed"],
    [`${SMALLEST}    id: again\n`, ":5: Map keys must be unique"],
    [
      SMALLEST.replace("codex", "toString"),
      ':3: familiars.0.harness: unknown harness "toString"; the known ones are jcode-harness, coven-code',
    ],
    [
      SMALLEST.replace("codex", "contract"),
      ':3: familiars.0.harness: "contract" needs an entry under harnesses',
    ],
    [SMALLEST.replace("openai", "opnai"), ':4: familiars.0.model: unknown provider "opnai"'],
    [SMALLEST.replace("    harness: codex\n", ""), ":2: familiars.0.harness: is required"],
    [
      "familiars:\u00a0[]\n",
      ":1: Invalid input: expected object, received string (this line has a no-break space",
    ],
    ["# nothing yet\n", ":1: familiars: is required"],
  ])("names the mistake in %j with its line", (text, message) => {
    expect(() => parse(text)).toThrow(`/etc/f/familiard.yml${message}`);
  });

  test("keeps a variable's number as it was typed", () => {
    const { env } = parse(`${SMALLEST}policy:\n  env: { PYTHON: 3.10, MODE: 0644, N: 7 }\n`).policy;
    expect(env).toEqual({ PYTHON: "3.10", MODE: "0644", N: "7" });
  });

  test.each([
    [Buffer.from(`\ufeff${SMALLEST}`, "utf16le"), "not UTF-8"],
    ["#".repeat(2_000_000), "larger than the limit"],
  ])("that cannot be read says why (%#)", async (content, message) => {
    const path = join(await testFolder(), "familiard.yml");
    await expect(loadConfig(path)).rejects.toThrow("does not exist");
    await writeFile(path, content);
    await expect(loadConfig(path)).rejects.toThrow(message);
  });
});

describe("the environment", () => {
  const key = generateKeyPairSync("rsa", { modulusLength: 1024 }).privateKey;
  const pem = key.export({ type: "pkcs1", format: "pem" });
  const complete = { APP_ID: "1", PRIVATE_KEY: pem, WEBHOOK_SECRET: "s", OPENAI_API_KEY: "k" };
  const read = (variables, options) => parseEnvironment(variables, parse(SMALLEST), options);

  test("lists every secret that is missing, and a web process needs no model key", () => {
    expect(() => read({})).toThrow(
      /APP_ID is not set.*\nWEBHOOK_SECRET is not set.*\nPRIVATE_KEY_PATH.*\nOPENAI_API_KEY is not set/,
    );
    expect(read({ ...complete, OPENAI_API_KEY: undefined }, { runsHarnesses: false }).modelKeys).toEqual({});
  });

  test.each([pem, pem.replaceAll("\n", "\\n"), pem.replaceAll("\n", "\r\n"), btoa(pem)])(
    "takes a private key as Probot does (%#)",
    (PRIVATE_KEY) => {
      expect(read({ ...complete, PRIVATE_KEY }).privateKey).toBe(
        key.export({ type: "pkcs8", format: "pem" }),
      );
    },
  );

  test.each([
    [{ PRIVATE_KEY: "-----BEGIN RSA PRIVATE KEY-----" }, "PRIVATE_KEY is not a private key"],
    [{ APP_ID: "my-app" }, "APP_ID must be"],
    [{ GITHUB_API_URL: "http://ghe.example.com/api/v3" }, "must use https"],
    [{ GITHUB_API_URL: "ghe.example.com" }, "must be a URL"],
    [{ REDIS_URL: "localhost:6379" }, "REDIS_URL must be"],
    [{ PORT: "http" }, "PORT must be"],
    [{ FAMILIARD_ADMIN_TOKEN: "password" }, "FAMILIARD_ADMIN_TOKEN could be guessed"],
    [{ FAMILIARD_ADMIN_TOKEN: "passwordpassword" }, "could be guessed"],
    [{ FAMILIARD_ADMIN_TOKEN: "1234567890123456" }, "could be guessed"],
    [{ FAMILIARD_ADMIN_TOKEN: "your-admin-token-here" }, "could be guessed"],
    [{ FAMILIARD_METRICS_TOKEN: "<a long random token>" }, "FAMILIARD_METRICS_TOKEN could be guessed"],
  ])("refuses %j", (variables, message) => {
    expect(() => read({ ...complete, ...variables })).toThrow(message);
  });
});
