import { expect, test } from "vitest";
import { startStage, statusOn } from "./support/stage.ts";

async function askOnPull(stage, files = { "a.txt": "ours\n" }) {
  const pull = await stage.alice.openPull({ head: "feature", files });
  await stage.alice.push({ "a.txt": "theirs\n" });
  await stage.alice.comment(pull, "@cody fix it");
  await stage.settled();
  return pull;
}

test("a merge that still has conflict markers is not pushed", async () => {
  const stage = await startStage({ harness: "git merge origin/main || true; finish Merged" });
  expect(statusOn(await askOnPull(stage))).toContain("left conflicts unresolved in `a.txt`");
  expect(await stage.git("show", "feature:a.txt")).toBe("ours");
});

test("a merge whose conflicts were resolved, but not added, is pushed", async () => {
  const stage = await startStage({
    harness: "git merge origin/main || true; echo both > a.txt; finish Merged",
  });
  await askOnPull(stage);
  expect(await stage.git("show", "feature:a.txt")).toBe("both");
  expect(await stage.git("rev-parse", "feature^2")).toBe(await stage.git("rev-parse", "main"));
});

test("edits that were left on another branch go on the run's", async () => {
  const stage = await startStage({ harness: "git checkout -q main; echo x > x; finish Done" });
  await askOnPull(stage);
  expect(await stage.git("diff", "--name-only", "feature^", "feature")).toBe("x");
  expect(await stage.git("show", "feature:a.txt")).toBe("ours");
});

test("a file named HEAD is a file", async () => {
  const stage = await startStage({ harness: "echo x > HEAD; finish Done" });
  await stage.assigned();
  expect(await stage.git("show", `${stage.pulls()[0].pull.head}:HEAD`)).toBe("x");
});

test("a repository within the checkout is left out, and named", async () => {
  const stage = await startStage({
    harness: "git init -q scratch; touch scratch/y; echo x > x; finish Done",
  });
  expect(statusOn(await stage.assigned())).toContain("a git repository of its own: `scratch/`");
  expect(await stage.git("diff", "--name-only", "main", stage.pulls()[0].pull.head)).toBe("x");
});
