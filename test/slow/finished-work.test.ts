// Whatever a harness does to its branch's history, the result arrives, without what is nobody's work.

import { expect, test } from "vitest";
import { startRunner } from "../support/runner.ts";

test("rewritten history arrives on top of the branch", async () => {
  const stage = await startRunner();
  await stage.github.webhooks.hold(async () => {
    await stage.alice.push({ "b.txt": "b\n" }, await stage.openPull());
    await stage.alice.push({ "main.txt": "m\n" });
    await stage.openPull({ head: "rival", files: { "b.txt": "rival\n" } });
  });
  const [feature, main, rival] = (await stage.git("rev-parse", "feature", "main", "rival")).split("\n");
  const named = `report '{"subject":"Drop b"}'`;

  for (const [script, parents, changed, note] of [
    [
      "git checkout -qb fix; echo c > b.txt; git commit -qa --amend -m Again",
      [feature],
      "b.txt",
      "one new commit",
    ],
    [
      "git rebase origin/rival || echo both > b.txt",
      [feature, rival],
      "b.txt\nmain.txt",
      "arrives as a merge",
    ],
    ["git rebase -q origin/main; echo c > c.txt", [feature, main], "c.txt\nmain.txt", "arrives as a merge"],
    [`git reset -q --hard HEAD^; ${named}`, [feature], "b.txt", "one new commit"],
    ["git reset -q --soft HEAD~2; git commit -qm Both", undefined, undefined, "squash when you merge"],
    ["git reset -q --hard HEAD^", undefined, undefined, ""],
  ]) {
    await stage.setHarness(`${script}; finish Done`);
    const { hasWork, told } = await stage.solve({ on: "feature" });
    expect([script, hasWork, told]).toEqual([script, parents !== undefined, expect.stringContaining(note)]);
    if (!hasWork) continue;
    expect(await stage.git("log", "-1", "--format=%P", "work")).toBe(parents.join(" "));
    expect(await stage.git("diff", "--name-only", "feature", "work")).toBe(changed);
  }
});

test("files that git ignores are named, and no cache is published, however it was added", async () => {
  const stage = await startRunner({
    repo: {
      files: {
        ".gitignore": "lib/\ndist/\ngenerated/\n",
        "old/__pycache__/a.pyc": "a",
        ".gradle/init.gradle": "",
      },
    },
    harness: `
      mkdir -p web/src/lib web/dist web/generated pkg/__pycache__ .pytest_cache
      touch web/src/lib/format.js web/app.js pkg/__pycache__/m.pyc .pytest_cache/x .coverage
      for n in $(seq 30); do touch web/dist/$n.js web/generated/$n.js; done
      echo b > .gradle/init.gradle; mkdir .gradle/8.0; touch .gradle/8.0/lock .coverage.yml
      echo b > old/__pycache__/a.pyc
      git add -f pkg; git commit -qm Forced; finish Done`,
  });
  const { leftOut, told } = await stage.solve();
  expect(leftOut.toSorted()).toEqual(["web/generated/", "web/src/lib/format.js"]);
  expect(told).toContain("not in its commits: ");
  expect(await stage.git("log", "--format=", "--name-only", "main..work")).toBe(
    ".coverage.yml\n.gradle/init.gradle\nweb/app.js",
  );
});

test("a commit hook that did not run is named", async () => {
  const hook =
    "mkdir -p .git/hooks; printf '#!/bin/sh\\ntouch made; git add made' > .git/hooks/pre-commit; chmod +x .git/hooks/*";
  const stage = await startRunner({
    harness: "echo x > x; finish Done",
    config: { policy: { setup: [hook] } },
  });
  expect((await stage.solve()).told).toContain("pre-commit hook did not run");

  await stage.setHarness("echo x > x; git add x; git commit -qm Mine; finish Done");
  expect((await stage.solve()).told).not.toContain("hook");
  expect(await stage.git("diff", "--name-only", "main", "work")).toBe("made\nx");
});

test("Copilot's instructions are the harness's too", async () => {
  const files = {
    ".github/copilot-instructions.md": "Use spaces.",
    ".github/instructions/py.instructions.md": "---\napplyTo: '*.py'\n---\nUse types.",
  };
  const stage = await startRunner({
    repo: { files },
    harness: 'finish - < "$(dirname "$BRIEF")/instructions.md"',
  });
  expect((await stage.solve()).text).toMatch(
    /From .github\/copilot-instructions.md:\s+Use spaces[\s\S]*Use types/,
  );
});
