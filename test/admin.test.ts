import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { command } from "./support/commands.ts";
import { testFolder } from "./support/folders.ts";
import { startMemoryStage } from "./support/memory.ts";

const KEY = "repo/acme/app/style";

/** Runs a command beside the stage's server, or with `data` on a store of its own. */
function commandsOn(stage, data = "data") {
  const env = { ...stage.variables, FAMILIARD_DATA_DIR: join(stage.folder, data), USER: "olga" };
  return async (...args) => (await command(args, { cwd: stage.folder, env })).all;
}

test("the operator adds, approves, forgets and allows, and the audit log has each change", async () => {
  const stage = await startMemoryStage({ privateRedis: true });
  const run = commandsOn(stage);
  await stage.plant(`${KEY}/tabs`, "Tabs, always", { pending: true });

  expect(await run("memory", "add", "familiar/cody/tone", "Be", "brief")).toContain("Remembered");
  expect(await run("memory", "add", "repo/acme/nope/a", "x")).toContain("not installed on acme/nope");
  expect(await run("memory", "list", "--pending")).toMatch(
    /^ID .*\nm-\w+ +pending +repo\/acme\/app\/style\/tabs +Tabs, always$/,
  );
  expect(await run("memory", "add", "tenant/987654/a", "x")).toContain("no installation 987654");
  expect(await run("memory", "list", "familiar/")).toContain("familiar/cody/tone");
  await run("memory", "approve", `${KEY}/tabs`);
  expect(await run("memory", "show", `${KEY}/tabs`)).toMatch(
    /approved .* by olga \(operator\)[\s\S]*Tabs, always/,
  );
  await run("memory", "forget", `${KEY}/`);
  expect(JSON.parse(await run("memory", "list", "acme/app", "--json"))).toEqual({
    entries: [],
    denied: [`${KEY}/`],
  });
  await run("memory", "allow", `${KEY}/`);

  const actions = JSON.parse(await run("audit", "--json", "--limit", "4")).map(({ action }) => action);
  expect(actions).toEqual(["memory.approved", "memory.erased", "memory.denied", "memory.allowed"]);
});

test("an export imports into an empty store unchanged, and a bad one changes nothing", async () => {
  const stage = await startMemoryStage({ privateRedis: true });
  await stage.plant(KEY, "Tabs 🦉");
  await stage.plant(KEY, "Spaces", { pending: true });
  await stage.plant(`tenant/${stage.tenant.installationId}/a`, "Shared", { space: stage.tenant });
  await stage.say("@cody forget people/");
  await commandsOn(stage)("memory", "export", "all.json");
  const exported = await readFile(join(stage.folder, "all.json"), "utf8");

  const onEmpty = commandsOn(stage, "empty");
  expect(await onEmpty("memory", "export")).toContain("There is no store in");
  const importText = async (text) => {
    await writeFile(join(stage.folder, "in.json"), text);
    return onEmpty("memory", "import", "in.json");
  };
  expect(await importText(exported.replace("Shared", "x".repeat(2001)))).toMatch(
    /spaces\.1\.entries\.0: .*limit is 2000\.\n.*nothing was imported/,
  );
  expect(await importText(exported.slice(0, -20))).toContain("is not JSON");
  expect(JSON.parse(await onEmpty("memory", "export")).spaces).toEqual([]);

  expect(await importText(`\ufeff${exported.replaceAll("\n", "\r\n")}`)).toBe(
    "Imported 3 entries and 1 denial.",
  );
  expect(await importText(exported)).toBe("Imported 0 entries and 0 denials.");
  expect(JSON.parse(await onEmpty("memory", "export"))).toEqual(JSON.parse(exported));
  expect(await importText(exported.replace("people/", "style"))).toContain(`It would erase ${KEY}`);
});

test("config check needs no secrets, and names mistakes by line", async () => {
  const cwd = await testFolder();
  await writeFile(join(cwd, "familiars.yml"), "repos:\n  app: { draft: false }\n");
  expect((await command(["config", "check", "familiars.yml"], { cwd })).stdout).toContain(
    "valid as an installation's file",
  );
  expect(await command(["config", "check", "familiars.yml", "--as", "repository"], { cwd })).toMatchObject({
    exitCode: 1,
    stderr: "familiars.yml:1: unknown key repos",
  });
});
