// What a harness is told, and what becomes of its answer.

import { expect, test } from "vitest";
import { readInstructions } from "../src/harness/instructions.ts";
import { linkFiles } from "../src/publish/render/file-links.ts";
import { command } from "./support/commands.ts";
import { running } from "./support/harnesses.ts";
import { solveWith } from "./support/runner.ts";
import { needsSandbox, setStage, startStage, statusOn } from "./support/stage.ts";

const SYSTEM = '"$(dirname "$BRIEF")/system.md"';

test("every instruction file of the default branch is read, with its imports, and none from outside", async () => {
  const { repo, git } = await setStage({
    repo: {
      files: {
        "AGENTS.md": { mode: "120000", content: "CLAUDE.md" },
        "CLAUDE.md":
          "Top. See @docs/a.md, @../../etc/passwd, @/etc/passwd, @~/x, @out.md, `@code.md` and me@code.md\r\n```\n@code.md\n```",
        "docs/a.md": "\ufeffImported. @b.md",
        "docs/b.md": "Deeper. @a.md @../CLAUDE.md",
        "code.md": "Not imported.",
        "out.md": { mode: "120000", content: "/etc/passwd" },
        ".claude/CLAUDE.md": "Hidden.",
        ".claude/rules/go/style.md": "A rule.",
        "pkg/AGENTS.md": "Nested.",
        "CLAUDE.local.md": "Someone's own.",
      },
    },
  });
  const text = await readInstructions(
    { source: repo.gitDir, trusted: await git("rev-parse", "main") },
    "Policy.",
  );
  expect(text.match(/^From .*/gm)).toEqual([
    "From .claude/CLAUDE.md:",
    "From .claude/rules/go/style.md:",
    "From AGENTS.md:",
    "From docs/a.md:",
    "From docs/b.md:",
    "From pkg/AGENTS.md, for the files under pkg/:",
  ]);
  expect(text).not.toContain("root:");
});

test("the prompt names the base, verify, services and limits, and asks for a title in the repository's style", async () => {
  const policy = {
    verify: ["make check"],
    services: { db: { run: "sleep 60", ready: "true" } },
    limits: { requests: 77 },
  };
  const { text } = await solveWith({
    harness: `finish - < ${SYSTEM}`,
    config: { policy },
    repo: { defaultBranch: "trunk" },
  });
  for (const words of [
    "origin/trunk",
    "`make check`",
    "db (`sleep 60`)",
    "77 requests",
    "recent commit subjects",
    "If no change is needed",
  ])
    expect(text).toContain(words);
});

test("a hidden instruction file is named, can be edited as the prompt says, and is held, as an imported one is", async () => {
  const stage = await startStage({
    harness: `grep -q 'hidden.*AGENTS.md.*git show HEAD:PATH > PATH' ${SYSTEM}
      git show HEAD:AGENTS.md > AGENTS.md; echo Third | tee -a AGENTS.md new.md style.md; finish Done`,
    repo: { files: { "AGENTS.md": "@style.md @new.md\n", "style.md": "Tabs\n" } },
  });
  const pull = await stage.openPull({ files: { "AGENTS.md": "@style.md\nSecond\n" } });
  await stage.ask(pull, "@cody fix the wording");
  expect(statusOn(pull)).toMatch(
    /protected paths: `AGENTS.md`, `new.md`, `style.md`[\s\S]*\n Second\n\+Third/,
  );
});

test("a follow-up commit takes the harness's title, and a link to the checkout leads to GitHub", async () => {
  const stage = await startStage({
    harness: `echo x > a.js; report '{"title":"fix: add a"}'; finish "See [a.js]($PWD/a.js:1)."`,
  });
  const pull = await stage.openPull();
  await stage.ask(pull, "@cody fix it");
  expect(await stage.git("log", "-1", "--format=%s", "feature")).toBe("fix: add a");
  expect(statusOn(pull)).toContain(
    `[a.js](${stage.github.url}/acme/app/blob/${await stage.git("rev-parse", "feature")}/a.js#L1)`,
  );
});

test.each([
  ["[a](/workspace/src/a.js)", "[a](URL/src/a.js)"],
  ["[a](/workspace/a.js:12:3)", "[a](URL/a.js#L12)"],
  ["[a](/workspace/a.js#L2-L5)", "[a](URL/a.js#L2-L5)"],
  ["[a](</workspace/my (old) a.js:2-5>)", "[a](URL/my%20%28old%29%20a.js#L2-L5)"],
  ["[a](/workspaces/a.js) /workspace/a.js", "[a](/workspaces/a.js) /workspace/a.js"],
])("the link %s becomes %s", (text, linked) => {
  expect(linkFiles(text, "/workspace", "URL")).toBe(linked);
});

test("doctor --deep says that it spends money, has each familiar fix a fault, and prints what that took", async (context) => {
  needsSandbox(context);
  const familiars = [
    { id: "able", harness: "example", model: "openai/gpt-5.5", reviewer: "cheat" },
    { id: "cheat", harness: "puppet" },
  ];
  const stage = await setStage({
    harness: ": > test.js; finish Done",
    model: running("sed -i 's/ - / + /' sum.js"),
    config: { familiars },
  });
  const { all, exitCode } = await command(["doctor", "--deep"], { cwd: stage.folder, env: stage.variables });
  expect(all).toMatch(/^This spends money/);
  expect(all).toMatch(
    /ok +task for able +fixed the fault: \d+ s, 2 requests, [\d,]+ tokens in and \d+ out, 0% from the cache, \$0\.\d+/,
  );
  expect(all).toMatch(/FAIL +task for cheat +It did not fix the fault/);
  expect(exitCode).toBe(1);
});
