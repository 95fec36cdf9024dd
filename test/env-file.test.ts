import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { parseConfig } from "../src/config/config.ts";
import { readVariables } from "../src/config/environment.ts";
import { testFolder, writeFiles } from "./support/folders.ts";

const config = parseConfig(
  "familiars: [{ id: cody, harness: codex, model: own/m }]\nproviders: { own: { api: openai, base_url: 'http://127.0.0.1', key_env: OWN_KEY } }",
  "familiard.yml",
);
const read = async (text) =>
  readVariables(join(await writeFiles(await testFolder(), { ".env": text }), ".env"), config);

test.each([
  ["FAMILIARD_ADMIN_TOKEN=$(openssl rand -hex 32)", "FAMILIARD_ADMIN_TOKEN has a shell's $(command)"],
  ['FAMILIARD_ADMIN_TOKEN="$(cat /run/secrets/admin)"', "nothing expands that"],
  [`FAMILIARD_ADMIN_TOKEN=\${THE_TOKEN_OF_THE_ADMIN}`, "nothing expands that"],
  [`REDIS_URL=redis://:\${PASSWORD:-x}@localhost`, "REDIS_URL has a shell's"],
  ["FAMILIARD_ADMIN_TOKEN=adm_$(openssl rand -hex 32);", "nothing expands that"],
  ["FAMILIARD_ADMIN_TOKEN={{ vault_admin_token }}", "nothing expands that"],
  ["FAMILIARD_ADMIN_TOKEN=$familiard_admin_token", "nothing expands that"],
  ["OWN_KEY=$KEY", "OWN_KEY has a shell's"],
  ["FAMILIARD_ADMIN_TOKEN=`openssl rand -hex 32`", ".env:1: FAMILIARD_ADMIN_TOKEN is in backticks"],
  ["APP_ID=1\r\nWEBHOOK_SECRET=abcdefgh#ijkl\r\n", ".env:2: WEBHOOK_SECRET is cut off at its #"],
  ["export WEBHOOK_SECRET = #abcdefgh", "WEBHOOK_SECRET is cut off at its #"],
  ["OWN_KEY=abc#def", "OWN_KEY is cut off at its #"],
  ['WEBHOOK_SECRET="abcdefgh', "WEBHOOK_SECRET would keep its quote"],
  ["WEBHOOK_SECRET=“abcdefgh”", "WEBHOOK_SECRET would keep its quote"],
])("%j is refused with its cause, and without its value", async (text, message) => {
  const error = await read(text).catch((thrown) => thrown);
  expect(error.message).toContain(message);
  expect(error.message).not.toContain("abc");
});

test.each([
  ["WEBHOOK_SECRET='abcdefgh#ijkl'", "abcdefgh#ijkl"],
  ['WEBHOOK_SECRET="abc#def" # as on GitHub', "abc#def"],
  ["WEBHOOK_SECRET=abc # as on GitHub", "abc"],
  ["WEBHOOK_SECRET= # fill this in", undefined],
  ["WEBHOOK_SECRET=$x7$(q{2}", "$x7$(q{2}"],
  ["COLOUR=#fff\nNOW=$(date)\nWEBHOOK_SECRET=abc", "abc"],
])("%j is read", async (text, secret) => {
  expect((await read(text)).WEBHOOK_SECRET).toBe(secret);
});

test("the real environment wins over a misread line, and is not expanded either", async ({
  onTestFinished,
}) => {
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("WEBHOOK_SECRET", "abc#def");
  expect((await read("WEBHOOK_SECRET=abc#def")).WEBHOOK_SECRET).toBe("abc#def");
  vi.stubEnv("WEBHOOK_SECRET", "$(cat secret)");
  await expect(read("")).rejects.toThrow("nothing expands that");
});
