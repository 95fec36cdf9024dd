import { symlink } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseConfig } from "../src/config/config.ts";
import { findHarness } from "../src/harness/harness.ts";
import { jsonQuery } from "../src/harness/jcode-harness-json.ts";
import { locateProgram } from "../src/harness/program.ts";
import { testFolder, writeFiles } from "./support/folders.ts";
import { using } from "./support/harnesses.ts";
import { solveWith } from "./support/runner.ts";
import { said, startStage } from "./support/stage.ts";

const fake = (driver, script) => using({ driver, provider: "anthropic", command: ["/bin/sh", "-c", script] });

describe("a run ends with the cause when its harness", () => {
  test.each([
    [
      "is another version",
      "claude-code",
      "echo \"error: unknown option '--bare'\" >&2; exit 1",
      /does not take its driver's options\. The driver is for 2\.1/,
    ],
    ["prints no JSON", "pi", "echo Welcome", /not the JSON that its driver reads[\s\S]*Welcome/],
    ["prints a line of 20 MB", "pi", "head -c 20000000 /dev/zero", /longer than the limit of 4 MB/],
    [
      "prints an answer of 5 MB after a first thought",
      "claude-code",
      `echo '{"type":"assistant","message":{"content":[{"type":"text","text":"Hm"}]}}'; head -c 5000000 /dev/zero; echo
       echo '{"type":"result","is_error":false,"subtype":"success","usage":{"input_tokens":1,"output_tokens":1}}'`,
      /longer than the limit of 4 MB/,
    ],
    ["prints only unknown events", "pi", `echo '{"type":"novel"}'`, /another version[\s\S]*novel/],
    ["stops halfway", "jcode", `printf '{"type":"start"}\\n{"type":"text_de'`, /stopped before its end/],
    [
      "rejects version-2 briefs",
      "coven-code",
      "echo 'unsupported headless contract version 2' >&2; exit 1",
      /rejects version-2 briefs/,
    ],
    [
      "leaves a field out of a report",
      "jcode-harness",
      `echo '{"profile":"safe-eval"}'`,
      /safe-eval, root is missing/,
    ],
  ])("%s", async (_, driver, script, cause) => {
    expect(await solveWith(fake(driver, script))).toMatchObject({
      status: "failed",
      told: expect.stringMatching(cause),
    });
  });
});

test("what a harness does shows in the status comment and the log, with a secret that comes in halves redacted", async () => {
  const [head, tail] = ["ghp_abcdefghij", "klmnopqrstuvwxyz0123456789"];
  const events = [
    { type: "text_delta", text: head },
    { type: "text_delta", text: tail },
    { type: "tool_start", name: "bash" },
  ];
  const stage = await startStage(
    fake(
      "jcode",
      `printf '%s\\n' ${events.map((event) => `'${JSON.stringify(event)}'`).join(" ")}; sleep 600`,
    ),
  );
  const issue = await stage.assigned({ wait: false });
  await expect.poll(() => said(issue)[0]).toMatch(/is working[\s\S]*```\nharness: jcode\nbash\n```/);

  const [{ id }] = await stage.runsOn(issue);
  expect((await stage.store().logs.read(id)).map(({ text }) => text)).toEqual([
    "harness: jcode",
    "[redacted]",
    "bash",
  ]);
  expect(stage.writes().filter(({ method }) => method === "PATCH")).toHaveLength(1);
});

test("a report of jcode-harness may have new fields, and come with a failing exit code", async () => {
  const report = {
    status: "error",
    checked: 1,
    errors: 1,
    warnings: 0,
    findings: [],
    skills: [],
    novel: true,
  };
  const question = jsonQuery(async () => ({ code: 1, output: "", stdout: JSON.stringify(report) }));
  expect(await question("skills validate")).toMatchObject({ status: "error", errors: 1 });
});

describe("finding the program", () => {
  const find = (familiar) => {
    const config = parseConfig(JSON.stringify({ familiars: [{ id: "cody", ...familiar }] }), "familiard.yml");
    return findHarness(config.familiars[0], { ...config, modelKeys: {}, secretPaths: [] });
  };

  test("refuses one that is missing, or cannot speak its provider's API", async () => {
    await expect(find({ harness: "coven-code", model: "anthropic/m" })).rejects.toThrow(
      /needs the program coven-code.*Build it from/,
    );
    await expect(find({ harness: "codex", model: "anthropic/m" })).rejects.toThrow(
      "speaks only the openai API",
    );
  });

  test("mounts a package and its dependencies, also behind a version manager's shim, and no folder above them", async () => {
    const home = await testFolder();
    const modules = join(home, ".asdf/installs/node/lib/node_modules");
    const main = join(modules, "agent/main.js");
    await writeFiles(home, {
      ".asdf/installs/node/lib/node_modules/agent/package.json": '{"dependencies":{"needed":"1"}}',
      ".asdf/installs/node/lib/node_modules/agent/main.js": "#!/usr/bin/env node\n",
      ".asdf/installs/node/lib/node_modules/needed/package.json": "{}",
      ".asdf/installs/node/lib/node_modules/other/package.json": "{}",
      ".asdf/bin/asdf": `#!/bin/sh\necho ${main}\n`,
      ".asdf/shims/agent": `#!/bin/sh\nexec ${home}/.asdf/bin/asdf exec "agent" "$@"\n`,
    });
    await symlink(main, join(home, "linked"));

    for (const path of [".asdf/shims/agent", "linked"])
      expect(await locateProgram(join(home, path), [])).toEqual({
        path: main,
        mounts: [join(modules, "agent"), join(modules, "needed")],
      });
  });
});
