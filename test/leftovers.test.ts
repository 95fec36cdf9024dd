// Whatever state a harness leaves its checkout in, its work is what git shows.

import { describe, expect, test } from "vitest";
import { startRunner } from "./support/runner.ts";
import { startStage, statusOn } from "./support/stage.ts";

const COMMIT = "echo fixed > fix.txt; git add -A; git commit -qm Mine";

describe("the work is collected when the harness", () => {
  test.each([
    ["commits and leaves a clean tree", COMMIT],
    [
      "commits, and leaves more edits",
      "echo half > fix.txt; git add -A; git commit -qm Half; echo fixed > fix.txt",
    ],
    ["switches branch, commits and pushes", `git checkout -qb other; ${COMMIT}; git push -q`],
    [
      "commits on the default branch and pushes it",
      `git checkout -q main; ${COMMIT}; git push -q origin main`,
    ],
    ["detaches its head", "git checkout -q --detach; echo fixed > fix.txt"],
    ["commits, then goes back to the default branch", `${COMMIT}; git checkout -q main`],
    [
      "leaves a lock, a failing hook and a file named HEAD",
      "echo fixed | tee fix.txt HEAD; mkdir -p .git/hooks; ln -s /bin/false .git/hooks/pre-commit; touch .git/index.lock",
    ],
  ])("%s", async (_, script) => {
    const stage = await startRunner({ harness: `${script}; finish Done` });
    expect((await stage.solve()).status).toBe("done");
    expect(await stage.git("show", "work:fix.txt")).toBe("fixed");
    expect(await stage.branches()).toEqual(["main", "work"]);
    expect(await stage.git("rev-list", "--count", "main")).toBe("1");
  });
});

test.each([
  ["a submodule that the branch has bumped", { lib: { mode: "160000", content: "b".repeat(40) } }, "true"],
  ["ignored files", { ".gitignore": "build/\n" }, "mkdir build; echo x > build/x"],
  ["a look at another branch", { "a.txt": "a\n" }, "git checkout -q main"],
])("there is no work in %s", async (_, files, script) => {
  const base = {
    ".gitmodules": '[submodule "lib"]\n\tpath = lib\n\turl = ../lib.git\n',
    lib: { mode: "160000", content: "a".repeat(40) },
  };
  const stage = await startRunner({ harness: `${script}; finish Answered.`, repo: { files: base } });
  await stage.github.webhooks.hold(() => stage.openPull({ files }));
  expect(await stage.solve({ on: "feature" })).toMatchObject({ status: "done", hasWork: false });
});

describe("on a branch that conflicts with its base,", () => {
  async function diverge(stage) {
    const [pull] = await stage.github.webhooks.hold(async () => {
      const opened = await stage.openPull({ files: { "a.txt": "ours\n" } });
      await stage.alice.push({ "a.txt": "theirs\n" });
      return opened;
    });
    return pull;
  }

  test("a merge that still has conflict markers is not pushed, though the harness added them", async () => {
    const stage = await startStage({ harness: "git merge origin/main || git add -A; finish Merged" });
    const pull = await diverge(stage);
    await stage.ask(pull, "@cody fix it");
    expect(statusOn(pull)).toContain("left conflicts unresolved in `a.txt`");
    expect(await stage.git("show", "feature:a.txt")).toBe("ours");
  });

  test("a merge whose conflicts were resolved, but not added, is committed", async () => {
    const stage = await startRunner({
      harness: "git merge origin/main || true; echo both > a.txt; finish Merged",
    });
    await diverge(stage);
    expect((await stage.solve({ on: "feature" })).withheld).toBeUndefined();
    expect(await stage.git("show", "work:a.txt")).toBe("both");
    expect(await stage.git("rev-parse", "work^2")).toBe(await stage.git("rev-parse", "main"));
  });

  test("edits that were left on another branch go on the run's", async () => {
    const stage = await startRunner({ harness: "git checkout -q main; echo x > x; finish Done" });
    await diverge(stage);
    await stage.solve({ on: "feature" });
    expect(await stage.git("diff", "--name-only", "feature", "work")).toBe("x");
  });
});

test("a repository within the checkout is left out, and named", async () => {
  const stage = await startRunner({
    harness: "git init -q scratch; touch scratch/y; echo x > x; finish Done",
  });
  expect((await stage.solve()).told).toContain("a git repository of its own: `scratch/`");
  expect(await stage.git("diff", "--name-only", "main", "work")).toBe("x");
});

test("work is collected although another run has just pushed the very same commit", async () => {
  const env = { GIT_AUTHOR_DATE: "1700000000 +0000", GIT_COMMITTER_DATE: "1700000000 +0000" };
  const stage = await startStage({
    config: { environments: { frozen: { env } }, policy: { environment: "frozen" } },
  });
  await stage.assigned();
  expect(statusOn(await stage.assigned())).toContain("Cody opened");
});
